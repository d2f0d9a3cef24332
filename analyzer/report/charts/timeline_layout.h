/* Lays a part of one window out as a timeline shows it: spans, on rows. */
#pragma once

#include "report/charts/charts.h"
#include "report/charts/thread_lanes.h"

/* Rows are shown in this order within a thread or a device. */
enum row_kind { ROW_STEPS, ROW_IDLE, ROW_STREAM, ROW_RANGES, ROW_CALLS, ROW_STATES };

struct row {
    /* A thread with no calls has just a row of states, and shares a group with the others of its kind. */
    enum { ROW_OF_DEVICE, ROW_OF_HOST, ROW_OF_THREAD, ROW_OF_OTHER_THREADS, ROW_OF_WORKER, ROW_OWNER_COUNT } owner;
    int64_t owner_id;
    enum row_kind kind;
    uint32_t number; /* of the stream or of the sampled thread, or the depth of the ranges */
};

struct layout_span {
    struct row row;
    int64_t start_ns, duration_ns; /* from the start of the layout */
    const char *name, *full_name;
    const char *style; /* a kernel's category, a cause of idle time, a thread's state, "call" and so on */
    const struct site *site;
    const char *gil_holder;
    uint32_t step;     /* its index, if the span is a step */
    uint32_t link;     /* the same for a call and its ops, or 0 */
    uint32_t findings; /* see finding_masks.h */

    /* A span may stand for several short ones. It has the name and style of the longest. */
    int64_t count, covered_ns;
};

struct timeline_layout {
    struct interval time;
    ARRAY(struct layout_span) spans; /* by row, and then by start */
    int64_t merged_below_ns;         /* spans shorter than this were merged; or 0 */
    bool lacks_rows;                 /* Some rows were left out, as there were too many. */
    struct thread_lanes lanes;
};

/* Returns how many spans a layout of this part of the window would have. */
size_t timeline_layout_size(const struct window *window, struct interval time);

/* Names belong to the report or the summary. */
struct timeline_layout timeline_layout_of(struct report *report, const struct plotted_process *plotted,
                                          enum window_kind kind, struct interval time);

/* Merges short neighbours until no more than so many spans are left, or one a row. */
void timeline_layout_coarsen(struct timeline_layout *layout, size_t most);

void timeline_layout_free(struct timeline_layout *layout);

/* Returns "MainThread (thread 7)", or "Thread 7" if it has no name. */
const char *timeline_thread_label(struct report *report, const struct timeline_layout *layout, uint32_t child,
                                  uint32_t thread);

int row_compare(const struct row *a, const struct row *b);
