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
#define EXTENSION(name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))

static VkInstance instance;

static VkPhysicalDevice first_gpu(void) {
    const char *extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    VkApplicationInfo *program = INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3);
    if (!instance)
        CHECK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = program, .enabledExtensionCount = 1,
                                    .ppEnabledExtensionNames = &extension), NULL, &instance));
    VkPhysicalDevice physical = NULL;
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical);
    if (!physical) exit(1);
    return physical;
}

static inline VkDevice make_device_on(VkPhysicalDevice physical) {
    VkDevice device;
    void *views = INFO(VkPhysicalDeviceVulkan11Features, PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, .multiview = 1);
    void *timelines = INFO(VkPhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = views, .timelineSemaphore = 1);
    void *features = INFO(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .pNext = timelines, .dynamicRendering = 1, .synchronization2 = 1);
    VkDeviceQueueCreateInfo *queue = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1});
    CHECK(vkCreateDevice(physical, INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .pNext = features, .queueCreateInfoCount = 1,
                                        .pQueueCreateInfos = queue), NULL, &device));
    return device;
}

static inline VkDevice make_device(void) { return make_device_on(first_gpu()); }

/* It is a secondary one if it inherits. */
static inline VkCommandBuffer begin_buffer(VkDevice device, VkCommandPool pool, VkCommandBufferUsageFlags flags, const VkCommandBufferInheritanceInfo *inherited) {
    VkCommandBuffer buffer;
    CHECK(vkAllocateCommandBuffers(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1,
                                                .level = inherited ? VK_COMMAND_BUFFER_LEVEL_SECONDARY : VK_COMMAND_BUFFER_LEVEL_PRIMARY), &buffer));
    CHECK(vkBeginCommandBuffer(buffer, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = flags, .pInheritanceInfo = inherited)));
    return buffer;
}

static inline void begin_label(VkCommandBuffer buffer, const char *name) {
    EXTENSION(vkCmdBeginDebugUtilsLabelEXT)(buffer, INFO(VkDebugUtilsLabelEXT, DEBUG_UTILS_LABEL_EXT, .pLabelName = name));
}

static inline void end_label(VkCommandBuffer buffer) {
    EXTENSION(vkCmdEndDebugUtilsLabelEXT)(buffer);
}
