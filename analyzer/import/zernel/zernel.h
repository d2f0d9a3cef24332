/* Reads the traces that libzernel_trace.so writes. Opening surveys the segments (survey.h); each pass then decodes
 * the chunks that it needs on several threads (decode.h), and adds them in time order to a timeline, which joins and
 * releases their events (timeline.h). A torn end is a note; damage anywhere before it is an error. */
#pragma once

#include "import/importer.h"

/* Where a trace that may still be growing has got to. */
struct live_progress {
    bool has_ended;
    int64_t last_write_ns; /* by its host's wall clock */
    int64_t quiet_ns;      /* from the last work to the last write; UNKNOWN if there is no event */
    size_t first_segment;  /* those before it in the input will not be read again */
};

/* For a reader of a live input: takes in what has been appended, and forgets the events that ended more than `keep_ns`
 * before the last. So a pass costs the same however long the trace has grown. */
int zernel_read_appended(void *reader, int64_t keep_ns, struct live_progress *progress, struct error *err);
