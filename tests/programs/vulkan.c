/* Submits known work to two devices with no window, using command buffers in each awkward way. */
#include "vulkan_setup.h"
#include <stddef.h>
#include <vulkan/vk_layer.h>

/* An empty compute shader, in SPIR-V. */
static const uint32_t SHADER[] = {0x07230203, 0x10000, 0, 5, 0, 0x20011, 1, 0x3000e, 0, 1, 0x5000f, 5, 1, 0x6e69616d, 0, 0x60010, 1, 17,
                                  1, 1, 1, 0x20013, 2, 0x30021, 3, 2, 0x50036, 2, 1, 0, 3, 0x200f8, 4, 0x100fd, 0x10038};

static void name(VkDevice device, VkObjectType type, void *object, const char *text) {
    EXTENSION(vkSetDebugUtilsObjectNameEXT)(device, INFO(VkDebugUtilsObjectNameInfoEXT, DEBUG_UTILS_OBJECT_NAME_INFO_EXT, .objectType = type,
                                                         .objectHandle = (uint64_t)object, .pObjectName = text));
}

static void render(VkCommandBuffer buffer, VkRenderingFlags flags) {
    vkCmdBeginRendering(buffer, INFO(VkRenderingInfo, RENDERING_INFO, .flags = flags, .renderArea = {.extent = {8, 8}}, .layerCount = 1));
    vkCmdEndRendering(buffer);
}

static void use(VkDevice device, int at_once) {
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer buffers[2], secondary;
    VkShaderModule shader;
    VkPipelineLayout layout;
    VkPipeline pipeline;
    vkGetDeviceQueue(device, 0, 0, &queue);
    CHECK(vkCreateShaderModule(device, INFO(VkShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = sizeof SHADER, .pCode = SHADER), NULL, &shader));
    CHECK(vkCreatePipelineLayout(device, INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO), NULL, &layout));
    void *entry = INFO(VkPipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = shader, .pName = "main");
    CHECK(vkCreateComputePipelines(device, NULL, 1, INFO(VkComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO, .layout = layout,
                                                         .stage = *(VkPipelineShaderStageCreateInfo *)entry), NULL, &pipeline));
    CHECK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool));
    CHECK(vkAllocateCommandBuffers(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 2), buffers));
    CHECK(vkAllocateCommandBuffers(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1,
                                                .level = VK_COMMAND_BUFFER_LEVEL_SECONDARY), &secondary));
    name(device, VK_OBJECT_TYPE_PIPELINE, pipeline, "blur");
    name(device, VK_OBJECT_TYPE_COMMAND_BUFFER, buffers[1], "shared");

    CHECK(vkBeginCommandBuffer(secondary, INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO,
                                               .pInheritanceInfo = INFO(VkCommandBufferInheritanceInfo, COMMAND_BUFFER_INHERITANCE_INFO))));
    CHECK(vkEndCommandBuffer(secondary));
    for (int i = 0; i < 2; i++) {
        CHECK(vkBeginCommandBuffer(buffers[i], INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO, .flags = i * VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT)));
        begin_label(buffers[i], "effects");
        render(buffers[i], 0);
        render(buffers[i], VK_RENDERING_SUSPENDING_BIT);
        render(buffers[i], VK_RENDERING_RESUMING_BIT);
        vkCmdBindPipeline(buffers[i], VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
        vkCmdDispatch(buffers[i], 4, 1, 1);
        if (i == 0) vkCmdExecuteCommands(buffers[i], 1, &secondary);
        end_label(buffers[i]);
        CHECK(vkEndCommandBuffer(buffers[i]));
    }
    for (int round = 0; round < 10; round++) {
        VkSubmitInfo shared = *INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &buffers[1]);
        CHECK(vkQueueSubmit(queue, at_once, (VkSubmitInfo[]){shared, shared}, NULL));
        CHECK(vkQueueSubmit2(queue, 1, INFO(VkSubmitInfo2, SUBMIT_INFO_2, .commandBufferInfoCount = 1,
                                            .pCommandBufferInfos = INFO(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = buffers[0])), NULL));
        CHECK(vkQueueWaitIdle(queue));
    }
    vkDestroyCommandPool(device, pool, NULL);
    vkDestroyPipeline(device, pipeline, NULL);
    vkDestroyPipelineLayout(device, layout, NULL);
    vkDestroyShaderModule(device, shader, NULL);
    vkDestroyDevice(device, NULL);
}

/* With an argument, the simultaneous-use buffer really is pending twice. */
int main(int argc, char **argv) {
    (void)argv;
    VkDevice first = make_device(), second = make_device();
    printf("%p\n", (void *)vkGetDeviceProcAddr(first, "vkNoSuchFunction"));
    use(first, argc);
    use(second, argc);
    vkDestroyInstance(instance, NULL);
}
