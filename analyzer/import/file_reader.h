/* Reads a regular file in order, decompressing gzip or zstd. Truncated compressed data just ends, since the importer
 * can better say what is missing. Zernel's own files are given as they are. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/progress.h"

struct file_reader;

/* Returns NULL on failure. The path must outlive the reader. */
struct file_reader *file_reader_open(const char *path, struct error *err);

/* Fills the buffer unless the data ends first. Returns the number of bytes, or -1. */
ssize_t file_reader_read(struct file_reader *file, void *bytes, size_t size, struct error *err);

struct piece_sink {
    int (*take)(void *user_data, const unsigned char *bytes,
                size_t size); /* returns 0, or -1 after setting the error */
    void *user_data;
};

/* Hands the rest of the data to the sink, in pieces of 1 MiB. Given a second thread, it decompresses meanwhile. */
int file_reader_feed(struct file_reader *file, struct piece_sink sink, size_t threads, struct progress *progress,
                     struct error *err);

/* The file's descriptor if it is not compressed, or else -1. */
int file_reader_plain_fd(const struct file_reader *file);

/* Returns the size of the file on disk. */
int64_t file_reader_stored_bytes(const struct file_reader *file);

/* Accepts NULL. */
void file_reader_close(struct file_reader *file);
