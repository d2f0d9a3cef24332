/* The Zernel segments that discovery has looked at, and which of them a report covers. A zeroed catalog is empty. */
#pragma once

#include "import/zernel/segment.h"
#include "runs/runs.h"

/* This says how much the user asked for by naming a file or its folder. */
enum requested_scope {
    SCOPE_NONE,       /* it was only found, in the trace.d/ beside a file that was named */
    SCOPE_SEGMENT,    /* only this segment */
    SCOPE_GROUP,      /* its group of processes and their helpers; that is its whole run, unless it is a helper */
    SCOPE_LATEST_RUN, /* the latest run in its folder */
};

struct catalog_entry {
    struct run_member member;
    const char *path;
    int64_t size_bytes;
    ino_t inode;
    uint32_t folder; /* shared by the entries that were found through one folder or file */
    enum requested_scope scope;
    bool in_trace_folder; /* a trace.d/ */
    bool named;           /* by the user, so failing to read it is an error */
    bool wanted;          /* set by catalog_choose */
};

struct catalog {
    ARRAY(struct catalog_entry) entries;
    struct segment file;
    const char *outdated_link; /* set by catalog_choose: a trace.zst that a killed job could not update */
};

/* Returns the new entry, which is good until the next is added, or NULL. The path must outlive the catalog. */
struct catalog_entry *catalog_add(struct catalog *catalog, const char *path, struct error *err);

/* Sorts the entries by recording and segment, with the best copy of a segment first, finds their runs, and sets
 * `wanted`. When following a live trace, a folder means all its runs, and a running job is preferred to one that has
 * ended. */
void catalog_choose(struct catalog *catalog, bool is_following);

void catalog_free(struct catalog *catalog);
