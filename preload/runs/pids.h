/* What /proc says of the processes that this one can see. */
#ifndef ZERNEL_RUNS_PIDS_H
#define ZERNEL_RUNS_PIDS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Identifies the boot and the pid namespace, so it is the same for processes that see each other's pids. It is "" if
 * unknown. */
struct pid_space {
    char text[80];
};
struct pid_space pid_space_read(void);

struct pid_status {
    pid_t parent;
    int64_t start_ticks; /* since the boot; it outlives an exec, and tells a reused pid apart */
    bool is_zombie;
};
bool pid_status_read(pid_t pid, struct pid_status *status);

/* With `start_ticks` of 0, any process that has the pid will do. */
bool pid_is_alive(int64_t pid, int64_t start_ticks);

#endif
