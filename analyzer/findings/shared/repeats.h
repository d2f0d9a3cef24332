/* Activation checkpointing runs the forward pass again during backward. It shows as runs of kernels in backward that
 * the forward pass launched too, with the same grids in the same order. */
#pragma once

#include "analysis/windows/window.h"

#define MIN_REPEATED_SHARE 0.1 /* of the forward pass; less than this is chance */

struct pass_launch {
    uint32_t op;
    bool backward, repeated;
};

typedef ARRAY(struct pass_launch) pass_launches;

/* The kernels of the forward and backward passes, in launch order. The caller frees the list. */
pass_launches repeats_find(const struct window *window);
