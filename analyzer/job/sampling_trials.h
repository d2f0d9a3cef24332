/* Finds out which parts of sampling this machine allows, by making the calls that preload/sampler/target.c makes. Each
 * trial runs in a child process of its own, since a seccomp filter may kill the caller. */
#pragma once

#include "base/arena.h"

/* Both are NULL if nothing is in the way. */
struct obstacle {
    const char *reason, *fix;
};

struct sampling_obstacles {
    struct obstacle stacks, states, cpu_waits, children;
};

struct sampling_obstacles sampling_try(struct arena *arena);
