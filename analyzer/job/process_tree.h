/* A command and every process that descends from it.
 *
 * A supervisor process is the command's parent. It adopts orphans, so it finds a worker that starts its own session or
 * outlives its parent, and never an unrelated process. It has its own session, so Ctrl-C reaches only this program. It
 * ends the tree if this program dies. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"

struct process_tree {
    pid_t supervisor;
    int status_pipe; /* the supervisor writes the command's exit status here */
    bool has_ended;  /* the command has, though its descendants may still run */
    int status;      /* as from waitpid, once it has ended */
};

typedef ARRAY(pid_t) pid_list;

/* `settings` change the environment: "NAME=value", or "NAME" to remove one. Both lists end in NULL. `streams` become
 * the command's standard input, output and error. Call it from the main thread. */
int process_tree_start(struct process_tree *tree, const char *const *command, const char *const *settings,
                       const int streams[3], struct error *err);

/* Waits until the command ends, a signal is caught or the time has passed. Returns `has_ended`. */
bool process_tree_wait(struct process_tree *tree, int64_t ns);

/* Adds the processes that there are now, parents first. */
void process_tree_list(const struct process_tree *tree, pid_list *pids);

/* Sends SIGTERM to every process, and SIGKILL to those that do not exit. Returns when none is left. */
void process_tree_end(struct process_tree *tree);
