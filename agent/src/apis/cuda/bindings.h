/* CUPTI's structs and constants. tools/generate_bindings.py reads this. */
#include <cupti.h>

static const uint32_t VALUE_OF_CUPTI_SYNCHRONIZATION_INVALID_VALUE = CUPTI_SYNCHRONIZATION_INVALID_VALUE;
