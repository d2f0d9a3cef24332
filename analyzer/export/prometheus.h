/* Writes the status of a running job in Prometheus's text format. docs/watch.md lists the metrics. */
#pragma once

#include "live/follow.h"

/* Replaces the file atomically, so that node_exporter never reads half of it. A status with no process gives a count of
 * 0. `top` is how many kernels to name. */
int prometheus_write(const struct live_status *status, size_t top, const char *path, struct error *err);
