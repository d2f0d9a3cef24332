/* Catches Ctrl-C, SIGTERM and SIGHUP, for commands that have something to finish first. */
#pragma once

#include <stdbool.h>

/* Between these two calls, such a signal only cuts a sleep short and sets a flag. The calls may be nested. */
void interrupts_catch(void);
void interrupts_release(void);

bool interrupted(void);
