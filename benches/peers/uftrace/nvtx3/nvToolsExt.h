/* Makes a benchmark's NVTX range one call of an empty function in a library, which uftrace records. */
#define PEER
void empty_function(void);

static inline void nvtxRangePushA(const char *name) { (void)name, empty_function(); }
static inline void nvtxRangePop(void) {}
