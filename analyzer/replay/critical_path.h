/* The chain of host work, ops and delays that sets the length of a replayed step. */
#pragma once

#include "replay/schedule.h"

enum path_kind { PATH_KERNEL, PATH_COPY, PATH_HOST, PATH_DELAY, PATH_KIND_COUNT };

/* Some of the time of a mean step's critical path. */
struct path_part {
    enum path_kind kind;
    const char *name, *short_name; /* NULL if there is a site; for host time with none, the call that it leads to */
    const struct site *site;       /* of host time: the line that was sampled, or else the call that it leads to */
    double ns;
};

typedef ARRAY(struct path_part) critical_path;

/* Adds the parts of the mean counted step, longest first, to an empty path. Their names belong to the summary. */
void critical_path_find(critical_path *path, const struct schedule *replayed);
