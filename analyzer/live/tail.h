/* The newest part of one recording, kept open while it grows. It holds its segments by descriptor, since trace.zst
 * moves from one to the next and the shim deletes old ones. */
#pragma once

#include "import/zernel/zernel.h"
#include "run/discover.h"
#include "run/process_analysis.h"

/* Zeroed, it has no segments. It must not move once it has been folded. */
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

/* Takes on those of a process's segments that it lacks, as far back as `last_ns` needs. If they do not carry on from
 * its own, it starts afresh. */
int tail_extend(struct tail *tail, const struct found_process *process, int64_t last_ns, struct error *err);

/* Reads what has been appended, and folds the part that `options` selects by `last_ns`. After a failure, free it. */
int tail_fold(struct tail *tail, const struct run_options *options, struct error *err);

/* Leaves it zeroed. */
void tail_free(struct tail *tail);
