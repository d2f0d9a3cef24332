/* Says how far to move each process's events so that a merged timeline lines up, though the ranks' clocks differ.
 * A zeroed alignment moves nothing. */
#pragma once

#include "run/run.h"

struct alignment {
    struct idmap positions;   /* by a hash of the pid and path: the index + 1 */
    ARRAY(int64_t) shifts_ns; /* never negative */
    int64_t largest_ns;
};

/* Events are written before the last rank has been read, so a run of several processes is analysed once beforehand. */
int alignment_find(struct alignment *alignment, const char *const *paths, size_t path_count,
                   const struct run_options *options, struct error *err);

int64_t alignment_shift_ns(const struct alignment *alignment, const struct process_summary *process);

void alignment_free(struct alignment *alignment);
