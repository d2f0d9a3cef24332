/* Chooses the steps that each window keeps. */
#pragma once

#include "analysis/windows/window.h"

struct step_range {
    size_t first, count;
};

/* There must be at least one step. This takes time linear in the steps. */
void windows_pick(const struct steps *steps, struct step_range ranges[WINDOW_KIND_COUNT]);
