#include "polling.h"

#include "../record/facts.h"
#include "../record/intern.h"
#include "../record/pages.h"
#include "../record/queue.h"
#include "../sources/driver.h"
#include "../stack/native.h"
#include "../stack/python.h"

#include <errno.h>

enum { MAX_POLLED = 8, MIN_LOOP_QUERIES = 4 };

/* A query this long is worth a row, and so is a loop that slept between fewer than MIN_LOOP_QUERIES queries. */
static const int64_t SLOW_NS = 100 * MICROSECOND;

/* The longest pause within a loop. It is shorter on a thread that submits no work, since that may be a watchdog, which
 * checks the same events every so often without waiting for them. */
static const int64_t MAX_PAUSE_NS = 2 * SECOND, MAX_BACKGROUND_PAUSE_NS = 5 * MILLISECOND;

/* An event or stream that was not ready. */
struct polled {
    struct query query;
    int64_t since_ns, last_ns; /* the ends of the first and the last query */
    uint64_t not_ready_count;
    struct python_stack python;
    uint32_t native;
};

static THREAD_LOCAL struct {
    struct polled items[MAX_POLLED];
    size_t count;
    int64_t recorded_until_ns; /* so that the loops over several events do not overlap */
} * thread_polls;

static bool submits_work(void) {
    const uint32_t WORK = 1u << TRACE_CALL_LAUNCH | 1u << TRACE_CALL_GRAPH_LAUNCH | 1u << TRACE_CALL_COPY;
    return queue_of_thread && LOAD(queue_of_thread->kinds_made) & WORK;
}

static int64_t deadline_of(const struct polled *polled) {
    return polled->last_ns + (submits_work() ? MAX_PAUSE_NS : MAX_BACKGROUND_PAUSE_NS);
}

static const char *module_path(uint32_t id) {
    for (const struct persistent_row *row = persistent_row_next(NULL); row; row = persistent_row_next(row)) {
        const struct trace_module *module = (const struct trace_module *)row->cells;
        if (row->table == TRACE_MODULES && module->id == id)
            return string_text(module->path);
    }
    return "";
}

/* PyTorch's allocators query their oldest event at every allocation, and carry on whatever the answer, so that is no
 * wait. They run inside an operator, which Python's own queries and waits do not. */
static bool is_in_pytorch_operator(uint32_t stack) {
    static THREAD_LOCAL uint32_t last_stack;
    static THREAD_LOCAL bool last_answer;
    if (stack == last_stack)
        return last_answer;
    last_stack = stack;
    for (uint32_t module = 0; stack; stack = frame_get(stack)->parent) {
        if (frame_get(stack)->module == module)
            continue;
        module = frame_get(stack)->module;
        const char *path = module_path(module);
        if (strstr(path, "libtorch_cpu") || strstr(path, "libtorch_python"))
            return last_answer = strstr(path, "libtorch_cpu");
    }
    return last_answer = false;
}

static uint32_t native_stack_of(const struct polled *polled) {
    return native_stack((uint64_t)polled->python.id << 32 | TRACE_CALL_QUERY);
}

static struct trace_call row_of(const struct polled *polled, enum trace_call_kind kind, const char *name) {
    return (struct trace_call){
        .start_ns = polled->since_ns,
        .duration_ns = polled->last_ns - polled->since_ns,
        .api = string_intern(name),
        .kind = kind,
        .flags = polled->query.api->flags | (polled->python.inherited ? TRACE_CALL_INHERITED : 0),
        .correlation = outermost.row.correlation,
        .device = outermost.row.device,
        .stream = polled->query.stream,
        .object = polled->query.event,
        .python_stack = polled->python.id,
        .native_stack = polled->native,
    };
}

static void record(struct trace_call row) {
    struct queue *queue = queue_self();
    row.thread = queue ? queue->thread.thread : 0;
    thread_polls->recorded_until_ns = (int64_t)(row.start_ns + row.duration_ns);
    QUEUE_PUSH(queue, TRACE_CALLS, &row);
}

static struct trace_call loop_row(struct polled polled, enum trace_call_kind kind) {
    if (polled.since_ns < thread_polls->recorded_until_ns)
        polled.since_ns = thread_polls->recorded_until_ns;
    struct trace_call row = row_of(&polled, kind, polled.query.loop_name);
    row.flags |= TRACE_CALL_LOOP;
    return row;
}

static void clear_pending(void) {
    if (queue_of_thread)
        STORE(queue_of_thread->pending.start_ns, 0);
}

/* The writer shows the loop as a call in progress, for as long as the thread keeps asking. */
static void set_pending(const struct polled *polled) {
    struct queue *queue = queue_of_thread;
    if (!queue || !submits_work())
        return;
    STORE(queue->pending.expires_ns, deadline_of(polled));
    if (!LOAD(queue->pending.start_ns) && !is_in_pytorch_operator(polled->native)) {
        struct trace_call row = loop_row(*polled, polled->query.wait_kind);
        queue_set_pending(queue, &row);
    }
}

static void remove_polled(struct polled *polled) {
    *polled = thread_polls->items[--thread_polls->count];
    clear_pending();
}

/* Returns NULL unless the same line has just found the same event or stream not ready. */
static struct polled *find(const struct query *query, uint32_t python, int64_t now_ns) {
    for (size_t i = thread_polls->count; i-- > 0;) {
        struct polled *polled = &thread_polls->items[i];
        bool is_same = polled->query.event == query->event && polled->query.stream == query->stream;
        if (now_ns > deadline_of(polled) || (is_same && polled->python.id != python))
            remove_polled(polled);
        else if (is_same)
            return polled;
    }
    return NULL;
}

/* A native stack costs more than a Python one, so with Python it is taken only once there is a loop. A compiler may
 * give a loop's first query an address of its own, so the second query's stack is used. */
static void on_not_ready(struct polled *polled, int64_t now_ns) {
    polled->last_ns = now_ns;
    if (++polled->not_ready_count == 2 || (polled->not_ready_count == 1 && !polled->python.id))
        polled->native = native_stack_of(polled);
    if (polled->not_ready_count >= 2)
        set_pending(polled);
}

static void on_ready(struct polled *polled, unsigned status, int64_t now_ns) {
    polled->last_ns = now_ns;
    if (polled->not_ready_count >= MIN_LOOP_QUERIES || (submits_work() && now_ns - polled->since_ns >= SLOW_NS)) {
        uint32_t before = polled->native;
        polled->native = native_stack_of(polled);
        bool is_same_place =
            polled->python.id || polled->native == before || polled->not_ready_count >= MIN_LOOP_QUERIES;
        if (is_same_place && !is_in_pytorch_operator(polled->native)) {
            struct trace_call row = loop_row(*polled, submits_work() ? polled->query.wait_kind : TRACE_CALL_QUERY);
            row.status = status;
            record(row);
        }
    }
    remove_polled(polled);
}

static void track(const struct query *query, unsigned status, int64_t start_ns) {
    int64_t now_ns = quick_clock_now();
    bool is_slow = start_ns && now_ns - start_ns >= SLOW_NS && !thread_polls->count;
    if (status != CUDA_ERROR_NOT_READY && !thread_polls->count && !is_slow)
        return;
    struct polled fresh = {*query, now_ns, now_ns, .python = python_stack()};
    if (is_slow) {
        struct polled slow = {*query, start_ns, now_ns, .python = fresh.python, .native = native_stack_of(&fresh)};
        struct trace_call row = row_of(&slow, TRACE_CALL_QUERY, query->api->name);
        row.status = status;
        record(row);
    }
    struct polled *polled = find(query, fresh.python.id, now_ns);
    if (status != CUDA_ERROR_NOT_READY) {
        if (polled)
            on_ready(polled, status, now_ns);
    } else if (polled || thread_polls->count < MAX_POLLED) {
        on_not_ready(polled ?: memcpy(&thread_polls->items[thread_polls->count++], &fresh, sizeof fresh), now_ns);
    }
}

void polling_track(const struct query *query, unsigned status, int64_t start_ns) {
    int saved_errno = errno;
    outermost.is_polling =
        session_is_recording() && (thread_polls || pages_for_thread(&thread_polls, sizeof *thread_polls, NULL));
    if (outermost.is_polling)
        track(query, status, start_ns);
    errno = saved_errno;
}

/* A loop that ended before its event was ready is recorded as a query, and not as a wait. */
void polling_end(void) {
    outermost.is_polling = false;
    for (; thread_polls && thread_polls->count; thread_polls->count--) {
        const struct polled *polled = &thread_polls->items[thread_polls->count - 1];
        if (polled->not_ready_count >= MIN_LOOP_QUERIES && polled->last_ns > thread_polls->recorded_until_ns &&
            quick_clock_now() <= deadline_of(polled) && !is_in_pytorch_operator(polled->native)) {
            struct trace_call row = loop_row(*polled, TRACE_CALL_QUERY);
            row.status = CUDA_ERROR_NOT_READY;
            record(row);
        }
    }
    clear_pending();
}
