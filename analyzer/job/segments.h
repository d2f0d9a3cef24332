/* The files of the recording that a job's last reply names, wherever it runs. */
#pragma once

#include "job/target.h"
#include "run/discover.h"

/* Opens their folder, which then stays within reach even if the job ends and its mount namespace with it. */
int segments_open(struct target *target, struct error *err);

/* Adds those that there are now in the held folder. The paths last as long as the job. */
int segments_list(struct target *target, path_list *paths, struct error *err);

/* What a person should give `zernel analyze` for that recording: the trace's name if it leads there, else a pattern.
 * NULL if there has been no recording. */
const char *segments_display_path(struct target *target);
