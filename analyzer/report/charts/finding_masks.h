/* Which findings each event of a window has a part in, as a bit for each, by its place in the summary's list.
 * A finding blames what its fix would change or, where replay has nothing to change, whatever happened at its site. */
#pragma once

#include "run/result.h"

enum { MAX_MASK_FINDINGS = 31 }; /* a page's scripts have 32-bit signed masks */

struct finding_masks {
    const struct window *window;
    uint32_t *ops, *calls, *gaps; /* by index; the last is for the host's time before each call */
    const struct finding *findings;
    uint32_t by_site; /* the findings that go by that */
};

struct finding_masks finding_masks_of(const struct run_result *run, const struct process_summary *process,
                                      enum window_kind kind);

uint32_t findings_of_call(const struct finding_masks *masks, size_t index);
uint32_t findings_of_op(const struct finding_masks *masks, size_t index);

/* Idle time is blamed along with what the host was doing meanwhile. */
uint32_t findings_of_idle(const struct finding_masks *masks, const struct idle_stretch *stretch);

void finding_masks_free(struct finding_masks *masks);
