/* Uses standard output as a full screen that is redrawn in place, as top does. */
#pragma once

#include "render/output.h"

/* Returns whether standard output is a terminal that can be redrawn. */
bool screen_is_possible(void);

/* screen_end restores what the terminal showed before, and its settings. */
void screen_begin(void);
void screen_end(void);

/* Shows as many rows of each ranking as fit, up to `top`. */
void screen_draw(const struct report *report, size_t top);

/* Waits this long, or until a key, a signal or a change of size. Returns false if the key was q. */
bool screen_wait(int64_t ns);
