/* A converter turns one row of a table into events, which it adds to its chunk's. It gets the row with the model's ids
 * in place of the file's strings and stacks, and with its time on the epoch clock, as the table's schema describes
 * them. Converters run on several threads at once, so each may change only `decoded`. */
#pragma once

#include "import/zernel/decode.h"

typedef void row_converter(struct decoded_chunk *decoded, const void *data);

/* By table; NULL for those that hold no events, and for calls, ops and memory, which decode.c reads itself. */
extern row_converter *const row_converters[TRACE_TABLE_END];

row_converter add_gpu_sample, add_thread_sample, add_host_sample; /* in samples.c */
