/* Follows a run as it is written: its new chunks, segments, ranks and recordings, and the run after it. A refresh
 * costs as much as the time that it shows, however long the trace has grown. */
#pragma once

#include "live/tail.h"

enum process_state {
    PROCESS_RECORDING,
    PROCESS_ENDED,  /* the process or its recording has ended */
    PROCESS_SILENT, /* it has neither ended nor written for longer than a live shim would */
};

struct followed_process {
    const struct process_summary *summary;
    enum process_state state;
    int64_t silent_ns; /* since it last wrote */
    int64_t quiet_ns;  /* since its last event; UNKNOWN if there is none */
    bool is_current;   /* it is recording, and its last event is within the time shown */
};

/* The state of the run at one refresh. */
struct live_status {
    const char *path;
    int64_t last_ns;
    struct summary summary;
    struct time_tree tree;
    ARRAY(struct followed_process) processes; /* in the summary's order */
};

typedef ARRAY(struct tail *) tail_list;

/* Set the first two fields, and zero the rest. */
struct follower {
    const char *path;           /* trace.zst, or a folder */
    struct run_options options; /* selection.last_ns is the time shown */

    tail_list tails;
    int64_t searched_ns, changed_ns;
};

/* Fills in a zeroed status, with at least one process, or fails. The caller frees it either way, and may try again. */
int follower_refresh(struct follower *follower, struct live_status *status, struct error *err);
void follower_free(struct follower *follower);

static inline const struct followed_process *live_status_process(const struct live_status *status,
                                                                 const struct process_summary *process) {
    return &status->processes.items[process->index];
}

void live_status_free(struct live_status *status);
