/* What the sections on steps and idle time share with the headline. */
#pragma once

#include "report/sections.h"

/* The columns that say which timeline a row is about, and their cells. People see them only if there are several
 * timelines. */
// clang-format off
#define TIMELINE_COLUMNS \
    {"rank", NULL, .type = COLUMN_ID}, {"pid", NULL, .type = COLUMN_ID}, {"device", NULL, .type = COLUMN_ID}, \
    {NULL, "GPU", .type = COLUMN_TEXT, .sparse = true}
// clang-format on
#define TIMELINE_CELLS(timeline, brief) \
    NUMBER((timeline)->process->rank), NUMBER((timeline)->process->pid), NUMBER((timeline)->device), TEXT(brief)

/* "rank 3" or "GPU 1 of rank 3"; NULL where the run has only one timeline. */
const char *timeline_brief(struct report *report, const struct summary *summary,
                           const struct device_timeline *timeline);

/* The steps that are not warm-up, or the whole span where there are none. */
const struct time_breakdown *timeline_judged(const struct device_timeline *timeline);

/* NAN if it has no device time. */
double breakdown_busy_share(const struct time_breakdown *usage);

/* The timeline that people are shown when there is room for only one: the idlest of those with steps. NULL if none has.
 */
const struct device_timeline *timeline_in_focus(const struct summary *summary);

/* Whether it is warm-up, and later steps of its kind follow. Warm-up with none stands in for them. */
bool group_is_set_apart(const struct device_timeline *timeline, const struct step_group *group);

/* ", mostly at train.py:7 in main" if one line has half of this much idle time of a cause, else "". */
const char *idle_place_in_words(struct report *report, const struct summary *summary, enum time_category cause,
                                int64_t idle_ns, bool steady);

/* In words: "input wait". */
const char *time_category_in_words(enum time_category category);
const char *time_category_meaning(enum time_category category); /* a clause; NULL for busy time */
const char *phase_in_words(enum phase phase);

/* "train", or "warm-up" for those steps of it. */
const char *group_in_words(struct report *report, const struct step_group *group);

/* The report's first sentence, or NULL if the trace cannot tell what the limit is. */
const char *limit_in_words(struct report *report, const struct summary *summary);
