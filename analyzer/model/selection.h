/* The part of a run that the user asked about. Each field that is set narrows it, so a zeroed selection is the whole
 * run. docs/report.md says what each part means. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct moment {
    enum { MOMENT_NONE, MOMENT_AFTER_START, MOMENT_ON_CLOCK } kind;
    int64_t ns;
};

struct selection {
    struct moment from, to;
    int64_t last_ns;
    const char *range;                   /* a name or glob */
    const char *steps, *devices, *ranks; /* number lists: see base/number_list.h */
};

static inline bool selection_is_by_time(const struct selection *selection) {
    return selection->from.kind || selection->to.kind || selection->last_ns;
}

/* Whether it leaves out events of the processes that it keeps. */
static inline bool selection_filters_events(const struct selection *selection) {
    return selection_is_by_time(selection) || selection->range || selection->steps || selection->devices;
}
