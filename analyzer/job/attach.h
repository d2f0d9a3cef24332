/* `zernel attach`: records running processes for a while, and leaves each as it was found. */
#pragma once

#include "job/target.h"
#include "run/run.h"

/* Returns when the time is up, the targets have ended, or Ctrl-C is pressed. Their files are then open. `recent` is the
 * time to report on; it is empty if the recordings hold nothing else. */
int targets_record(target_list *targets, int64_t duration_ns, struct run_options *options, struct interval *recent,
                   struct error *err);
