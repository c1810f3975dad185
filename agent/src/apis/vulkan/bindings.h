/* Vulkan's structs and constants, with the loader's interface for layers. tools/generate_bindings.py reads this. */
#include <vulkan/vk_layer.h>
#include <vulkan/vulkan.h>
