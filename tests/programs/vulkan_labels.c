/* Puts debug labels in every place where a timestamp needs care. With an argument, also where none can go. */
#include "vulkan_setup.h"
#include <stddef.h>

static VkDevice device;
static VkQueue queue;
static VkCommandPool pool;

static void label(VkCommandBuffer buffer, const char *name) {
    begin_label(buffer, name);
    end_label(buffer);
}

static void begin_rendering(VkCommandBuffer buffer, VkRenderingFlags flags, uint32_t views) {
    vkCmdBeginRendering(buffer, INFO(VkRenderingInfo, RENDERING_INFO, .flags = flags, .renderArea = {.extent = {8, 8}}, .layerCount = 1, .viewMask = views));
}

static VkCommandBuffer secondary(const char *name, VkCommandBufferUsageFlags flags, VkRenderPass pass) {
    void *dynamic = INFO(VkCommandBufferInheritanceRenderingInfo, COMMAND_BUFFER_INHERITANCE_RENDERING_INFO, .rasterizationSamples = 1);
    VkCommandBuffer buffer = begin_buffer(device, pool, flags, INFO(VkCommandBufferInheritanceInfo, COMMAND_BUFFER_INHERITANCE_INFO,
                                                                    .pNext = pass ? NULL : dynamic, .renderPass = pass, .subpass = pass != NULL));
    label(buffer, name);
    CHECK(vkEndCommandBuffer(buffer));
    return buffer;
}

/* Runs them three times, each in a submit of its own. */
static void run(uint32_t count, const VkCommandBuffer *buffers) {
    for (int round = 0; round < 3; round++) {
        for (uint32_t i = 0; i < count; i++)
            CHECK(vkQueueSubmit(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffers[i]), NULL));
        CHECK(vkQueueWaitIdle(queue));
    }
}

static void across_submits(void) {
    VkCommandBuffer ending = begin_buffer(device, pool, 0, NULL), beginning = begin_buffer(device, pool, 0, NULL);
    begin_label(beginning, "across");
    label(ending, "within");
    end_label(ending);
    CHECK(vkEndCommandBuffer(ending));
    CHECK(vkEndCommandBuffer(beginning));
    run(2, (VkCommandBuffer[]){beginning, ending});
}

static void inside_passes(VkRenderPass pass, VkFramebuffer target, VkCommandBufferUsageFlags flags) {
    VkCommandBuffer buffer = begin_buffer(device, pool, flags, NULL);
    begin_rendering(buffer, 0, 0);
    for (int i = 0; i < (flags ? 10 : 100); i++) label(buffer, "inline");
    vkCmdEndRendering(buffer);
    begin_rendering(buffer, 0, 7);
    label(buffer, "multiview");
    vkCmdEndRendering(buffer);
    vkCmdBeginRenderPass(buffer, INFO(VkRenderPassBeginInfo, RENDER_PASS_BEGIN_INFO, .renderPass = pass, .framebuffer = target,
                                      .renderArea = {.extent = {8, 8}}), VK_SUBPASS_CONTENTS_INLINE);
    label(buffer, "multiview");
    vkCmdNextSubpass(buffer, VK_SUBPASS_CONTENTS_SECONDARY_COMMAND_BUFFERS);
    if (!flags) vkCmdExecuteCommands(buffer, 1, (VkCommandBuffer[]){secondary("secondary in a pass", VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT, pass)});
    vkCmdEndRenderPass(buffer);
    if (!flags) {
        begin_rendering(buffer, VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT, 0);
        vkCmdExecuteCommands(buffer, 1, (VkCommandBuffer[]){secondary("secondary in a pass", VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT, NULL)});
        vkCmdEndRendering(buffer);
        vkCmdExecuteCommands(buffer, 1, (VkCommandBuffer[]){secondary("secondary", 0, NULL)});
    }
    CHECK(vkEndCommandBuffer(buffer));
    run(1, &buffer);
}

static void split_pass(int has_label) {
    VkCommandBuffer buffers[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = begin_buffer(device, pool, 0, NULL);
        if (i && has_label) label(buffers[i], "while suspended");
        begin_rendering(buffers[i], i ? VK_RENDERING_RESUMING_BIT : VK_RENDERING_SUSPENDING_BIT, 0);
        vkCmdEndRendering(buffers[i]);
        CHECK(vkEndCommandBuffer(buffers[i]));
    }
    CHECK(vkQueueSubmit(queue, 1, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 2, .pCommandBuffers = buffers), NULL));
    CHECK(vkQueueWaitIdle(queue));
}

/* Loses three spans on the GPU for each label here, and the queue's label on the CPU. */
static void untimeable(void) {
    VkCommandBuffer buffer = begin_buffer(device, pool, 0, NULL);
    vkCmdExecuteCommands(buffer, 1, (VkCommandBuffer[]){secondary("simultaneous secondary", VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT, NULL)});
    begin_label(buffer, "never ended");
    CHECK(vkEndCommandBuffer(buffer));
    run(1, &buffer);
    EXTENSION(vkQueueBeginDebugUtilsLabelEXT)(queue, INFO(VkDebugUtilsLabelEXT, DEBUG_UTILS_LABEL_EXT, .pLabelName = "never ended"));
}

int main(int argc, char **argv) {
    (void)argv;
    VkRenderPass pass;
    VkFramebuffer target;
    device = make_device();
    vkGetDeviceQueue(device, 0, 0, &queue);
    CHECK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool));
    void *views = INFO(VkRenderPassMultiviewCreateInfo, RENDER_PASS_MULTIVIEW_CREATE_INFO, .subpassCount = 2, .pViewMasks = (uint32_t[]){3, 3});
    CHECK(vkCreateRenderPass(device, INFO(VkRenderPassCreateInfo, RENDER_PASS_CREATE_INFO, .pNext = views, .subpassCount = 2,
                                          .pSubpasses = (VkSubpassDescription[2]){{0}}), NULL, &pass));
    CHECK(vkCreateFramebuffer(device, INFO(VkFramebufferCreateInfo, FRAMEBUFFER_CREATE_INFO, .renderPass = pass, .width = 8, .height = 8, .layers = 1), NULL, &target));
    across_submits();
    inside_passes(pass, target, 0);
    inside_passes(pass, target, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
    if (argc > 1) untimeable();
    split_pass(argc > 1);
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyFramebuffer(device, target, NULL);
    vkDestroyRenderPass(device, pass, NULL);
    vkDestroyDevice(device, NULL);
    vkDestroyInstance(instance, NULL);
}
