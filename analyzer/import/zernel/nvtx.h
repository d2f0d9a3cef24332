/* Pairs NVTX pushes with pops and starts with ends, and keeps track of the ranges that are open on each thread.
 *
 * Jobs make up names without end ("step 1041") and forget to close ranges, so everything here has a limit. After 4,096
 * distinct names, the numbers in new ones become "#"; beyond 128 ranges pushed on a thread, or 65,536 started ones,
 * old ones are forgotten. A range that is never closed names the calls inside it, but has no duration to report. */
#pragma once

#include "format/trace_tables.h"
#include "model/slice.h"
#include "model/trace.h"

struct nvtx_event {
    int64_t time_ns;
    uint64_t id;
    uint32_t name, domain, thread;
    enum trace_range_action action;
};

/* All passes share the names. Nothing is added once a limit is reached, so that each pass gets the same ids. */
struct nvtx_names {
    struct trace *trace;
    struct strtab texts;
    struct idmap scopes; /* by parent scope and name */
    size_t scope_count;
};

/* The open ranges of one pass. Set `names`, and zero the rest. */
struct nvtx {
    struct nvtx_names *names;
    ARRAY(struct nvtx_thread) threads;
    struct idmap thread_positions;
    size_t next_to_evict;
    ARRAY(struct nvtx_event) started; /* and not yet ended */
    struct idmap started_positions;
};

/* Returns the string id to use for a range's text. */
uint32_t nvtx_name(struct nvtx_names *names, const char *text, size_t length);
void nvtx_names_free(struct nvtx_names *names);

/* Events must come in time order. A range that the event closes is appended to `out`. */
void nvtx_apply(struct nvtx *nvtx, const struct nvtx_event *event, struct event_lists *out);

/* Returns the thread's open pushed ranges, as a stack. */
uint32_t nvtx_scope(const struct nvtx *nvtx, uint32_t thread);

void nvtx_free(struct nvtx *nvtx);
