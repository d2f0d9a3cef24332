/* Which one this process is of the tasks that a cluster's launcher started, as its variables say. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct task_index {
    size_t index, count;
};

/* Among all tasks, or among those of this node. Where the launcher does not say, or there is none, it is 0 of 1. */
struct task_index task_index_find(bool on_node);
