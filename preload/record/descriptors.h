/* Keeps the shim's files out of the job's table of descriptors. The job may close any number and reuse it at any
 * moment, even between an open and the write that follows, and it expects each open to give the lowest free one. */
#ifndef ZERNEL_RECORD_DESCRIPTORS_H
#define ZERNEL_RECORD_DESCRIPTORS_H

#include <stdbool.h>

/* Before the next, and on the job's own thread, which may be holding up the loader. */
void descriptors_prepare(void);

/* Gives the calling thread an empty table of its own, where the system allows. For one thread of a process. */
void descriptors_unshare(void);

/* Calls `run` on a thread that has the job's table, and waits for it. Threads that it starts have that table too. */
void with_job_descriptors(void (*run)(void *argument), void *argument);

/* Descriptor 2 is what the job means by stderr, as at load time. */
void descriptors_note_stderr(void);

/* Whether descriptor 2 is still that file. Any other may be one of the job's that happened to get the number. */
bool descriptors_is_stderr_unchanged(void);

#endif
