/* One look at a growing trace, in Prometheus's text format. docs/watch.md lists the metrics. */
#pragma once

#include "live/follow.h"

/* Replaces the file in one step, so that node_exporter never reads half of it. With no process in the glance it says
 * just that. `top` is how many kernels to name. */
int prometheus_write(const struct live_status *status, size_t top, const char *path, struct error *err);
