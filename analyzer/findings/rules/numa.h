/* How to bind a process to a NUMA node. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* From PYTORCH_WITH_NUMA_BINDING on, torchrun can bind each rank to its own GPU's node. */
#define TORCHRUN_BINDING "torchrun --numa-binding=node ..."

/* Returns a shell command. It only prefers the node's memory, so a job that outgrows the node is not killed. */
const char *numa_binding(int64_t node, struct arena *arena);
