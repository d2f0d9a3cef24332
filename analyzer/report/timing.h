/* The sections on steps and idle time share these with the headline. */
#pragma once

#include "report/sections.h"

/* These columns and cells say which device's timeline a row is about. People see them only if there are several. */
// clang-format off
#define TIMELINE_COLUMNS \
    {"rank", NULL, .type = COLUMN_ID}, {"pid", NULL, .type = COLUMN_ID}, {"device", NULL, .type = COLUMN_ID}, \
    {NULL, "GPU", .type = COLUMN_TEXT, .sparse = true, .describes = "device"}
// clang-format on
#define TIMELINE_CELLS(timeline, brief) \
    NUMBER((timeline)->process->rank), NUMBER((timeline)->process->pid), NUMBER((timeline)->device), TEXT(brief)

/* Returns "rank 3" or "GPU 1 of rank 3", or NULL where the run has only one timeline. */
const char *timeline_brief(struct report *report, const struct summary *summary,
                           const struct device_timeline *timeline);

/* Adds the idle causes of the mean over all devices, in steps like these or else in their spans. */
struct table *report_idle_causes(struct report *report, const struct summary *summary, const struct step_group *main);

/* Returns "train", or "train warm-up" for a group of warm-up steps. */
const char *group_in_words(struct report *report, const struct step_group *group);

/* Returns "the mean train step", "the mean step of rank 3" or "the whole window". */
const char *step_in_words(struct report *report, const struct summary *summary, const struct mean_step *step);

/* Adds the table `limit`. */
void report_limit(struct report *report, const struct time_tree *tree);

/* Adds the sentence that names the limit, if the tree has a limit. */
void headline_limit(struct report *report, const struct summary *summary, const struct time_tree *tree);

/* Returns the node's label, with "at" or "before" if it is a site. */
const char *time_node_label(struct report *report, const struct time_node *node);

/* Returns the set of causes that samples divide by thread in this tree. */
uint32_t causes_with_threads(const struct time_tree *tree);

/* Returns the few words that explain a cause of idle time, or an unsampled site under one of that set; else NULL. */
const char *time_node_meaning(const struct time_node *node, uint32_t sampled_causes);

/* Adds the nodes for a page to draw, below a root that stands for the step. */
void chart_time_tree(struct report *report, const struct run_result *run);

/* Adds a table that draws the run's time tree as a waterfall. A brief one has only the largest nodes. */
struct table *draw_time_tree(struct report *report, const struct run_result *run, bool is_brief);
