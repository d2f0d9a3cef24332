#include "job/text_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/output_file.h"

size_t text_file_read_start(int folder, const char *path, char *text, size_t size) {
    int descriptor = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);
    if (descriptor >= 0)
        close(descriptor);
    length = length < 0 ? 0 : length;
    text[length] = '\0';
    return (size_t)length;
}

char *text_file_read(struct arena *arena, int folder, const char *path) {
    int descriptor = openat(folder, path, O_RDONLY | O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    char *buffer = NULL;
    char *text = arena_strdup(arena, file && getdelim(&buffer, &(size_t){0}, '\0', file) > 0 ? buffer : "");
    free(buffer);
    if (file)
        fclose(file);
    return text;
}

int text_file_write(const char *path, const char *text, bool replaces, struct error *err) {
    struct output_file written;
    if (output_file_open(&written, path, replaces, err) < 0)
        return -1;
    fputs(text, written.file);
    return output_file_close(&written, 0, err);
}

char *line_after(struct arena *arena, const char *text, const char *key) {
    const char *rest = strstr(text, key);
    if (!rest)
        return NULL;
    rest += strlen(key) + strspn(rest + strlen(key), " \t");
    return arena_strndup(arena, rest, strcspn(rest, "\n"));
}
