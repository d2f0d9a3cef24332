/* Who this process is: its names, its place in a job, and the part of its environment that is safe to keep. */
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
    pid_t main_pid;               /* its own pid, or that of the program that forked or spawned it as a worker */
    _Atomic bool has_failed;      /* it is exiting with a status other than 0 */
    _Atomic bool has_opened_ipc;
    _Atomic bool is_sandboxed; /* a system call of ours could kill it */
};

extern struct process process;

/* At load time, before the program can change its folder or overwrite its arguments. */
void process_begin(void);
void process_note_arguments(int argc, char **argv);
void process_forked(void);

/* The fact `process` of the recording that began then. */
struct process_fact {
    char text[HOST_NAME_MAX + 72];
};
struct process_fact process_fact_of(int64_t recording_started_ns);

/* Fills in the rest, and records it all as facts. */
void process_describe(void);

#endif
