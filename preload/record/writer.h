/* The writer thread empties the queues into the trace, or discards their rows if there is no recording. It appends
 * twice a second, or as fast as rows come. If it cannot write, it prints a warning and the shim becomes dormant. No
 * function here takes a lock. */
#ifndef ZERNEL_RECORD_WRITER_H
#define ZERNEL_RECORD_WRITER_H

#include "common.h"

/* `tick` runs on the writer's thread, at once and then ten times a second. Returns 0 or an errno value. */
int writer_start(void (*tick)(void));

/* The process has allocated or launched, so the trace's link should lead to its segment. */
void writer_note_gpu_work(void);

/* Writes all that is queued, and carries on. */
void writer_save(int64_t timeout_ns);

/* Writes all that is queued, marks the trace as ended, and writes no more, so that the exit cannot cut a chunk short.
 * It does not wait if an earlier wait for the writer has timed out. */
void writer_finish(int64_t timeout_ns);

/* Lets the writer write again, because the process did not end after all. */
void writer_resume(void);

/* For `tick` only: brings the trace up to date, and with `is_final` ends the recording. */
void writer_flush(bool is_final);

#endif
