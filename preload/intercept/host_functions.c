#include "host_functions.h"

#include "../record/intern.h"
#include "../record/queue.h"
#include "../sources/driver.h"
#include "../stack/native.h"
#include "../stack/python.h"
#include "call.h"

#include <errno.h>
#include <stdlib.h>

struct host_function {
    void *function, *data;
    struct trace_call row; /* of its run, with the stacks of the call that queued it */
};

static void describe(struct trace_call *row, CUstream stream) {
    uint32_t python = call_in_progress() ? outermost.row.python_stack : python_stack().id;
    *row = (struct trace_call){
        .api = string_intern(TRACE_HOST_RUN_NAME),
        .kind = TRACE_CALL_HOST_RUN,
        .device = driver_current_device(),
        .stream = (uintptr_t)stream,
        .python_stack = python,
        .native_stack = call_in_progress() ? outermost.row.native_stack
                                           : native_stack((uint64_t)python << 32 | TRACE_CALL_HOST_RUN),
    };
}

/* The driver is always asked whether the stream is capturing. A capture that the hooks had missed would otherwise keep
 * a pointer to the wrapper after it is freed. */
void *host_function_wrap(void *function, void *data, CUstream stream) {
    if (!function || !session_is_recording())
        return NULL;
    int saved_errno = errno;
    struct host_function *wrapped = driver_is_capturing(stream) ? NULL : malloc(sizeof *wrapped);
    if (wrapped) {
        *wrapped = (struct host_function){.function = function, .data = data};
        describe(&wrapped->row, stream);
        wrapped->row.object = (uintptr_t)wrapped;
    }
    errno = saved_errno;
    return wrapped;
}

/* The functions from here on run on the driver's thread, where no CUDA call is allowed. */
static void begin(struct host_function *wrapped) {
    int saved_errno = errno;
    struct queue *queue = queue_self();
    wrapped->row.thread = queue ? queue->thread.thread : 0;
    wrapped->row.start_ns = quick_clock_now();
    if (queue)
        queue_set_pending(queue, &wrapped->row);
    errno = saved_errno;
}

static void end(struct host_function *wrapped) {
    int saved_errno = errno;
    wrapped->row.duration_ns = quick_clock_now() - wrapped->row.start_ns;
    if (queue_of_thread)
        STORE(queue_of_thread->pending.start_ns, 0);
    QUEUE_PUSH(queue_of_thread, TRACE_CALLS, &wrapped->row);
    free(wrapped);
    errno = saved_errno;
}

void timed_host_function(void *data) {
    struct host_function *wrapped = data;
    begin(wrapped);
    ((CUhostFn)wrapped->function)(wrapped->data);
    end(wrapped);
}

void timed_stream_callback(CUstream stream, CUresult status, void *data) {
    struct host_function *wrapped = data;
    begin(wrapped);
    ((CUstreamCallback)wrapped->function)(stream, status, wrapped->data);
    end(wrapped);
}
