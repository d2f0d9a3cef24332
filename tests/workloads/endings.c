/* Launches 100 kernels, and then ends in an awkward way. Usage: endings SCENARIO
 *
 *   exit, _exit, quick_exit, errx   many threads call that at once, with status 3, while main returns the same
 *   overtaken     a thread exits with 3; just after its handlers begin, main returns 0 and another calls _exit(9)
 *   watchdog      main returns 0, but one of its handlers is slow, and a thread calls _exit(9) meanwhile
 *   joined        main exits with 3, but a handler of its own waits for a thread that calls exit(3)
 *   last-thread   main leaves by pthread_exit, and its thread launches 100 more, much later */
#include <cuda.h>
#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *scenario;
static CUcontext context;
static CUfunction function;
static pthread_barrier_t together;
static pthread_t thread;
static atomic_bool is_exiting;

static bool is(const char *name) {
    return strcmp(scenario, name) == 0;
}

static void work(void) {
    cuCtxSetCurrent(context);
    for (int i = 0; i < 100; i++)
        cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
    cuCtxSynchronize();
}

static void *end_together(void *unused) {
    pthread_barrier_wait(&together);
    if (is("errx"))
        errx(3, "failed");
    (is("_exit") ? _exit : is("quick_exit") ? quick_exit : exit)(3);
    return unused;
}

static void announce_exit(void) {
    is_exiting = true;
}

static void *exit_first(void *unused) {
    atexit(announce_exit);
    exit(3);
    return unused;
}

static void *exit_late(void *status) {
    while (!is_exiting)
        usleep(100);
    usleep(5000);
    if (status)
        (is("joined") ? exit : _exit)(*(int *)status);
    return NULL;
}

static void join_thread(void) {
    announce_exit();
    pthread_join(thread, NULL);
}

static void tear_down_slowly(void) {
    announce_exit();
    usleep(400000);
}

static void *work_late(void *unused) {
    usleep(700000);
    work();
    printf("done");
    return unused;
}

int main(int argc, char **argv) {
    static int three = 3, nine = 9;
    CUmodule module;
    if (errno || argc != 2)
        return 1;
    scenario = argv[1];
    if (is("watchdog"))
        atexit(tear_down_slowly);
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cuModuleLoadData(&module, "image") || cuModuleGetFunction(&function, module, "work"))
        return 1;
    work();
    if (is("watchdog"))
        return pthread_create(&thread, NULL, exit_late, &nine);
    if (is("last-thread")) {
        pthread_create(&thread, NULL, work_late, NULL);
        pthread_exit(NULL);
    }
    if (is("overtaken")) {
        pthread_create(&thread, NULL, exit_first, NULL);
        pthread_create(&thread, NULL, exit_late, &nine);
        exit_late(NULL);
        return 0;
    }
    if (is("joined")) {
        pthread_create(&thread, NULL, exit_late, &three);
        atexit(join_thread);
        exit(3);
    }
    int count = is("errx") ? 8 : 64;
    pthread_barrier_init(&together, NULL, count + 1);
    for (int i = 0; i < count; i++)
        pthread_create(&thread, NULL, end_together, NULL);
    pthread_barrier_wait(&together);
    return 3;
}
