/* Submits two batches together, and records the first one's buffer again while the second is held back. */
#include "vulkan_setup.h"

enum { ROUNDS = 10 };

static void record(VkCommandBuffer buffer) {
    CHECK(vkBeginCommandBuffer(buffer, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO)));
    begin_label(buffer, "work");
    end_label(buffer);
    CHECK(vkEndCommandBuffer(buffer));
}

int main(void) {
    VkDevice device = make_device();
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkCommandPool pool;
    VkCommandPoolCreateInfo *resettable = INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT);
    CHECK(vkCreateCommandPool(device, resettable, NULL, &pool));
    VkCommandBuffer buffers[2];
    CHECK(vkAllocateCommandBuffers(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 2), buffers));
    record(buffers[0]), record(buffers[1]);
    VkSemaphore progress;
    void *timeline = INFO(VkSemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO, .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE);
    CHECK(vkCreateSemaphore(device, INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .pNext = timeline), NULL, &progress));
    for (uint64_t done = 1; done < 2 * ROUNDS; done += 2) {
        VkSemaphoreSubmitInfo *signal = INFO(VkSemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO, .semaphore = progress, .value = done);
        VkSemaphoreSubmitInfo *wait = INFO(VkSemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO, .semaphore = progress, .value = done + 1);
        VkSubmitInfo2 batches[2] = {
            *INFO(VkSubmitInfo2, SUBMIT_INFO_2, .signalSemaphoreInfoCount = 1, .pSignalSemaphoreInfos = signal, .commandBufferInfoCount = 1,
                  .pCommandBufferInfos = INFO(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = buffers[0])),
            *INFO(VkSubmitInfo2, SUBMIT_INFO_2, .waitSemaphoreInfoCount = 1, .pWaitSemaphoreInfos = wait, .commandBufferInfoCount = 1,
                  .pCommandBufferInfos = INFO(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = buffers[1])),
        };
        CHECK(vkQueueSubmit2(queue, 2, batches, VK_NULL_HANDLE));
        CHECK(vkWaitSemaphores(device, INFO(VkSemaphoreWaitInfo, SEMAPHORE_WAIT_INFO, .semaphoreCount = 1, .pSemaphores = &progress, .pValues = &done), UINT64_MAX));
        record(buffers[0]);
        CHECK(vkSignalSemaphore(device, INFO(VkSemaphoreSignalInfo, SEMAPHORE_SIGNAL_INFO, .semaphore = progress, .value = done + 1)));
        CHECK(vkQueueWaitIdle(queue));
    }
    vkDestroySemaphore(device, progress, NULL);
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}
