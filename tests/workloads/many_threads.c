/* Many threads and processes at once. Each argument is a scenario, which runs while two threads launch without pause:
 *
 *   threads=N   short-lived threads, 20 at a time, each with a range, an allocation and one launch of `brief`
 *   forks=N     children from three threads at a time, which leave by exit, _exit and exec
 *   allocating  from here on, the two allocate and free instead, as fast as they can
 *   wait        until there is a line to read, or the input ends
 *   exit        another thread ends the process, with status 7 */
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS_A_WAVE = 20, FORKERS = 3, LAUNCHERS = 2, LAUNCHES_A_BURST = 3 };

static CUcontext context;
static CUfunction steady, brief;
static long forks_each;
static atomic_bool is_over, is_allocating;
static atomic_int launchers_at_work;

static void check(int failure) {
    if (failure)
        abort();
}

static CUresult launch(CUfunction function) {
    return cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
}

/* Its calls may fail once another thread is in exit. */
static void *launch_steadily(void *unused) {
    check(cuCtxSetCurrent(context) || launch(steady));
    for (launchers_at_work++; !is_over && !is_allocating; usleep(1000))
        for (int i = 0; i < LAUNCHES_A_BURST; i++)
            launch(steady);
    for (CUdeviceptr memory; !is_over;)
        check(cuMemAlloc(&memory, 256) || cuMemFree(memory));
    return unused;
}

static void *live_briefly(void *unused) {
    CUdeviceptr memory;
    nvtxRangePushA("brief");
    check(cuCtxSetCurrent(context) || cuMemAlloc(&memory, 256) || launch(brief) || cuMemFree(memory));
    nvtxRangePop();
    return unused;
}

static void *fork_often(void *unused) {
    for (int i = 0, status; i < forks_each; i++) {
        pid_t child = fork();
        if (!child && i % 3 == 0)
            exit(0);
        if (!child && i % 3 == 1)
            _exit(0);
        if (!child)
            _exit(execl("/bin/true", "true", NULL));
        check(waitpid(child, &status, 0) != child || status);
    }
    return unused;
}

static void *end_process(void *unused) {
    exit(7);
    return unused;
}

static void run_together(void *(*part)(void *), int count) {
    pthread_t threads[THREADS_A_WAVE];
    for (int i = 0; i < count; i++)
        check(pthread_create(&threads[i], NULL, part, NULL));
    for (int i = 0; i < count; i++)
        check(pthread_join(threads[i], NULL));
}

static long count_of(const char *scenario, const char *prefix) {
    return strncmp(scenario, prefix, strlen(prefix)) == 0 ? strtol(scenario + strlen(prefix), NULL, 10) : 0;
}

int main(int argc, char **argv) {
    CUmodule module;
    pthread_t launchers[LAUNCHERS];
    check(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
          cuModuleLoadData(&module, "image") || cuModuleGetFunction(&steady, module, "steady") ||
          cuModuleGetFunction(&brief, module, "brief"));
    nvtxMarkA("before any other thread");
    for (int i = 0; i < LAUNCHERS; i++)
        check(pthread_create(&launchers[i], NULL, launch_steadily, NULL));
    while (launchers_at_work < LAUNCHERS)
        usleep(1000);

    for (char **scenario = argv + 1; scenario < argv + argc; scenario++) {
        puts(*scenario);
        fflush(stdout);
        for (long left = count_of(*scenario, "threads="); left > 0; left -= THREADS_A_WAVE)
            run_together(live_briefly, THREADS_A_WAVE);
        if ((forks_each = count_of(*scenario, "forks=") / FORKERS))
            run_together(fork_often, FORKERS);
        is_allocating |= strcmp(*scenario, "allocating") == 0;
        if (strcmp(*scenario, "wait") == 0)
            getchar();
        if (strcmp(*scenario, "exit") == 0)
            run_together(end_process, 1);
    }
    is_over = true;
    for (int i = 0; i < LAUNCHERS; i++)
        check(pthread_join(launchers[i], NULL));
    check(cuCtxSynchronize());
}
