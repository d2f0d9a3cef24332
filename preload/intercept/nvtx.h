/* NVTX ranges and marks. NVTX is compiled into each library and has nothing to interpose, but on first use it opens
 * the file that NVTX_INJECTION64_PATH names, and asks it for handlers. */
#ifndef ZERNEL_INTERCEPT_NVTX_H
#define ZERNEL_INTERCEPT_NVTX_H

/* Records the ranges that this thread opened before the trace began. */
void nvtx_record_early_ranges(void);

#endif
