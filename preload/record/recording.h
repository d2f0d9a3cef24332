/* A recording is one period of tracing, written as a series of segments. It begins at the job's first use of CUDA, or
 * on request. For the writer thread only. A failure to write is printed on stderr, and ends the recording. */
#ifndef ZERNEL_RECORD_RECORDING_H
#define ZERNEL_RECORD_RECORDING_H

#include "queue.h"

/* A recording that begins later than its process is a run by itself, and lists the allocations that are already
 * live. */
bool recording_begin(bool is_from_the_start);

/* Leaves out the calls that begin outside these times. A dormant shim tracks only some kinds of call, and those alone
 * would look like a job that had stopped launching. */
void recording_set_call_window(int64_t from_ns, int64_t until_ns);

/* These drop the row if there is no recording. */
void recording_add(struct queue *queue, enum trace_table table, const void *row);
void recording_add_memory(const struct trace_memory *row);
void recording_append(bool is_final);

/* Call it before adding rows, in case the process has changed its user. */
void recording_check_user_change(void);

void recording_end(void);

/* The process has allocated or launched. From now on its recordings update the trace's link as they begin and end. */
void recording_note_gpu_work(void);

bool recording_is_on(void);

/* When the current or last recording began, since the epoch. It is 0 if there has been none. */
int64_t recording_started_ns(void);

/* Clears all state without freeing it, since a fork may have caught the parent's writer changing it. */
void recording_reset(void);

#endif
