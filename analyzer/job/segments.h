/* Finds the files of the recording that a target's last reply names, even in a container. */
#pragma once

#include "job/target.h"
#include "run/discover.h"

/* Opens the recording's folder, so that it can still be read if the target ends and its mount namespace goes. */
int segments_open(struct target *target, struct error *err);

/* Adds the paths of the segments that are in that folder now. They last as long as the target. */
int segments_list(struct target *target, path_list *paths, struct error *err);

/* Returns what to give `zernel analyze` for the recording: the trace's name if it leads there, else a pattern. Returns
 * NULL if there has been no recording. */
const char *segments_display_path(struct target *target);
