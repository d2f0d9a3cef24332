/* A target is a running process that a command lists or controls. It is held by descriptors in /proc, so a reused pid
 * cannot be mistaken for it, and its files can be reached from another mount namespace. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "format/control.h"
#include "symbols/native/symbol_files.h"

#define HOW_TO_PRELOAD "LD_PRELOAD=libzernel_trace.so ZERNEL_START=dormant COMMAND"

struct target {
    pid_t pid;
    pid_t inner_pid; /* its pid in its own namespace */
    ino_t pid_namespace;
    uid_t user;
    const char *command;
    pid_t writer; /* the shim's thread, which starts with CUDA; 0 if there is none */
    bool has_shim;
    int folder, root; /* descriptors of /proc/PID, and of the process's own "/" */
    struct arena arena;

    /* The outcome of the last command: see control.h. */
    bool has_failed;
    struct error failure;
    struct control_message reply;
    int64_t lease_until_ns; /* if set, a STOP only releases this lease: see format/control.h */

    /* Its recording: see segments.h. */
    int64_t own_recording_ns; /* the start time, if this command began the recording; else 0 */
    int segments_folder;
    const char *segments_path;
};

typedef ARRAY(struct target) target_list;

/* Adds the process, unless it is in the list already. Fails if it does not exist, or this user may not control it. */
int targets_add(target_list *targets, pid_t pid, struct error *err);

/* Adds every other process that has the shim and that this user may control. */
void targets_add_preloaded(target_list *targets, bool must_use_cuda);

void targets_free(target_list *targets);

/* Fails with advice unless the process has a shim that is running. */
int target_check_shim(const struct target *target, struct error *err);

/* The first says whether the shim's thread still runs, and the second whether a signal or a debugger has stopped it. */
bool target_is_alive(const struct target *target);
bool target_is_suspended(const struct target *target);

/* Adds the target's binaries that are not at the same path here. They can be read until the target is freed. */
void target_find_binaries(const struct target *target, struct symbol_files *symbols);

/* Returns the user's name, or the id if there is none. */
const char *user_name(struct arena *arena, uid_t user);
