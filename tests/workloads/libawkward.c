/* Uses CUDA at the hardest moments for a preloaded library. AWKWARD names the scenario, which runs in a constructor.
 */
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(void *unused) {
    (void)unused;
    void *address;
    if (cudaMalloc(&address, 1000) != cudaSuccess)
        abort();
    return address;
}

static void *make_first_calls(void *address) {
    if (cudaMemset(address, 0, 10) != cudaSuccess || cuMemsetD8((CUdeviceptr)address, 0, 20) != CUDA_SUCCESS)
        abort();
    return NULL;
}

static void on_a_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) || pthread_join(thread, NULL))
        abort();
}

__attribute__((constructor)) static void play(void) {
    const char *scenario = getenv("AWKWARD") ?: "";
    if (strcmp(scenario, "allocate") == 0)
        allocate(NULL);
    if (strcmp(scenario, "exit") == 0)
        exit(allocate(NULL) ? 3 : 1);
    /* Inside dlopen, which holds the loader's lock while this thread waits for the other. */
    if (strcmp(scenario, "thread") == 0)
        on_a_thread(make_first_calls, allocate(NULL));
}
