#include "coverage.h"

#include "../record/intern.h"
#include "../record/pages.h"
#include "../session/session.h"
#include "../sources/cupti_buffers.h"
#include "../sources/cupti_watchdog.h"
#include "call.h"

#include <stdio.h>
#include <string.h>

static enum trace_call_kind kind_of(const char *function) {
    static const struct {
        const char *prefix;
        enum trace_call_kind kind;
    } FAMILIES[] = {
        {"cuLaunchHostFunc", TRACE_CALL_OTHER},
        {"cuLaunch", TRACE_CALL_LAUNCH},
        {"cuGraphLaunch", TRACE_CALL_GRAPH_LAUNCH},
        {"cuMemcpy", TRACE_CALL_COPY},
        {"cuMemset", TRACE_CALL_MEMSET},
    };
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (strncmp(function, FAMILIES[i].prefix, strlen(FAMILIES[i].prefix)) == 0)
            return FAMILIES[i].kind;
    return TRACE_CALL_OTHER;
}

bool coverage_is_work(const char *function) {
    return kind_of(function) != TRACE_CALL_OTHER;
}

/* A missed call spans two callbacks, so it cannot live on the stack. */
static THREAD_LOCAL struct missed {
    struct call call;
    struct call_frame frame;
    struct api api;
    _Atomic uint32_t name_id;
    char name[64];
    unsigned depth;
} * missed;

static void begin_missed(const CUpti_CallbackData *data) {
    if (session_ignores_calls() || (!missed && !pages_for_thread(&missed, sizeof *missed, NULL)))
        return;
    snprintf(missed->name, sizeof missed->name, "%.*s", (int)strcspn(data->functionName, "_"), data->functionName);
    missed->name_id = 0;
    missed->api = (struct api){missed->name, kind_of(missed->name), TRACE_CALL_MISSED, &missed->name_id};
    missed->frame = call_begin(&missed->call, &missed->api, TRACE_STREAM_LEGACY);
    missed->depth = 1;
    if (missed->api.kind == TRACE_CALL_LAUNCH)
        missed->call.row->kernel = string_intern(data->symbolName);
}

static void end_missed(const CUpti_CallbackData *data) {
    const CUresult *result = data->functionReturnValue;
    call_returned(&missed->call, &missed->frame, &missed->api, result ? *result : CUDA_SUCCESS);
    call_end(&missed->frame);
}

static COLD void observe_missed(const CUpti_CallbackData *data) {
    bool in_missed = missed && missed->depth;
    if (data->callbackSite == CUPTI_API_EXIT) {
        if (in_missed && !--missed->depth)
            end_missed(data);
        return;
    }
    if (in_missed)
        missed->depth++;
    if (!session_is_recording()) {
        cupti_note_unrecorded_call(data->correlationId);
        return;
    }
    if (!call_in_progress())
        begin_missed(data);
    if (call_in_progress())
        call_correlate(data->correlationId);
}

void CUPTIAPI coverage_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *untyped) {
    (void)unused;
    const CUpti_CallbackData *data = untyped;
    if (UNLIKELY(domain != CUPTI_CB_DOMAIN_DRIVER_API)) {
        if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR)
            watchdog_note_fatal_error();
        return;
    }
    bool is_entry = data->callbackSite == CUPTI_API_ENTER;
    if (UNLIKELY(missed && missed->depth) || UNLIKELY(is_entry && !call_in_progress()))
        observe_missed(data);
    else if (is_entry && session_is_recording())
        call_correlate(data->correlationId);
}
