/* The thread that empties the queues: into the trace while there is a recording, and else into nothing. It appends
 * twice a second, or as fast as rows come. If it cannot write, it says so and the shim falls dormant. Nothing here
 * takes a lock. */
#ifndef ZERNEL_RECORD_WRITER_H
#define ZERNEL_RECORD_WRITER_H

#include "common.h"

/* `tick` runs on the writer's thread, at once and then ten times a second. Returns 0 or an errno value. */
int writer_start(void (*tick)(void));

/* The process has done real work, so the trace's name should lead here. */
void writer_note_gpu_work(void);

/* Writes all that is queued, and carries on. */
void writer_save(int64_t timeout_ns);

/* Writes all that is queued, marks the trace as ended, and writes no more, so that dying cannot tear it.
 * Does not wait for a writer that is still stuck from the last time. */
void writer_finish(int64_t timeout_ns);

/* The process did not end after all. */
void writer_resume(void);

/* For `tick` only: brings the trace up to date, and with `is_final` ends the recording. */
void writer_flush(bool is_final);

#endif
