#include "nvtx.h"

#include "../record/intern.h"
#include "../record/pages.h"
#include "../record/queue.h"
#include "../record/quick_clock.h"
#include "../record/utf8.h"
#include "../session/schedule.h"
#include "../session/session.h"
#include "lookup.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

enum { MAX_NAME_BYTES = 1024, MAX_EARLY_DEPTH = 32 };
_Static_assert((int)MAX_NAME_BYTES <= QUEUE_MAX_TEXT_BYTES, "a name must fit a queue's block");

struct range {
    struct trace_range row;
    char text[MAX_NAME_BYTES];
};

/* The ranges that a thread opened before the recording began, such as one around the whole of main(). */
static THREAD_LOCAL struct {
    unsigned depth;
    struct range open[MAX_EARLY_DEPTH];
} * early;

static void push_row(struct trace_range row, const char *text) {
    struct queue *queue = queue_self();
    row.thread = queue ? queue->thread.thread : 0;
    queue_push_with_text(queue, TRACE_RANGES, &row, sizeof row, text, row.text_bytes);
}

void nvtx_record_early_ranges(void) {
    if (!early || !session_is_recording())
        return;
    for (unsigned i = 0; i < early->depth; i++) {
        /* Beyond the depth that is kept, nameless pushes still pair up with their pops. */
        struct range *range = &early->open[i < MAX_EARLY_DEPTH ? i : MAX_EARLY_DEPTH - 1];
        if (i >= MAX_EARLY_DEPTH)
            range->row.text_bytes = 0;
        if ((int64_t)range->row.time_ns < schedule_resumed_ns())
            range->row.time_ns = schedule_resumed_ns();
        push_row(range->row, range->text);
    }
    early->depth = 0;
}

static void keep_for_later(struct trace_range row, const char *text) {
    if (session_ignores_calls() || (!early && !pages_for_thread(&early, sizeof *early, NULL)))
        return;
    if (row.action == TRACE_RANGE_POP && early->depth)
        early->depth--;
    if (row.action != TRACE_RANGE_PUSH || early->depth++ >= MAX_EARLY_DEPTH)
        return;
    early->open[early->depth - 1].row = row;
    memcpy(early->open[early->depth - 1].text, text, row.text_bytes);
}

/* A domain's handle is the id of its name. */
static void record(enum trace_range_action action, nvtxDomainHandle_t domain, uint64_t id, const char *text) {
    int saved_errno = errno;
    text = text ? text : "";
    struct trace_range row = {
        strnlen(text, MAX_NAME_BYTES), quick_clock_now(), action, 0, (uintptr_t)domain % MAX_STRINGS, id};
    if (session_is_recording()) {
        nvtx_record_early_ranges();
        push_row(row, text);
    } else {
        keep_for_later(row, text);
    }
    errno = saved_errno;
}

/* The text lasts to the end of the caller's block. */
#define NARROW(wide) narrow(wide, (char[MAX_NAME_BYTES]){0})
#define MESSAGE(event) message_of(event, (char[MAX_NAME_BYTES]){0})

static const char *narrow(const wchar_t *wide, char *text) {
    for (size_t used = 0; wide && *wide && used + UTF8_MAX_BYTES < MAX_NAME_BYTES; wide++)
        used += utf8_encode(text + used, *wide);
    return text;
}

static const char *message_of(const nvtxEventAttributes_t *event, char *room) {
    switch (event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return event->message.ascii;
    case NVTX_MESSAGE_TYPE_UNICODE:
        return narrow(event->message.unicode, room);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return registered_string_text((uintptr_t)event->message.registered);
    default:
        return NULL;
    }
}

static void mark(nvtxDomainHandle_t domain, const char *text) {
    record(TRACE_RANGE_MARK, domain, 0, text);
}

/* The job sees what it would with no tool attached. */
static int push(nvtxDomainHandle_t domain, const char *text) {
    record(TRACE_RANGE_PUSH, domain, 0, text);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(nvtxDomainHandle_t domain) {
    record(TRACE_RANGE_POP, domain, 0, NULL);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const char *text) {
    static _Atomic nvtxRangeId_t last_id;
    nvtxRangeId_t id = ++last_id;
    record(TRACE_RANGE_START, domain, id, text);
    return id;
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t id) {
    record(TRACE_RANGE_END, domain, id, NULL);
}

static void *register_text(const char *text) {
    return text ? (void *)(uintptr_t)registered_string_intern(text, strnlen(text, MAX_NAME_BYTES)) : NULL;
}

/* XLA takes a handle for its domain to mean that a profiler is attached. It then builds a description of every
 * operation, and sends its annotations here instead of to jax.profiler. */
static void *create_domain(const char *name) {
    return name && strcmp(name, "TSL") != 0 ? (void *)(uintptr_t)string_intern(name) : NULL;
}

#define DOMAIN nvtxDomainHandle_t domain
#define EVENT const nvtxEventAttributes_t *event

/* clang-format off */
#define HANDLERS(X)                                                                                                    \
    X(CORE,  MarkEx,                void,          (EVENT),                       mark(NULL, MESSAGE(event)))          \
    X(CORE,  MarkA,                 void,          (const char *text),            mark(NULL, text))                    \
    X(CORE,  MarkW,                 void,          (const wchar_t *text),         mark(NULL, NARROW(text)))            \
    X(CORE,  RangeStartEx,          nvtxRangeId_t, (EVENT),                       start(NULL, MESSAGE(event)))         \
    X(CORE,  RangeStartA,           nvtxRangeId_t, (const char *text),            start(NULL, text))                   \
    X(CORE,  RangeStartW,           nvtxRangeId_t, (const wchar_t *text),         start(NULL, NARROW(text)))           \
    X(CORE,  RangeEnd,              void,          (nvtxRangeId_t id),            end(NULL, id))                       \
    X(CORE,  RangePushEx,           int,           (EVENT),                       push(NULL, MESSAGE(event)))          \
    X(CORE,  RangePushA,            int,           (const char *text),            push(NULL, text))                    \
    X(CORE,  RangePushW,            int,           (const wchar_t *text),         push(NULL, NARROW(text)))            \
    X(CORE,  RangePop,              int,           (void),                        pop(NULL))                           \
    X(CORE2, DomainMarkEx,          void,          (DOMAIN, EVENT),               mark(domain, MESSAGE(event)))        \
    X(CORE2, DomainRangeStartEx,    nvtxRangeId_t, (DOMAIN, EVENT),               start(domain, MESSAGE(event)))       \
    X(CORE2, DomainRangeEnd,        void,          (DOMAIN, nvtxRangeId_t id),    end(domain, id))                     \
    X(CORE2, DomainRangePushEx,     int,           (DOMAIN, EVENT),               push(domain, MESSAGE(event)))        \
    X(CORE2, DomainRangePop,        int,           (DOMAIN),                      pop(domain))                         \
    X(CORE2, DomainRegisterStringA, void *,        (DOMAIN, const char *text),    ((void)domain, register_text(text)))    \
    X(CORE2, DomainRegisterStringW, void *,        (DOMAIN, const wchar_t *text), ((void)domain, register_text(NARROW(text)))) \
    X(CORE2, DomainCreateA,         void *,        (const char *text),            create_domain(text))                  \
    X(CORE2, DomainCreateW,         void *,        (const wchar_t *text),         create_domain(NARROW(text)))
/* clang-format on */

#define DEFINE(module, name, result, params, body) \
    static result on_##name params {               \
        return body;                               \
    }
HANDLERS(DEFINE)

static void install(const NvtxExportTableCallbacks *callbacks, NvtxCallbackModule module, unsigned id, void *handler) {
    NvtxFunctionTable table;
    unsigned size;
    if (callbacks->GetModuleFunctionTable(module, &table, &size) && id <= size && table[id])
        *table[id] = handler;
}

/* Called once by each library that uses NVTX. */
EXPORT int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    if (!callbacks || !lookup_is_shim_preloaded())
        return 0;
#define INSTALL(module, name, result, params, body) \
    install(callbacks, NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, on_##name);
    HANDLERS(INSTALL)
    return 1;
}

/* Names the shim in NVTX_INJECTION64_PATH, unless another tool is there. */
__attribute__((constructor)) static void set_injection_path(void) {
    int saved_errno = errno;
    /* bash has a setenv of its own, which must not run before its main(). */
    __typeof__(&setenv) set = dlsym(RTLD_NEXT, "setenv");
    Dl_info self;
    char *path = dladdr(set_injection_path, &self) ? realpath(self.dli_fname, NULL) : NULL;
    if (set && path)
        set("NVTX_INJECTION64_PATH", path, 0);
    free(path);
    errno = saved_errno;
}
