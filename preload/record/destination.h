/* The folder that holds the trace's name and trace.d/. The shim finds it again if it is moved, and writes nothing into
 * another folder that takes its name. For the writer thread only.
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

/* Chooses ZERNEL_OUTPUT, whose missing folders it makes, or else the folder that the job started in. */
int destination_open_configured(void);

/* Chooses $TMPDIR. */
int destination_open_temporary(void);

/* Opens the folder that was chosen. */
int destination_open(void);

/* Opens it after the segment has been deleted, if it is safe to make trace.d/ again. It fails with ECANCELED if the
 * folder still exists, but whoever is emptying it may be about to remove it. */
int destination_open_after_deletion(void);

/* The path that destination_open_configured uses, as the user gave it. */
const char *destination_configured_path(void);

#endif
