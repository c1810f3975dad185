/* NVTX's structs and constants. tools/generate_bindings.py reads this. */
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <nvtx3/nvToolsExtPayload.h>

static const int VALUE_OF_NVTX_NO_PUSH_POP_TRACKING = NVTX_NO_PUSH_POP_TRACKING;
static const int VALUE_OF_NVTX_PAYLOAD_TYPE_EXT = NVTX_PAYLOAD_TYPE_EXT;
static const uint64_t VALUE_OF_NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;
