#include "proc_file.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { READ_BYTES = 4096, MAX_FILE_BYTES = 1 << 20 };

char *proc_file_read(struct buffer *buffer, const char *path_format, ...) {
    static char nothing[] = "";
    char *path;
    va_list arguments;
    va_start(arguments, path_format);
    int length = vasprintf(&path, path_format, arguments);
    va_end(arguments);
    if (length < 0)
        return nothing;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (file < 0)
        return nothing;

    buffer->size = 0;
    for (ssize_t got; buffer->size < MAX_FILE_BYTES && buffer_reserve(buffer, READ_BYTES + 1) &&
                      (got = read(file, buffer->bytes + buffer->size, READ_BYTES)) > 0;)
        buffer->size += got;
    close(file);
    if (!buffer->size)
        return nothing;
    buffer->bytes[buffer->size - (buffer->bytes[buffer->size - 1] == '\n')] = '\0';
    return buffer->bytes;
}

trace_reading reading_at(const char *text, int nth) {
    for (; nth; nth--) {
        text += strcspn(text, " ");
        text += *text == ' ';
    }
    return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) + 1 : 0;
}

trace_reading reading_named(const char *text, const char *key) {
    size_t length = strlen(key);
    for (const char *at = text; (at = strstr(at, key)); at += length)
        if ((at == text || at[-1] == '\n') && at[length] == ' ')
            return reading_at(at, 1);
    return 0;
}

uint64_t blocked_signals_in(const char *status) {
    const char *line = strstr(status, "\nSigBlk:");
    return line ? strtoull(line + strlen("\nSigBlk:"), NULL, 16) : 0;
}
