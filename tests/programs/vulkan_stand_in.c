/* A layer that stands in for hardware which lavapipe is not. Family 0 has two queues, whose clock has 32 bits, ticks
   every 10 ns, gains 100 ppm, and wraps just after its first stamp. Family 1 has one queue, with no timestamps.
   It has vkCmdEndRendering2KHR. With NO_DEVICES set, there is no physical device. */
#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vk_layer.h>

static VkInstance instance;
static VkDevice device;
static PFN_vkGetInstanceProcAddr next_of_instance;
static PFN_vkGetDeviceProcAddr next_of_device;
static PFN_vkEnumeratePhysicalDevices next_vkEnumeratePhysicalDevices;
static PFN_vkGetPhysicalDeviceProperties next_vkGetPhysicalDeviceProperties;
#define NEXT(name) ((PFN_##name)next_of_device(device, #name))

/* All three lead to lavapipe's one. Each is a handle, so it starts with a word for the loader. */
static void *queues[3];
static VkQueue real_queue;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *link_in(const void *info, VkStructureType type) {
    const VkLayerInstanceCreateInfo *at = info;
    while (at->sType != type || at->function != VK_LAYER_LINK_INFO) at = at->pNext;
    return (void *)at;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator, VkInstance *made) {
    VkLayerInstanceCreateInfo *link = link_in(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_of_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = ((PFN_vkCreateInstance)next_of_instance(NULL, "vkCreateInstance"))(info, allocator, made);
    assert(result == VK_SUCCESS);
    instance = *made;
    next_vkEnumeratePhysicalDevices = (PFN_vkEnumeratePhysicalDevices)next_of_instance(instance, "vkEnumeratePhysicalDevices");
    next_vkGetPhysicalDeviceProperties = (PFN_vkGetPhysicalDeviceProperties)next_of_instance(instance, "vkGetPhysicalDeviceProperties");
    return result;
}

static VkResult EnumeratePhysicalDevices(VkInstance its_instance, uint32_t *count, VkPhysicalDevice *found) {
    if (!getenv("NO_DEVICES")) return next_vkEnumeratePhysicalDevices(its_instance, count, found);
    *count = 0;
    return VK_SUCCESS;
}

static void GetPhysicalDeviceProperties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *properties) {
    next_vkGetPhysicalDeviceProperties(physical, properties);
    properties->limits.timestampPeriod = 10;
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice physical, uint32_t *count, VkQueueFamilyProperties *families) {
    (void)physical;
    if (!families || *count > 2) *count = 2;
    for (uint32_t i = 0; families && i < *count; i++)
        families[i] = (VkQueueFamilyProperties){.queueFlags = VK_QUEUE_COMPUTE_BIT, .queueCount = 2 - i, .timestampValidBits = i ? 0 : 32};
}

static VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info, const VkAllocationCallbacks *allocator, VkDevice *made) {
    VkLayerDeviceCreateInfo *link = link_in(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_of_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkDeviceQueueCreateInfo one = info->pQueueCreateInfos[0];
    VkDeviceCreateInfo changed = *info;
    one.queueCount = changed.queueCreateInfoCount = 1;
    changed.pQueueCreateInfos = &one;
    VkResult result = ((PFN_vkCreateDevice)next_of_instance(instance, "vkCreateDevice"))(physical, &changed, allocator, made);
    assert(result == VK_SUCCESS);
    device = *made;
    NEXT(vkGetDeviceQueue)(device, 0, 0, &real_queue);
    *(void **)real_queue = *(void **)device;
    return result;
}

static void GetDeviceQueue(VkDevice its_device, uint32_t family, uint32_t number, VkQueue *queue) {
    (void)its_device;
    *queue = (VkQueue)&queues[2 * family + number];
}

static VkResult CreateCommandPool(VkDevice its_device, const VkCommandPoolCreateInfo *info, const VkAllocationCallbacks *allocator, VkCommandPool *pool) {
    VkCommandPoolCreateInfo changed = *info;
    changed.queueFamilyIndex = 0;
    return NEXT(vkCreateCommandPool)(its_device, &changed, allocator, pool);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence) {
    /* The program submits one buffer at a time, so anything else would be an attempt to time this queue. */
    assert(queue != (VkQueue)&queues[2] || (count == 1 && batches->commandBufferCount == 1));
    pthread_mutex_lock(&lock);
    VkResult result = NEXT(vkQueueSubmit)(real_queue, count, batches, fence);
    pthread_mutex_unlock(&lock);
    return result;
}

static VkResult GetQueryPoolResults(VkDevice its_device, VkQueryPool pool, uint32_t first, uint32_t count, size_t size, void *data,
                                    VkDeviceSize stride, VkQueryResultFlags flags) {
    static uint64_t origin;
    assert(flags & VK_QUERY_RESULT_64_BIT);
    VkResult result = NEXT(vkGetQueryPoolResults)(its_device, pool, first, count, size, data, stride, flags);
    for (uint32_t query = 0; query < count; query++) {
        uint64_t *time = (uint64_t *)data + query * stride / sizeof *time;
        pthread_mutex_lock(&lock);
        if (!origin) origin = *time;
        pthread_mutex_unlock(&lock);
        int64_t passed = *time - origin;
        *time = (uint32_t)((passed + passed / 10000) / 10 - 1);
    }
    return result;
}

static void CmdEndRendering2KHR(VkCommandBuffer buffer, const void *info) {
    (void)info;
    NEXT(vkCmdEndRendering)(buffer);
}

#define OWN(function) \
    if (!strcmp(name, "vk" #function)) return (PFN_vkVoidFunction)function

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice its_device, const char *name) {
    OWN(GetDeviceProcAddr); OWN(GetDeviceQueue); OWN(CreateCommandPool); OWN(QueueSubmit); OWN(GetQueryPoolResults); OWN(CmdEndRendering2KHR);
    return next_of_device(its_device, name);
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance its_instance, const char *name) {
    OWN(GetInstanceProcAddr); OWN(CreateInstance); OWN(CreateDevice); OWN(EnumeratePhysicalDevices);
    OWN(GetPhysicalDeviceProperties); OWN(GetPhysicalDeviceQueueFamilyProperties);
    return next_of_instance ? next_of_instance(its_instance, name) : NULL;
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    return VK_SUCCESS;
}
