/* Queries of events and streams. Jobs spin on them, so most leave no row. Of the queries that a thread makes with no
 * other call between them, these do:
 *
 *   - the first, as any call does, and a later one that is slow;
 *   - a loop: one place in the program asks about one event or stream until it is ready. That is one wait. */
#ifndef ZERNEL_INTERCEPT_POLLING_H
#define ZERNEL_INTERCEPT_POLLING_H

#include "hook.h"

struct query {
    const struct api *api;
    const char *loop_name;
    enum trace_call_kind wait_kind;
    uint64_t event, stream; /* one of the two is set */
};

/* Call it after a query that began at `start_ns`. That is 0 if the query has a row of its own. It keeps errno. */
void polling_track(const struct query *query, unsigned status, int64_t start_ns);

/* Call it when the thread makes a call other than a query. */
void polling_end(void);

/* As HOOK_BODY, for a function with one parameter, `handle`. `what` is EVENT or STREAM. */
#define QUERY_BODY(result_type, body, name, flags, what, params)                                                    \
    HOOK_BODY(result_type, body##_first, name, QUERY, flags, params, (handle), DESCRIBE_##what(call, handle))       \
    static ALWAYS_INLINE bool body##_is_pass_through(void) {                                                        \
        return body##_first_is_pass_through() || outermost.api;                                                     \
    }                                                                                                               \
    static result_type body(result_type(*real) params, enum trace_stream stream_0 AND params) {                     \
        static _Atomic uint32_t name_id;                                                                            \
        static const struct api api = {name, TRACE_CALL_QUERY, flags, &name_id};                                    \
        int64_t start_ns = outermost.is_polling ? quick_clock_now() : 0;                                            \
        outermost.api = start_ns ? &api : NULL; /* so that the driver's hook beneath the runtime's passes it on */  \
        result_type result = start_ns ? real(handle) : body##_first(real, stream_0, handle);                        \
        outermost.api = NULL;                                                                                       \
        polling_track(&(struct query){&api, name " loop", TRACE_CALL_##what##_SYNC, NAME_##what(handle, stream_0)}, \
                      result, start_ns);                                                                            \
        return result;                                                                                              \
    }
#define DESCRIBE_EVENT describe_object
#define DESCRIBE_STREAM describe_stream
#define NAME_EVENT(handle, stream_0) (uintptr_t)(handle), 0
#define NAME_STREAM(handle, stream_0) 0, (uintptr_t)(handle) ?: (stream_0)

#endif
