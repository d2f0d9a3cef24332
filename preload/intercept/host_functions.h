/* Times the job's host functions and stream callbacks. CUDA is given a function of the shim's, which calls the job's
 * with the same arguments and then writes a row. One that is being captured is left alone, since its graph would keep
 * the shim's function, run it many times, and show it to the job. */
#ifndef ZERNEL_INTERCEPT_HOST_FUNCTIONS_H
#define ZERNEL_INTERCEPT_HOST_FUNCTIONS_H

#include "../format/trace_tables.h"

#include <cuda.h>

/* Returns the data to give CUDA with one of the two functions below, or NULL if CUDA should get the job's own function.
 * The data is freed once the function has run, so the caller frees it only if CUDA refuses it. This keeps errno. */
void *host_function_wrap(void *function, void *data, CUstream stream);

void timed_host_function(void *data);
void timed_stream_callback(CUstream stream, CUresult status, void *data);

#endif
