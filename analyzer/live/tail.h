/* The newest part of one recording, kept open while it grows. It holds its segments by descriptor, since trace.zst
 * moves from one to the next and the shim deletes old ones. */
#pragma once

#include "import/zernel/zernel.h"
#include "run/discover.h"
#include "run/process_analysis.h"

/* A zeroed tail has no segments. It must not move once it has been analysed. */
struct tail {
    struct identity identity; /* of its newest segment */
    struct live_progress progress;
    bool has_subgroups; /* see struct input */

    ARRAY(const char *) names;
    ARRAY(struct file_region) regions;
    ARRAY(int) descriptors;
    size_t first_open;
    struct arena arena;
    struct run_options options;
    struct process_analysis analysis;
};

/* Opens the process's new segments, as far back as `last_ns` needs. If they do not directly follow the tail's own,
 * the tail drops those and starts again. */
int tail_extend(struct tail *tail, const struct found_process *process, int64_t last_ns, struct error *err);

/* Reads what has been appended, and analyses the part that `options` selects by `last_ns`. After a failure, free it. */
int tail_analyze(struct tail *tail, const struct run_options *options, struct error *err);

/* Leaves the tail zeroed. */
void tail_free(struct tail *tail);
