/* The steady steps, of the whole run, that took far longer than others of their kind. */
#pragma once

#include "findings/rule.h"

struct pause {
    const struct step_summary *step;
    int64_t excess_ns, idle_excess_ns; /* over the median; with no device times, both are the same */
    bool loads_code;                   /* it compiled or loaded code */
    bool tries_kernels;                /* it allocated, and launched far more than usual */
};

typedef ARRAY(struct pause) pause_list;

/* Returns those of the context's kind of step, in order. The caller frees the list. */
pause_list pauses_find(const struct rule_context *context);

enum { MIN_PAUSES = 3 }; /* that show a period */

struct periodic_pauses {
    pause_list list;
    int64_t period;                  /* in steps; 0 if there is none, and then the rest is 0 too */
    int64_t lost_ns, idle_ns;        /* their excess over the median, in all */
    const struct slow_step *slowest; /* or NULL, if none is among the slowest steps */
};

/* Finds the pauses that come at regular intervals, other than for compiling or collecting garbage. The caller frees the
 * list. */
struct periodic_pauses pauses_find_periodic(const struct rule_context *context);

/* What set this step apart, if it is among the few slowest; else NULL. */
const struct slow_step *pause_detail(const struct rule_context *context, const struct pause *pause);

/* The call of this window that the host took longest to get to in this step, or NO_INDEX. */
uint32_t pause_last_call(const struct window *window, const struct step_summary *step);
