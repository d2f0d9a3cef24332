/* A regular file's bytes in order, with gzip or zstd undone. Compressed data that stops early just ends, since a
 * format knows better than its wrapper what is missing. Zernel's own files are not unwrapped. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/progress.h"

struct stream;

/* Returns NULL on failure. The path must outlive the stream. */
struct stream *stream_open(const char *path, struct error *err);

/* Fills the buffer unless the data ends first. Returns the number of bytes, or -1. */
ssize_t stream_read(struct stream *stream, void *bytes, size_t size, struct error *err);

struct piece_sink {
    int (*take)(void *user_data, const unsigned char *bytes,
                size_t size); /* returns 0, or -1 after setting the error */
    void *user_data;
};

/* Hands the rest of the data to the sink, in pieces of 1 MiB. Given a second thread, it decompresses meanwhile. */
int stream_feed(struct stream *stream, struct piece_sink sink, size_t threads, struct progress *progress,
                struct error *err);

/* The file's descriptor if it is not compressed, or else -1. */
int stream_plain_fd(const struct stream *stream);

/* As it is on disk. */
int64_t stream_file_bytes(const struct stream *stream);

/* Accepts NULL. */
void stream_close(struct stream *stream);
