/* The controller's end of format/control.h. */
#pragma once

#include "job/target.h"

/* Asks the jobs all at once, so that ranks start and stop together, and waits for their answers. `wanted` picks among
 * them, unless it is NULL. Each that is asked gets a reply, whose texts are terminated, or else a failure. That a shim
 * refused is no failure: see the reply's `error`. */
void targets_send(target_list *targets, bool (*wanted)(const struct target *target), enum control_command command,
                  int64_t duration_ns);

/* Fails with the first failure. */
int targets_check(const target_list *targets, struct error *err);
