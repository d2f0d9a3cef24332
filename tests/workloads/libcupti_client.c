/* Other profilers, each making the CUPTI calls that the real one makes, in its order and by its route. A job calls
 * client_start and client_stop, which prints how many kernels the profiler got. Any error from CUPTI is fatal.
 *
 *     old-kineto, new-kineto  linked; they count in ticks of their own, and only the old one subscribes
 *     xla                     opens libcupti, and looks up each function when it first needs it
 *     proton                  the same; it enables kernels before it has buffers, and frees whichever it is given
 *     nsight                  has a copy of CUPTI that no hook sees, which dlvsym stands for
 *
 * Injected by the driver, it starts the one that CUPTI_CLIENT names, if that is set. */
#include <cupti.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifndef SONAME
#define SONAME "libcupti.so.13"
#endif

enum { BUFFER_BYTES = 1 << 20 };

static const CUpti_ActivityKind KINDS[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                           CUPTI_ACTIVITY_KIND_MEMSET};

static char profiler[32];
static CUpti_SubscriberHandle subscriber;
static atomic_long timed_kernels, launches, foreign_buffers;

static bool is(const char *name) {
    return strstr(profiler, name);
}

static void *find(const char *name, void *linked) {
    void *library = dlopen(SONAME, RTLD_LAZY | RTLD_LOCAL);
    return is("kineto") ? linked : is("nsight") ? dlvsym(library, name, SONAME) : dlsym(library, name);
}

static void check(CUptiResult result, const char *name) {
    if (result == CUPTI_SUCCESS)
        return;
    fprintf(stderr, "%s: %s failed with %d\n", profiler, name, result);
    _Exit(1);
}

#define CALL(name, ...) check(((__typeof__(&name))find(#name, name))(__VA_ARGS__), #name)

static void lend(uint8_t **buffer, size_t *size, size_t *max_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream;
    foreign_buffers += size != BUFFER_BYTES;
    if (size != BUFFER_BYTES && is("kineto"))
        return;
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        const CUpti_ActivityKernel9 *kernel = (const void *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && strcmp(kernel->name, "during") == 0)
            timed_kernels += kernel->start != 0;
    }
    free(buffer);
}

static void observe(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *untyped) {
    (void)data, (void)domain, (void)id;
    const CUpti_CallbackData *call = untyped;
    launches += call->callbackSite == CUPTI_API_ENTER && strcmp(call->symbolName, "during") == 0;
}

static uint64_t ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (now.tv_sec * 1000000000 + now.tv_nsec) * 3;
}

/* What JAX does whenever it starts, whether or not it will profile. */
void client_check_version(void) {
    CALL(cuptiGetVersion, &(uint32_t){0});
}

void client_start(const char *name) {
    snprintf(profiler, sizeof profiler, "%s", name);
    if (!is("new-kineto") && !subscriber)
        CALL(cuptiSubscribe, &subscriber, observe, NULL);
    if (subscriber)
        CALL(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    if (is("kineto"))
        CALL(cuptiActivityRegisterTimestampCallback, ticks);
    if (is("xla"))
        CALL(cuptiActivitySetAttribute, CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &(size_t){1}, &(uint8_t){1});
    if (is("proton"))
        CALL(cuptiActivityEnable, KINDS[0]);
    CALL(cuptiActivityRegisterCallbacks, lend, take);
    for (size_t i = 0; !is("proton") && i < sizeof KINDS / sizeof *KINDS; i++)
        CALL(cuptiActivityEnable, KINDS[i]);
}

void client_stop(void) {
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
        CALL(cuptiActivityDisable, KINDS[i]);
    CALL(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (!is("kineto")) {
        CALL(cuptiUnsubscribe, subscriber);
        subscriber = NULL;
    }
    if (is("xla") || is("proton"))
        CALL(cuptiFinalize);
    printf("{\"kernels\": %ld, \"launches\": %ld, \"foreign_buffers\": %ld}\n", atomic_exchange(&timed_kernels, 0),
           atomic_exchange(&launches, 0), atomic_exchange(&foreign_buffers, 0));
    fflush(stdout);
}

int InitializeInjection(void) {
    if (getenv("CUPTI_CLIENT"))
        client_start(getenv("CUPTI_CLIENT"));
    return 1;
}
