/* Holds decoded events, which arrive in any order, until no earlier event can still come. Then it sorts them, gives
 * calls their NVTX scopes and ops their calls, and passes them to the sink. The result does not depend on when the
 * buffer is flushed. Each pass has its own buffer: set `nvtx.names`, and zero the rest. */
#pragma once

#include "import/zernel/allocations.h"
#include "import/zernel/join.h"
#include "import/zernel/nvtx.h"
#include "model/slice.h"

enum { MAX_BUFFERED_EVENTS = 1 << 21 };

/* A call that made several driver calls has a further correlation id for each, by which its ops name it. */
struct correlation_alias {
    int64_t time_ns;
    uint32_t correlation, call_correlation;
};

struct device_progress {
    int64_t end_ns; /* the latest end of the device's ops so far */
    int64_t gaps;   /* the gaps in the recording before those ops */
};

struct reorder_buffer {
    struct event_lists events; /* until an op is processed, its unobserved_until_ns is the number of gaps before it */
    ARRAY(struct correlation_alias) aliases;
    ARRAY(struct nvtx_event) nvtx_events; /* processing these adds to events.ranges */
    memory_list memory_rows;              /* processing these adds to events.memory */
    struct {
        size_t calls, ops, collectives, aliases, nvtx_events, memory_rows;
    } done;      /* how many at the front of each list have been processed */
    size_t held; /* the number of events left by the last flush */

    struct join join;
    struct nvtx nvtx;
    uint32_t forward_thread; /* the last thread, other than autograd's, to launch a kernel */
    struct allocations allocations;
    ARRAY(struct device_progress) devices; /* by device */
    int64_t op_count;
    bool host_only; /* no op will come, so calls need not be kept for them */
};

/* The caller promises that no later event is before `watermark_ns`, and INT64_MAX flushes everything. Returns false if
 * more than MAX_BUFFERED_EVENTS are left waiting. */
bool reorder_buffer_flush(struct reorder_buffer *buffer, int64_t watermark_ns, size_t slice_events,
                          const struct slice_sink *sink);

void reorder_buffer_free(struct reorder_buffer *buffer);
