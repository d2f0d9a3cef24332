/* The smallest job that uses a GPU: one memset. Tracing it shows what the shim would find in a real job. */
#pragma once

#include "job/workload.h"

/* Does the work in this process. */
int probe_run(struct error *err);

/* Returns a command that does the work. With a Python, the shim sees what it would in a script. With NULL, the command
 * is `zernel doctor --probe`. */
struct workload probe_workload(const char *python, struct arena *arena);
