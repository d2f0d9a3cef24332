/* A running process, as /proc shows it. It is held by descriptors, so a pid that is reused cannot be taken for it, and
 * its files can be reached from another mount namespace. */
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
    pid_t inner_pid; /* in its own namespace, whose inode follows */
    ino_t pid_namespace;
    uid_t user;
    const char *command;
    pid_t writer; /* the shim's thread, which starts with CUDA; 0 if there is none */
    bool has_shim;
    int folder, root; /* /proc/PID, and the job's own "/" */
    struct arena arena;

    /* Of the last request: see request.h. */
    bool has_failed;
    struct error failure;
    struct control_message reply;
    int64_t lease_until_ns; /* if set, a STOP only releases this lease: see format/control.h */

    /* Of its recording: see segments.h. */
    int64_t own_recording_ns; /* its start, if this command began it; else 0 */
    int segments_folder;
    const char *segments_path;
};

typedef ARRAY(struct target) target_list;

/* Adds the process, unless it is there already. Fails if there is none, or it is not this user's to control. */
int targets_add(target_list *targets, pid_t pid, struct error *err);

/* Adds every other process that has the shim and that this user may control. */
void targets_add_preloaded(target_list *targets, bool must_use_cuda);

void targets_free(target_list *targets);

/* Fails, saying what to do, unless it has a shim that is running. */
int target_check_shim(const struct target *target, struct error *err);

/* Whether the shim that was found still runs, and whether it is stopped by a signal or a debugger. */
bool target_is_alive(const struct target *target);
bool target_is_suspended(const struct target *target);

/* Adds those of its binaries that are not at the same path here. They can be read until the job is freed. */
void target_find_binaries(const struct target *target, struct symbol_files *symbols);

/* A user's name, or else number. */
const char *user_name(struct arena *arena, uid_t user);
