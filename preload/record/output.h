/* Creates and appends to the trace's segments. No descriptor stays open between calls, since the job may close or reuse
 * any number. For the writer thread only. Failures are printed on stderr. */
#ifndef ZERNEL_RECORD_OUTPUT_H
#define ZERNEL_RECORD_OUTPUT_H

#include "folder.h"

/* Creating a recording's first segment also chooses the folder. */
bool output_create_segment(int64_t started_ns, unsigned index);

/* Appending deletes old segments first, if the size cap requires it. OUTPUT_LOST means that the segment was deleted or
 * became inaccessible, and the trace may go on in a new one. */
enum output_result { OUTPUT_WRITTEN, OUTPUT_LOST, OUTPUT_FAILED };
enum output_result output_append(const void *bytes, size_t count);

/* If the disk is low, this records a note that says so, and the caller must end the recording. */
bool output_disk_is_low(void);

/* Notes that the current segment holds events, and not only heartbeats. The size cap deletes the last two such segments
 * last. */
void output_note_events(void);

/* Changes the owner of the files if needed: see owner.h. Returns whether the process has changed its user, which may
 * have made the segment inaccessible. */
bool output_check_user_change(void);

/* Where the newest segment is now, or was last. */
void output_find_segment(path_t path);

PRINTF_LIKE(1) void output_fail(const char *format, ...);
const char *output_last_failure(void);

#endif
