/* Reads the small files of /proc and /sys. It keeps no descriptor, and leaves stdio to the job. */
#ifndef ZERNEL_RECORD_PROC_FILE_H
#define ZERNEL_RECORD_PROC_FILE_H

#include "../format/trace_tables.h"
#include "buffer.h"
#include "common.h"

/* The file's text, less its last newline, which lasts until `buffer` is next used. "" if it cannot be read. */
PRINTF_LIKE(2) char *proc_file_read(struct buffer *buffer, const char *path_format, ...);

/* The nth of a text's words, counted from 0, if it is a whole number without a sign. */
trace_reading reading_at(const char *text, int nth);

/* The number on the line that begins with this key and a space. */
trace_reading reading_named(const char *text, const char *key);

/* The signal mask in the text of a thread's `status`, or 0 if it has none. */
uint64_t blocked_signals_in(const char *status);

/* How much a counter has grown. */
static inline trace_reading reading_delta(trace_reading before, trace_reading now) {
    return before && now >= before ? now - before + 1 : 0;
}

#endif
