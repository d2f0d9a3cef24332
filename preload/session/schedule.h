/* Decides when the shim records: from the start, after a delay, for a time, or as `zernel` asks. Once started, all of
 * this runs on the writer thread. */
#ifndef ZERNEL_SESSION_SCHEDULE_H
#define ZERNEL_SESSION_SCHEDULE_H

#include <stdint.h>

/* Starts the shim's threads and, unless the settings say otherwise, a recording. Returns 0 or an errno value. */
int schedule_start(void);

/* Returns when the shim last stopped being dormant, or 0. Any thread may call it. */
int64_t schedule_resumed_ns(void);

#endif
