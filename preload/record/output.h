/* The trace's segments. No descriptor stays open between calls, since the job may close or reuse any number.
 * For the writer thread only, unless it says otherwise. A failure is said on stderr. */
#ifndef ZERNEL_RECORD_OUTPUT_H
#define ZERNEL_RECORD_OUTPUT_H

#include "folder.h"

/* A recording's first segment also settles the folder. */
bool output_create_segment(int64_t started_ns, unsigned index);

/* Deletes old segments first, if the size cap needs that. A segment is lost once it has been deleted or put out of
 * reach, and the trace may then go on in another. */
enum output_result { OUTPUT_WRITTEN, OUTPUT_LOST, OUTPUT_FAILED };
enum output_result output_append(const void *bytes, size_t count);

/* If so, the recording must end, and a note says why. */
bool output_disk_is_low(void);

/* The current segment holds events, and not just signs of life. The cap spares the last two that do. */
void output_note_events(void);

/* Hands the files over, or takes them back: see owner.h. Returns whether the process has changed its user, which may
 * have put the segment out of reach. */
bool output_check_user_change(void);

/* Where the newest segment is now, or was last. */
void output_find_segment(path_t path);

PRINTF_LIKE(1) void output_fail(const char *format, ...);
const char *output_last_failure(void);

#endif
