/* Sends commands to the shims of running processes: the controller's side of format/control.h. */
#pragma once

#include "job/target.h"

typedef bool target_test(const struct target *target);

/* Both read the target's last reply. */
target_test target_is_recording, target_is_dormant;

/* Sends the command to all the targets at once, so that ranks start and stop together, and waits for their replies.
 * `wanted` selects among them, unless it is NULL. Each selected target gets a reply, whose strings are terminated, or a
 * failure. A shim's refusal is not a failure: it is in the reply's `error`. */
void targets_send(target_list *targets, target_test *wanted, enum control_command command, int64_t duration_ns);

/* Has the targets write out everything that they have recorded so far. */
void targets_flush(target_list *targets, target_test *wanted);

/* Fails with the message of the first target that failed. */
int targets_check(const target_list *targets, struct error *err);

/* Also fails if a target refused the command, and so is not in the wanted state. */
int targets_check_state(const target_list *targets, target_test *is_as_wanted, struct error *err);
