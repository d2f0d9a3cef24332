/* The Zernel segments that discovery has looked at, and which of them a report covers. A zeroed catalog is empty. */
#pragma once

#include "import/zernel/segment.h"
#include "runs/runs.h"

/* What the user's naming of a file, or of its folder, asks for. */
enum requested_scope {
    SCOPE_NONE,       /* it was only found, in the trace.d/ beside a file that was named */
    SCOPE_SEGMENT,    /* itself alone */
    SCOPE_GROUP,      /* its group and their helpers: for all but a helper, its run */
    SCOPE_LATEST_RUN, /* of its folder */
};

struct catalog_entry {
    struct run_member member;
    const char *path;
    int64_t size_bytes;
    ino_t inode;
    uint32_t folder; /* the same for those that one folder or file has brought */
    enum requested_scope scope;
    bool is_stored; /* it lies in a trace.d/ */
    bool named;     /* by the user, so it must be sound */
    bool wanted;    /* by catalog_choose */
};

struct catalog {
    ARRAY(struct catalog_entry) entries;
    struct segment file;
    const char *outdated_link; /* by catalog_choose: a trace.zst that a killed job could not point at itself */
};

/* Returns the new entry, which is good until the next is added, or NULL. The path must outlive the catalog. */
struct catalog_entry *catalog_add(struct catalog *catalog, const char *path, struct error *err);

/* Sorts the entries by recording and segment, with the best copy of a segment first, finds their runs, and sets which
 * are wanted. A follower wants all of a folder, and a job that still runs rather than one that has ended. */
void catalog_choose(struct catalog *catalog, bool is_following);

void catalog_free(struct catalog *catalog);
