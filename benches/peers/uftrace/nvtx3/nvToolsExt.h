/* Makes a benchmark's NVTX range one call of an empty function in a library, which uftrace records. */
#define PEER
void range(void);

static inline void nvtxRangePushA(const char *name) { (void)name, range(); }
static inline void nvtxRangePop(void) {}
