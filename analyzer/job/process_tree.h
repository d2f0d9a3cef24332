/* A command and every process that descends from it.
 *
 * A keeper process stands between. It adopts orphans, so a worker that starts a session of its own or outlives its
 * parent is still found, and nothing else ever is. It has its own session, so Ctrl-C reaches only this program; and
 * it ends the tree if this program dies, by whatever signal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"

struct process_tree {
    pid_t supervisor;
    int status_pipe; /* the keeper writes the command's status here */
    bool has_ended;  /* the command itself, whatever it has left running */
    int status;      /* then: as from waitpid */
};

typedef ARRAY(pid_t) pid_list;

/* `settings` change the environment: "NAME=value", or "NAME" to remove one. Both lists end in NULL. `streams` become
 * the command's standard input, output and error. Call it from the main thread. */
int process_tree_start(struct process_tree *tree, const char *const *command, const char *const *settings,
                       const int streams[3], struct error *err);

/* Returns `has_ended`, as soon as that is true, a signal is caught or the time has passed. */
bool process_tree_wait(struct process_tree *tree, int64_t ns);

/* Adds the processes that there are now, parents first. */
void process_tree_list(const struct process_tree *tree, pid_list *pids);

/* Sends them all SIGTERM, and SIGKILL to those that linger. Returns when none is left. */
void process_tree_end(struct process_tree *tree);
