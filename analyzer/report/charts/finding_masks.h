/* Gives each event of a window a mask of the findings that concern it, where bit N stands for finding N. A finding
 * concerns the events that its fix would change in replay. If there are none, it concerns the events at its site. */
#pragma once

#include "run/result.h"

enum { MAX_MASK_FINDINGS = 31 }; /* JavaScript's bit operators work on 32-bit signed integers. */

struct finding_masks {
    const struct window *window;
    uint32_t *ops, *calls, *gaps; /* A gap is the host's time before the call with that index. */
    const struct finding *findings;
    uint32_t with_site; /* the findings that have a site */
    uint32_t by_site;   /* those of them that calls, ops and gaps are matched with by it */
};

struct finding_masks finding_masks_of(const struct run_result *run, const struct process_summary *process,
                                      enum window_kind kind);

uint32_t findings_of_call(const struct finding_masks *masks, size_t index);
uint32_t findings_of_op(const struct finding_masks *masks, size_t index);

/* A stack sample gets the findings at its site, whether or not they are replayed. */
uint32_t findings_of_sample(const struct finding_masks *masks, const struct site *site);

/* Idle time gets the findings of the calls that the host made meanwhile. */
uint32_t findings_of_idle(const struct finding_masks *masks, const struct idle_stretch *stretch);

void finding_masks_free(struct finding_masks *masks);
