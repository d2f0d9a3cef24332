/* The work of the `zernel profile` commands. Each fills in a zeroed report, which borrows from the job. */
#pragma once

#include "job/job.h"
#include "render/output.h"
#include "report/profile/decoding.h"

#define SAVED_RUNS_FOLDER "zernel-runs"
#define SAVED_TIMELINE "timeline.json"

/* Reports on some steady steps, and saves the trace and a timeline. */
int profile_run(struct job *job, struct report *report, struct error *err);

/* Reports on the top kernels, and writes the report. Then it runs Nsight Compute, if that is wanted. `decoding` is
 * NULL unless the user has named a model. */
int profile_deep(struct job *job, const struct decoding *decoding, bool wants_ncu, const struct output *output,
                 struct report *report, struct error *err);

/* Both report on at most so many seconds. The first reads this machine's GPUs, and may print each second as it ends. */
int profile_timeline_live(size_t limit, bool prints, struct report *report, struct error *err);
int profile_timeline(const char *const *paths, size_t count, size_t limit, struct run_result *run,
                     struct report *report, struct error *err);
