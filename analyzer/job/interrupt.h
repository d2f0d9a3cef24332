/* Ctrl-C, SIGTERM and a hang-up, for commands that have something to finish first. */
#pragma once

#include <stdbool.h>

/* From here on such a signal only cuts a sleep short, and is remembered. */
void interrupts_catch(void);
bool interrupted(void);

/* From here on it ends the program again. */
void interrupts_release(void);
