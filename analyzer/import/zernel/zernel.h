/* Reads the traces that libzernel_trace.so writes. Opening a trace indexes its chunks (chunk_index.h). Each pass then
 * decodes the chunks that it needs on several threads (decode.h), and a buffer puts their events in order and joins ops
 * to calls (reorder_buffer.h). A file that is cut off gets a note; damage before its end is an error. */
#pragma once

#include "import/importer.h"

/* How far a trace that may still be growing has been written. */
struct live_progress {
    bool has_ended;
    int64_t last_write_ns; /* by its host's wall clock */
    int64_t quiet_ns;      /* from the last work to the last write; UNKNOWN if there is no event */
    size_t first_segment;  /* those before it in the input will not be read again */
};

/* Indexes what has been appended to a live input, and drops the events that ended more than `keep_ns` before the last.
 * So a pass costs the same however long the trace has grown. */
int zernel_read_appended(void *reader, int64_t keep_ns, struct live_progress *progress, struct error *err);
