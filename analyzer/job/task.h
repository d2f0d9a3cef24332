/* This process's index among the tasks that mpirun or srun started, from the launcher's variables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct task_index {
    size_t index, count;
};

/* Counts all the tasks, or only this node's. If there is no launcher, or it does not say, the result is 0 of 1. */
struct task_index task_index_find(bool on_node);
