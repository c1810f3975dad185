/* Renders once on the first GPU, twice on the second, and so on. It ends its passes in the newest way that there is. */
#include "vulkan_setup.h"

static void render(VkDevice device, int times) {
    VkQueue queue;
    VkCommandPool pool;
    VkFence fence;
    void (*end_rendering)(VkCommandBuffer, const void *) = (void *)vkGetDeviceProcAddr(device, "vkCmdEndRendering2KHR");
    vkGetDeviceQueue(device, 0, 0, &queue);
    CHECK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool));
    CHECK(vkCreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO), NULL, &fence));
    VkCommandBuffer buffer = begin_buffer(device, pool, 0, NULL);
    while (times--) {
        vkCmdBeginRendering(buffer, INFO(VkRenderingInfo, RENDERING_INFO, .renderArea = {.extent = {8, 8}}, .layerCount = 1));
        end_rendering ? end_rendering(buffer, NULL) : vkCmdEndRendering(buffer);
    }
    CHECK(vkEndCommandBuffer(buffer));
    CHECK(vkQueueSubmit(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffer), fence));
    CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
    vkDestroyFence(device, fence, NULL);
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyDevice(device, NULL);
}

int main(void) {
    VkPhysicalDevice all[8];
    uint32_t count = 8;
    first_gpu();
    CHECK(vkEnumeratePhysicalDevices(instance, &count, all));
    for (uint32_t i = 0; i < count; i++) render(make_device_on(all[i]), i + 1);
    vkDestroyInstance(instance, NULL);
}
