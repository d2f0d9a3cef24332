#include "polling.h"

#include "../record/facts.h"
#include "../record/names.h"
#include "../record/pages.h"
#include "../record/queue.h"
#include "../sources/driver.h"
#include "../stack/native.h"
#include "../stack/python.h"

#include <errno.h>

enum { MAX_WATCHED = 8, SURE_REFUSALS = 4 };

/* A query this long is worth a row, and so is a loop that slept between fewer than SURE_REFUSALS queries. */
static const int64_t SLOW_NS = 100 * MICROSECOND;

/* The longest pause within a loop. A thread that submits no work may be a watchdog, which looks at the same events
 * every so often and waits for none of them. */
static const int64_t MAX_PAUSE_NS = 2 * SECOND, MAX_BACKGROUND_PAUSE_NS = 5 * MILLISECOND;

/* An event or stream that was not ready. */
struct watched {
    struct query query;
    int64_t since_ns, last_ns; /* the ends of the first and the last query */
    uint64_t refusals;
    struct python_stack python;
    uint32_t native;
};

static THREAD_LOCAL struct {
    struct watched items[MAX_WATCHED];
    size_t count;
    int64_t recorded_until_ns; /* so that the loops over several events do not overlap */
} * watching;

static bool submits_work(void) {
    const uint32_t WORK = 1u << TRACE_CALL_LAUNCH | 1u << TRACE_CALL_GRAPH_LAUNCH | 1u << TRACE_CALL_COPY;
    return outermost.kinds_made & WORK;
}

static int64_t deadline_of(const struct watched *watched) {
    return watched->last_ns + (submits_work() ? MAX_PAUSE_NS : MAX_BACKGROUND_PAUSE_NS);
}

static const char *module_path(uint32_t id) {
    for (const struct kept_row *row = facts_next(NULL); row; row = facts_next(row)) {
        const struct trace_module *module = (const struct trace_module *)row->cells;
        if (row->table == TRACE_MODULES && module->id == id)
            return string_text(module->path);
    }
    return "";
}

/* PyTorch's allocators ask about their oldest event at every allocation, and carry on whatever the answer. Python's
 * own queries and waits do not pass through an operator. */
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

static uint32_t native_stack_of(const struct watched *watched) {
    return native_stack((uint64_t)watched->python.id << 32 | TRACE_CALL_QUERY);
}

static struct trace_call row_of(const struct watched *watched, enum trace_call_kind kind, const char *name) {
    return (struct trace_call){
        .start_ns = watched->since_ns,
        .duration_ns = watched->last_ns - watched->since_ns,
        .api = string_intern(name),
        .kind = kind,
        .flags = watched->query.api->flags | (watched->python.inherited ? TRACE_CALL_INHERITED : 0),
        .correlation = outermost.row.correlation,
        .device = outermost.row.device,
        .stream = watched->query.stream,
        .object = watched->query.event,
        .python_stack = watched->python.id,
        .native_stack = watched->native,
    };
}

static void record(struct trace_call row) {
    struct queue *queue = queue_self();
    row.thread = queue ? queue->thread.thread : 0;
    watching->recorded_until_ns = (int64_t)(row.start_ns + row.duration_ns);
    QUEUE_PUSH(queue, TRACE_CALLS, &row);
}

static struct trace_call loop_row(struct watched watched, enum trace_call_kind kind) {
    if (watched.since_ns < watching->recorded_until_ns)
        watched.since_ns = watching->recorded_until_ns;
    struct trace_call row = row_of(&watched, kind, watched.query.loop_name);
    row.flags |= TRACE_CALL_LOOP;
    return row;
}

static void withdraw(void) {
    if (queue_of_thread)
        STORE(queue_of_thread->pending.start_ns, 0);
}

/* The writer shows the loop as a call in progress, for as long as the thread keeps asking. */
static void announce(const struct watched *watched) {
    struct queue *queue = queue_of_thread;
    if (!queue || !submits_work())
        return;
    STORE(queue->pending.expires_ns, deadline_of(watched));
    if (!LOAD(queue->pending.start_ns) && !is_in_pytorch_operator(watched->native)) {
        struct trace_call row = loop_row(*watched, watched->query.wait_kind);
        queue_announce(queue, &row);
    }
}

static void forget(struct watched *watched) {
    *watched = watching->items[--watching->count];
    withdraw();
}

/* NULL unless the same line was refused the same thing a moment ago. */
static struct watched *find(const struct query *query, uint32_t python, int64_t now_ns) {
    for (size_t i = watching->count; i-- > 0;) {
        struct watched *watched = &watching->items[i];
        bool is_same = watched->query.event == query->event && watched->query.stream == query->stream;
        if (now_ns > deadline_of(watched) || (is_same && watched->python.id != python))
            forget(watched);
        else if (is_same)
            return watched;
    }
    return NULL;
}

/* A native stack costs more than a Python one, so with Python it is taken only once there is a loop. A compiler may
 * give a loop's first query an address of its own, so the second one's counts. */
static void refused(struct watched *watched, int64_t now_ns) {
    watched->last_ns = now_ns;
    if (++watched->refusals == 2 || (watched->refusals == 1 && !watched->python.id))
        watched->native = native_stack_of(watched);
    if (watched->refusals >= 2)
        announce(watched);
}

static void granted(struct watched *watched, unsigned status, int64_t now_ns) {
    watched->last_ns = now_ns;
    if (watched->refusals >= SURE_REFUSALS || (submits_work() && now_ns - watched->since_ns >= SLOW_NS)) {
        uint32_t before = watched->native;
        watched->native = native_stack_of(watched);
        bool is_same_place = watched->python.id || watched->native == before || watched->refusals >= SURE_REFUSALS;
        if (is_same_place && !is_in_pytorch_operator(watched->native)) {
            struct trace_call row = loop_row(*watched, submits_work() ? watched->query.wait_kind : TRACE_CALL_QUERY);
            row.status = status;
            record(row);
        }
    }
    forget(watched);
}

static void follow(const struct query *query, unsigned status, int64_t start_ns) {
    int64_t now_ns = quick_clock_now();
    bool is_slow = start_ns && now_ns - start_ns >= SLOW_NS && !watching->count;
    if (status != CUDA_ERROR_NOT_READY && !watching->count && !is_slow)
        return;
    struct watched fresh = {*query, now_ns, now_ns, .python = python_stack()};
    if (is_slow) {
        struct watched slow = {*query, start_ns, now_ns, .python = fresh.python, .native = native_stack_of(&fresh)};
        struct trace_call row = row_of(&slow, TRACE_CALL_QUERY, query->api->name);
        row.status = status;
        record(row);
    }
    struct watched *watched = find(query, fresh.python.id, now_ns);
    if (status != CUDA_ERROR_NOT_READY) {
        if (watched)
            granted(watched, status, now_ns);
    } else if (watched || watching->count < MAX_WATCHED) {
        refused(watched ?: memcpy(&watching->items[watching->count++], &fresh, sizeof fresh), now_ns);
    }
}

void polling_follow(const struct query *query, unsigned status, int64_t start_ns) {
    int saved_errno = errno;
    outermost.is_polling = session_is_recording() && (watching || pages_for_thread(&watching, sizeof *watching, NULL));
    if (outermost.is_polling)
        follow(query, status, start_ns);
    errno = saved_errno;
}

/* A loop that gave up took its time, but waited for nothing in the end. */
void polling_end(void) {
    outermost.is_polling = false;
    for (; watching && watching->count; watching->count--) {
        const struct watched *watched = &watching->items[watching->count - 1];
        if (watched->refusals >= SURE_REFUSALS && watched->last_ns > watching->recorded_until_ns &&
            quick_clock_now() <= deadline_of(watched) && !is_in_pytorch_operator(watched->native)) {
            struct trace_call row = loop_row(*watched, TRACE_CALL_QUERY);
            row.status = CUDA_ERROR_NOT_READY;
            record(row);
        }
    }
    withdraw();
}
