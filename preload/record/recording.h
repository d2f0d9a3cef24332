/* One stretch of tracing, from the job's first use of CUDA or from a request, as a series of segments.
 * For the writer thread only. A failure to write is said on stderr, and ends the recording. */
#ifndef ZERNEL_RECORD_RECORDING_H
#define ZERNEL_RECORD_RECORDING_H

#include "queue.h"

/* A recording that begins later than its process is a run by itself, and restates what is allocated. */
bool recording_begin(bool is_from_the_start);

/* Leaves out the calls that begin at other times. A dormant shim follows some calls and not others, and those alone
 * would look like a job that had stopped launching. */
void recording_set_call_window(int64_t from_ns, int64_t until_ns);

/* Ignored when there is no recording. */
void recording_add(struct queue *queue, enum trace_table table, const void *row);
void recording_add_memory(const struct trace_memory *row);
void recording_append(bool is_final);

/* Call it before taking rows, in case the process has changed its user. */
void recording_check_user_change(void);

void recording_end(void);

/* The process has begun to work, so this recording and all later ones take the trace's name, and again as they end. */
void recording_note_gpu_work(void);

bool recording_is_on(void);

/* Of the current or last recording, since the epoch; 0 if there has been none. */
int64_t recording_started_ns(void);

/* Starts afresh, without trusting what a parent process left. */
void recording_reset(void);

#endif
