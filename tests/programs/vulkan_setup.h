/* An instance with debug labels, and devices on its first GPU. */
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define CHECK(call)                                                     \
    do {                                                                \
        VkResult failure = (call);                                      \
        if (failure) exit(fprintf(stderr, "%s: %d\n", #call, failure)); \
    } while (0)
#define INFO(type, name, ...) (&(type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__})

static VkInstance instance;

static VkDevice make_device(void) {
    const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    VkApplicationInfo *program = INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3);
    if (!instance)
        CHECK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = program, .enabledExtensionCount = 1,
                                    .ppEnabledExtensionNames = &extension), NULL, &instance));
    VkPhysicalDevice physical = NULL;
    VkDevice device;
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical);
    void *features = INFO(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .dynamicRendering = 1, .synchronization2 = 1);
    VkDeviceQueueCreateInfo *queue = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1});
    CHECK(vkCreateDevice(physical, INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = features, .queueCreateInfoCount = 1,
                                        .pQueueCreateInfos = queue), NULL, &device));
    return device;
}
