/* Uses every queue of the first GPU, a thread to each, with one label around all the submits to a queue. */
#include "vulkan_setup.h"
#include <pthread.h>
#include <unistd.h>

enum { MOST = 16, SUBMITS = 10 };

static VkDevice device;

static void *use(void *where) {
    const uint32_t family = (uintptr_t)where / MOST, number = (uintptr_t)where % MOST;
    VkQueue queue;
    VkCommandPool pool;
    VkFence fence;
    vkGetDeviceQueue(device, family, number, &queue);
    CHECK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = family), NULL, &pool));
    CHECK(vkCreateFence(device, INFO(VkFenceCreateInfo, FENCE_CREATE_INFO), NULL, &fence));
    for (int submit = 0; submit < SUBMITS; submit++) {
        VkCommandBuffer buffer = begin_buffer(device, pool, 0, NULL);
        if (submit == 0) begin_label(buffer, "whole");
        if (submit == SUBMITS - 1) end_label(buffer);
        CHECK(vkEndCommandBuffer(buffer));
        CHECK(vkQueueSubmit(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffer), fence));
        CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
        CHECK(vkResetFences(device, 1, &fence));
        usleep(20000);
    }
    vkDestroyFence(device, fence, NULL);
    vkDestroyCommandPool(device, pool, NULL);
    return NULL;
}

int main(void) {
    VkPhysicalDevice physical = first_gpu();
    VkQueueFamilyProperties families[MOST];
    VkDeviceQueueCreateInfo queues[MOST];
    const float priorities[MOST] = {0};
    uint32_t count = MOST, started = 0;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    for (uint32_t i = 0; i < count; i++)
        queues[i] = *INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueFamilyIndex = i, .pQueuePriorities = priorities,
                          .queueCount = families[i].queueCount < MOST ? families[i].queueCount : MOST);
    CHECK(vkCreateDevice(physical, INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = count, .pQueueCreateInfos = queues), NULL, &device));
    pthread_t threads[MOST * MOST];
    for (uintptr_t i = 0; i < count; i++)
        for (uint32_t number = 0; number < queues[i].queueCount; number++) pthread_create(&threads[started++], NULL, use, (void *)(i * MOST + number));
    while (started) pthread_join(threads[--started], NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}
