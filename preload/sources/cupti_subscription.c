#include "cupti_subscription.h"

#include "../record/facts.h"
#include "../record/health.h"
#include "../record/settings.h"
#include "cupti_buffers.h"
#include "cupti_clock.h"
#include "cupti_defects.h"
#include "cupti_library.h"

#include <unistd.h>

enum { MAX_CALLBACK_ID = 2048 }; /* 13.x has about 900 */

/* A device buffer takes 3.2 MB and holds about 100,000 records. These hold twice as many as the host buffers that the
 * shim lends. NVIDIA's default is 250. */
static const size_t MAX_DEVICE_BUFFERS = 24;

static CUpti_SubscriberHandle subscriber;
static bool (*wants_callback)(const char *function);
static atomic_bool is_subscribed, has_kernels_on, has_others_on;
static size_t usual_device_buffers;

static atomic_bool is_abandoned;

static void stop_if_abandoned(void) {
    while (is_abandoned)
        pause();
}

#define CUPTI(function) (stop_if_abandoned(), cupti.function)

static bool succeeded(CUptiResult result, const char *function) {
    if (result == CUPTI_SUCCESS)
        return true;
    const char *name = NULL;
    CUPTI(cuptiGetResultString)(result, &name);
    bool is_taken = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    const char *cause = is_taken                                ? ": another profiler or debugger is using CUPTI"
                        : result == CUPTI_ERROR_NOT_INITIALIZED ? ": the driver may be too old for this libcupti"
                                                                : "";
    fact_warn("device_times", "no GPU times: %s failed with error %d (%s)%s", function, result, name ? name : "unknown",
              cause);
    return false;
}

#define SUCCEEDS(function, ...) succeeded(CUPTI(function)(__VA_ARGS__), #function)

static bool has_whole_graphs(void) {
    return settings.whole_graphs && !cupti_has_defect(CUPTI_GRAPH_TRACE_CRASHES);
}

/* This uses CONCURRENT_KERNEL, since the kind KERNEL would run kernels one at a time. */
static bool enable_records(void) {
    cupti_clock_check();
    cupti_set_op_filter(has_kernels_on ? KEEP_LATER_OPS : KEEP_ALL_OPS);
    has_others_on = true;
    if ((!atomic_exchange(&has_kernels_on, true) &&
         !SUCCEEDS(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) ||
        !SUCCEEDS(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMCPY) ||
        !SUCCEEDS(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_MEMSET))
        return false;
    CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMCPY2);
    if (has_whole_graphs())
        CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    else if (settings.whole_graphs)
        fact_warn("graphs", "graphs are timed node by node, since ZERNEL_GRAPHS=whole can crash CUPTI before 12.5");
    /* CUDA found the devices before the shim subscribed, so their records must be asked for. */
    CUPTI(cuptiActivityEnableAndDump)(CUPTI_ACTIVITY_KIND_DEVICE);
    return true;
}

static void disable_kernels(void) {
    if (!atomic_exchange(&has_kernels_on, false))
        return;
    CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    if (has_whole_graphs())
        CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
}

static void disable_others(void) {
    if (!atomic_exchange(&has_others_on, false))
        return;
    CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_MEMCPY);
    CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_MEMSET);
    CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_MEMCPY2);
    CUPTI(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_DEVICE);
}

/* Callbacks are chosen by name, so that functions newer than the shim's headers are covered too. */
static void switch_callbacks(bool is_on) {
    for (CUpti_CallbackId id = 1; id < MAX_CALLBACK_ID; id++) {
        const char *name = NULL;
        if (CUPTI(cuptiGetCallbackName)(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name &&
            wants_callback(name))
            CUPTI(cuptiEnableCallback)(is_on, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
}

static void set_device_buffers(size_t count) {
    CUPTI(cuptiActivitySetAttribute)(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &(size_t){sizeof count}, &count);
}

static void limit_device_buffers(void) {
    size_t count = 0;
    CUPTI(cuptiActivityGetAttribute)(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &(size_t){sizeof count}, &count);
    usual_device_buffers = cupti_has_defect(CUPTI_DEVICE_MEMORY_GROWS) ? count : 0;
    if (usual_device_buffers)
        set_device_buffers(MAX_DEVICE_BUFFERS);
}

bool subscription_begin(CUpti_CallbackFunc callback, bool (*is_wanted)(const char *function)) {
    /* Subscribing comes first, since it fails if another client has CUPTI. */
    if (!SUCCEEDS(cuptiSubscribe, &subscriber, callback, NULL))
        return false;
    is_subscribed = cupti_buffer_state.is_wanted = true;
    wants_callback = is_wanted;
    limit_device_buffers();
    /* CUPTI 12.1 refuses this one. */
    CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    if (SUCCEEDS(cuptiActivityRegisterCallbacks, cupti_buffer_lend, cupti_buffer_return))
        return subscription_resume();
    subscription_end();
    return false;
}

bool subscription_resume(void) {
    switch_callbacks(true);
    if (enable_records())
        return true;
    subscription_disable();
    subscription_end();
    return false;
}

bool subscription_flush(enum flush_extent extent) {
    static uint64_t ops_after_last;
    /* The clocks are compared at each flush, so that a jump of the wall clock is located closely. */
    cupti_clock_check();
    bool is_skipped = extent == FLUSH_UNLESS_RISKY && cupti_has_defect(CUPTI_FLUSH_CRASHES) &&
                      cupti_buffer_state.ops != ops_after_last;
    uint32_t flags = extent == FLUSH_EVERYTHING ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0;
    bool ok = is_skipped || CUPTI(cuptiActivityFlushAll)(flags) == CUPTI_SUCCESS;
    ops_after_last = cupti_buffer_state.ops;
    /* Reading the count resets it, and after a long flush it may be another client's. */
    size_t dropped = 0;
    if (is_subscribed && CUPTI(cuptiActivityGetNumDroppedRecords)(NULL, 0, &dropped) == CUPTI_SUCCESS) {
        health.dropped_by_cupti += dropped;
        cupti_buffer_state.dropped += dropped;
    }
    return ok;
}

void subscription_disable(void) {
    disable_kernels();
    disable_others();
}

void subscription_begin_pause(void) {
    cupti_set_op_filter(KEEP_RECORDED_OPS);
    if (!cupti_has_defect(CUPTI_DISABLING_DEADLOCKS))
        disable_kernels();
    disable_others();
}

bool subscription_pause(void) {
    cupti_set_op_filter(KEEP_NO_OPS);
    switch_callbacks(false);
    return has_kernels_on;
}

void subscription_end(void) {
    cupti_buffer_state.is_wanted = false;
    if (!atomic_exchange(&is_subscribed, false))
        return;
    if (usual_device_buffers)
        set_device_buffers(usual_device_buffers);
    CUPTI(cuptiUnsubscribe)(subscriber);
}

void subscription_abandon(void) {
    is_abandoned = true;
    cupti_buffer_state.is_wanted = false;
}
