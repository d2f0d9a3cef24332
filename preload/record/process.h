/* Describes this process: its names, its rank in a job, and the environment variables that are safe to record. */
#ifndef ZERNEL_RECORD_PROCESS_H
#define ZERNEL_RECORD_PROCESS_H

#include "folder.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t pid;
    int64_t started_ns; /* since the epoch */
    char directory[PATH_MAX];
    struct folder_id directory_id, root_id;
    char script[PATH_MAX];
    char host[HOST_NAME_MAX + 1];
    char key[HOST_NAME_MAX + 48]; /* the same across an exec, and for no other process */
    long rank, world_size;        /* from its launcher, or -1 */
    pid_t main_pid;               /* its own pid or, in a worker, that of the program that forked or spawned it */
    _Atomic bool has_failed;      /* it is exiting with a status other than 0 */
    _Atomic bool has_opened_ipc;
    _Atomic bool is_sandboxed; /* a system call by the shim could kill it */
};

extern struct process process;

/* Call these at load time, before the program can change its folder or overwrite its arguments. */
void process_begin(void);
void process_note_arguments(int argc, char **argv);
void process_forked(void);

/* The value of the fact `process`, for the recording that began at the given time. */
struct process_fact {
    char text[HOST_NAME_MAX + 72];
};
struct process_fact process_fact_of(int64_t recording_started_ns);

/* Fills in the remaining fields of `process`, and records them all as facts. */
void process_describe(void);

#endif
