/* Reads and writes small text files: those in /proc and /sys, scripts, and the notes that a job leaves. A path that is
 * read is relative to the descriptor `folder`, which may be AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

/* Reads as much as fits, and returns its length. The text is terminated, and is empty after a failure. */
size_t text_file_read_start(int folder, const char *path, char *text, size_t size);

/* Returns the text up to its first NUL, or "" after a failure. */
char *text_file_read(struct arena *arena, int folder, const char *path);

/* See base/output_file.h for `replaces`. */
int text_file_write(const char *path, const char *text, bool replaces, struct error *err);

/* Returns the rest of the line after the first `key` and any blanks, or NULL if the text lacks the key. */
char *line_after(struct arena *arena, const char *text, const char *key);
