/* What replay and the rules made of a run: the part of the summary that findings/advise.h fills in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

/* All three are UNKNOWN where nothing is predicted. */
struct saving {
    int64_t ns, low_ns, high_ns;
};

/* Something in the typical window that a fix would change: an op, a call, or the host's time before a call. */
struct culprit {
    enum { CULPRIT_OP, CULPRIT_CALL, CULPRIT_GAP } kind;
    uint32_t index;
};

/* Times are for a mean step if `per_step`, and otherwise for the whole. Text that does not apply is NULL. */
struct finding {
    const char *id, *title, *evidence;
    const char *advice, *code; /* the fix in words, and lines to paste */
    const char *numerics, *next;
    const struct site *site;
    struct saving saving;
    int64_t involved_ns; /* or UNKNOWN */
    int64_t out_of_ns;   /* the time that those are a part of, or UNKNOWN */
    bool per_step, urgent;
    const struct process_summary *process; /* whose figures these are: the one that loses most */
    int64_t process_count;                 /* how many have it */
    const struct culprit *culprits;        /* of that process */
    size_t culprit_count;
};

/* Times are for the median step of the typical window, or for its span; UNKNOWN where there is none. */
struct replay_summary {
    const struct process_summary *process; /* NULL if none could be replayed */
    const char *declined;                  /* why it is not trusted, as a clause; NULL if it is */
    int64_t steps;
    bool partial; /* see struct window */
    int64_t measured_ns, replayed_ns;
    const char *what_if; /* as it was asked, or NULL */
    const char *remark;  /* sentences on it, each after a space; NULL if it is declined */
    int64_t predicted_ns, predicted_low_ns, predicted_high_ns;
    int64_t latency_ns, queued_gap_ns, queue_depth; /* see struct graph */
};

enum path_kind { PATH_KERNEL, PATH_COPY, PATH_HOST, PATH_DELAY, PATH_KIND_COUNT };

/* Some of the time of a mean step's critical path. */
struct path_part {
    enum path_kind kind;
    const char *name, *short_name; /* NULL if there is a site; for host time with none, the call that it leads to */
    const struct site *site;       /* of host time, in a call or before it */
    int64_t ns;
};

typedef ARRAY(struct path_part) critical_path;

struct advice_summary {
    ARRAY(struct finding) findings; /* the urgent ones, and then by their share of the time */
    struct finding joint;           /* only the figures, of all the replayed fixes at once; no `process` if under two */
    struct replay_summary replay;
    critical_path critical_path; /* longest first; after the what-if, if there is one */
};
