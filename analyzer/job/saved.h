/* The runs that `zernel profile run` saves by default, each in a folder of its own: zernel-runs/<program>-<number>/. */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "runs/runs.h"

#define SAVED_RUNS_FOLDER "zernel-runs"
#define SAVED_TIMELINE "timeline.json"

struct saved_folder {
    const char *path;
    int64_t modified_ns; /* of its trace */
};
typedef ARRAY(struct saved_folder) saved_list;

/* The folders in `parent` that have a trace, the latest first. The caller frees the list. */
saved_list saved_folders_list(struct arena *arena, const char *parent);

/* Whether the user has renamed or moved the folder since this run was saved in it. */
bool saved_folder_is_renamed(const char *folder, const struct run_info *run);

/* Returns the path of the timeline that Zernel exported into the folder, or NULL. */
const char *saved_timeline(struct arena *arena, const char *folder, int64_t *size_bytes);
