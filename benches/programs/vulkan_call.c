/* vulkan_call COUNT: a cheap Vulkan call in a loop. */
#include "../../tests/programs/vulkan_setup.h"
#include "timing.h"

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    VkDevice device = make_device();
    TIME(atol(argv[1]), vkDestroyBuffer(device, VK_NULL_HANDLE, NULL));
}
