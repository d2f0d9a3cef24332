/* The folder that holds the trace's name and trace.d/. It is followed when it is moved, and nothing is made in another
 * that takes its name. For the writer thread only.
 *
 * Each function that opens it returns an O_PATH descriptor for the caller to close, or -1 with errno set. */
#ifndef ZERNEL_RECORD_DESTINATION_H
#define ZERNEL_RECORD_DESTINATION_H

#include "folder.h"

struct destination {
    struct folder *folder;
    char trace[NAME_MAX + 1]; /* trace.zst */
    path_t segment;           /* trace.d/<host>...: the newest, or "" */
    atomic_bool is_temporary; /* any thread may read this */
};
extern struct destination destination;

/* Settles on ZERNEL_OUTPUT, whose missing folders it makes, or else on the folder that the job started in. */
int destination_open_configured(void);

/* Settles on $TMPDIR. */
int destination_open_temporary(void);

/* Opens the folder that is settled on. */
int destination_open(void);

/* The same once the segment has been deleted, if trace.d/ may be put back. It fails with ECANCELED if the folder is
 * still there, but whoever is emptying it may be about to remove it. */
int destination_open_after_deletion(void);

/* What destination_open_configured looks for, in the user's words. */
const char *destination_configured_path(void);

#endif
