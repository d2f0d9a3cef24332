/* Finds what the host was doing in each long gap between a window's calls, so that rules can edit that time. */
#pragma once

#include "analysis/analysis.h"

/* The events are the window's, with their names and stacks still those of the context's trace. */
void window_find_activities(struct window *window, const struct event_lists *events, struct analysis_context *context);
