/* Events between their chunk and their slice. They are appended in any order; once it is known that nothing earlier
 * can still come, they are sorted, calls get their NVTX scopes, ops get their calls, and all go to the sink.
 * What an event ends up as depends on the events alone, and not on when they were released. One pass uses one timeline;
 * zeroed but for `nvtx.names`, it is empty. */
#pragma once

#include "import/zernel/allocations.h"
#include "import/zernel/join.h"
#include "import/zernel/nvtx.h"
#include "model/slice.h"

enum { MAX_BUFFERED_EVENTS = 1 << 21 };

struct alias {
    int64_t time_ns;
    uint32_t correlation, call_correlation;
};

struct device_progress {
    int64_t end_ns; /* of the ops so far */
    int64_t gaps;   /* that lie before them */
};

struct reorder_buffer {
    struct event_lists events; /* until an op is processed, its resumes_ns is the number of gaps before it */
    ARRAY(struct alias) aliases;
    ARRAY(struct nvtx_event) nvtx_events; /* processing these adds to events.ranges */
    memory_list memory_rows;              /* processing these adds to events.memory */
    struct {
        size_t calls, ops, collectives, aliases, nvtx_events, memory_rows;
    } done;      /* how many at the front of each list have been processed */
    size_t held; /* after the last release */

    struct join join;
    struct nvtx nvtx;
    uint32_t forward_thread; /* the last to launch a kernel, autograd's aside */
    struct allocations allocations;
    ARRAY(struct device_progress) devices; /* by device */
    int64_t op_count;
    bool host_only; /* no op will come, so calls need not be kept for them */
};

/* Promises that no event to come starts before `watermark_ns`; INT64_MAX releases everything. Returns false if more
 * than MAX_BUFFERED_EVENTS are left waiting. */
bool reorder_buffer_flush(struct reorder_buffer *buffer, int64_t watermark_ns, size_t slice_events,
                          const struct slice_sink *sink);

void reorder_buffer_free(struct reorder_buffer *buffer);
