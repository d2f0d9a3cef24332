/* The two functions by which CUPTI borrows buffers and returns them filled. Records become rows at once, while the
 * names they point to are sure to be valid. CUPTI calls both on any thread, perhaps under a lock of its own. */
#ifndef ZERNEL_SOURCES_CUPTI_BUFFERS_H
#define ZERNEL_SOURCES_CUPTI_BUFFERS_H

#include "../record/common.h"

#include <cupti.h>

/* 256 MiB: a million records, twice what a full queue of large graphs holds back. */
enum { CUPTI_MAX_BUFFERS_LENT = 2048 };

/* For the watchdog. */
extern struct cupti_buffer_state {
    _Atomic uint64_t buffers_lent;
    _Atomic uint64_t ops, dropped;
    _Atomic uint64_t untimed_in_a_row;
    _Atomic int64_t thread_cpu_ns; /* of the threads that CUPTI started, as they return buffers */
    atomic_bool is_wanted;         /* CUPTI has no way to unregister the two, so at other times they take nothing */
} cupti_buffer_state;

/* Which ops become rows, while CUPTI goes on making records after a recording. One that begins then keeps those that
 * had not ended yet. One that is ending keeps those of its own calls, which come before the first call that is reported
 * as unrecorded. */
enum cupti_op_filter { KEEP_ALL_OPS, KEEP_LATER_OPS, KEEP_RECORDED_OPS, KEEP_NO_OPS };
void cupti_set_op_filter(enum cupti_op_filter mode);
void cupti_note_unrecorded_call(uint32_t correlation);

/* The job has unloaded some kernels. */
void cupti_note_unload(void);

void CUPTIAPI cupti_buffer_lend(uint8_t **bytes, size_t *size_bytes, size_t *max_records);
void CUPTIAPI cupti_buffer_return(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size_bytes,
                                  size_t valid_bytes);

#endif
