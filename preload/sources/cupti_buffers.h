/* The two functions by which CUPTI borrows buffers and returns them filled. Records become rows at once, while the
 * names they point to are sure to be valid. CUPTI calls both on any thread, perhaps under a lock of its own. */
#ifndef ZERNEL_SOURCES_CUPTI_BUFFERS_H
#define ZERNEL_SOURCES_CUPTI_BUFFERS_H

#include "../record/common.h"

#include <cupti.h>

/* These make 256 MiB, or a million records. That is twice what a full queue of large graphs holds back. */
enum { CUPTI_MAX_BUFFERS_LENT = 2048 };

/* The watchdog reads these counters. */
extern struct cupti_buffer_state {
    _Atomic uint64_t buffers_lent;
    _Atomic uint64_t ops, dropped;
    _Atomic uint64_t untimed_in_a_row;
    _Atomic int64_t thread_cpu_ns; /* the CPU time of CUPTI's own threads, read as they return buffers */
    atomic_bool is_wanted;         /* while false, the callbacks take nothing; CUPTI cannot unregister them */
} cupti_buffer_state;

/* Chooses which ops become rows, since some versions of CUPTI must go on making records between recordings.
 * KEEP_LATER_OPS is for a recording that begins then, and keeps the ops that have not ended yet. KEEP_RECORDED_OPS is
 * for one that is ending, and keeps the ops of calls before the first that is noted as unrecorded. */
enum cupti_op_filter { KEEP_ALL_OPS, KEEP_LATER_OPS, KEEP_RECORDED_OPS, KEEP_NO_OPS };
void cupti_set_op_filter(enum cupti_op_filter mode);
void cupti_note_unrecorded_call(uint32_t correlation);

/* The job has unloaded some kernels. */
void cupti_note_unload(void);

void CUPTIAPI cupti_buffer_lend(uint8_t **bytes, size_t *size_bytes, size_t *max_records);
void CUPTIAPI cupti_buffer_return(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size_bytes,
                                  size_t valid_bytes);

#endif
