/* Keeps the shim's files out of the job's table of descriptors. The job may close any number and reuse it at any
 * moment, even between an open and the write that follows, and it expects each open to give the lowest free one. */
#ifndef ZERNEL_RECORD_DESCRIPTORS_H
#define ZERNEL_RECORD_DESCRIPTORS_H

#include <stdbool.h>

/* Call this before descriptors_unshare, and on the job's own thread, which may hold the loader's lock. */
void descriptors_prepare(void);

/* Gives the calling thread an empty descriptor table of its own, and returns false if the system does not allow that.
 * The thread can then print no warning. */
bool descriptors_make_private(void);

/* Does the same for a thread that needs with_job_descriptors. Only one thread may call it. */
void descriptors_unshare(void);

/* Calls `run` on a thread that has the job's table, and waits for it. Threads that it starts have that table too. */
void with_job_descriptors(void (*run)(void *argument), void *argument);

/* Remembers the file that descriptor 2 now refers to as the job's stderr. */
void descriptors_note_stderr(void);

/* Whether descriptor 2 is still that file. If not, it may be a data file of the job's that happened to get the
 * number. */
bool descriptors_is_stderr_unchanged(void);

#endif
