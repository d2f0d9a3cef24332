/* Lays a part of one window out as a timeline shows it: spans, on rows. */
#pragma once

#include "report/charts/charts.h"

/* Rows are shown in this order within a thread or a device. */
enum row_kind { ROW_STEPS, ROW_IDLE, ROW_STREAM, ROW_RANGES, ROW_CALLS };

struct row {
    enum { ROW_OF_DEVICE, ROW_OF_HOST, ROW_OF_THREAD } owner;
    int64_t owner_id;
    enum row_kind kind;
    uint32_t number; /* of the stream, or the depth of the ranges */
};

struct layout_span {
    struct row row;
    int64_t start_ns, duration_ns; /* from the start of the layout */
    const char *name, *full_name;
    const char *style; /* a kernel's category, a cause of idle time, "transfer", "call", "sync" and so on */
    const struct site *site;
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
};

/* Returns how many spans a layout of this part of the window would have. */
size_t timeline_layout_size(const struct window *window, struct interval time);

/* Names belong to the report or the summary. The caller frees the spans. */
struct timeline_layout timeline_layout_of(struct report *report, const struct plotted_process *plotted,
                                          enum window_kind kind, struct interval time);

/* Merges short neighbours until no more than so many spans are left, or one a row. */
void timeline_layout_coarsen(struct timeline_layout *layout, size_t most);

int row_compare(const struct row *a, const struct row *b);
