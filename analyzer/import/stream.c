#include "import/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/numbers.h"
#include "base/parallel.h"

struct stream {
    const char *path;
    int fd;
    int64_t file_bytes;
    gzFile file; /* which passes on whatever is not gzip */
    ZSTD_DStream *zstd;
    ZSTD_inBuffer stored;
    unsigned char buffer[];
};

/* pzstd opens with the first of the skippable frames. Zernel's own files use later ones. */
static bool starts_as_zstd(int fd) {
    uint32_t magic = 0;
    return pread(fd, &magic, sizeof magic, 0) > 0 && (magic == ZSTD_MAGICNUMBER || magic == ZSTD_MAGIC_SKIPPABLE_START);
}

struct stream *stream_open(const char *path, struct error *err) {
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a FIFO would wait for a writer */
    if (fd < 0) {
        error_set(err, "%s: %s", path, strerror(errno));
        return NULL;
    }
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        error_set(err, "%s: a trace must be a regular file, as it is read more than once", path);
        close(fd);
        return NULL;
    }
    bool zstd = starts_as_zstd(fd);
    struct stream *stream = xcalloc(1, sizeof *stream + (zstd ? ZSTD_DStreamInSize() : 0));
    stream->path = path;
    stream->fd = fd;
    stream->file_bytes = status.st_size;
    stream->file = must_have(gzdopen(fd, "rb"));
    stream->zstd = zstd ? must_have(ZSTD_createDStream()) : NULL;
    stream->stored.src = stream->buffer;
    return stream;
}

static ssize_t read_gzip(struct stream *stream, void *bytes, size_t size, struct error *err) {
    size_t got = gzfread(bytes, 1, size, stream->file);
    int status;
    gzerror(stream->file, &status);
    if (status == Z_OK || status == Z_BUF_ERROR) /* the latter is data that stops early */
        return (ssize_t)got;
    return error_set(err, "%s: %s", stream->path, status == Z_ERRNO ? strerror(errno) : "the gzip data is damaged");
}

static ssize_t read_zstd(struct stream *stream, void *bytes, size_t size, struct error *err) {
    ZSTD_outBuffer out = {bytes, size, 0};
    for (;;) {
        size_t status = ZSTD_decompressStream(stream->zstd, &out, &stream->stored);
        if (ZSTD_isError(status))
            return error_set(err, "%s: cannot undo zstd: %s", stream->path, ZSTD_getErrorName(status));
        if (out.pos == size)
            return (ssize_t)size;
        if (stream->stored.pos < stream->stored.size)
            continue;
        ssize_t got = read_gzip(stream, stream->buffer, ZSTD_DStreamInSize(), err);
        if (got <= 0)
            return got < 0 ? -1 : (ssize_t)out.pos;
        stream->stored = (ZSTD_inBuffer){stream->buffer, (size_t)got, 0};
    }
}

ssize_t stream_read(struct stream *stream, void *bytes, size_t size, struct error *err) {
    return (stream->zstd ? read_zstd : read_gzip)(stream, bytes, size, err);
}

enum { PIECE_BYTES = 1 << 20, PIECES = 3, ENDED = 1 };

struct feeding {
    struct stream *stream;
    struct piece_sink sink;
    struct progress *progress;
    struct error *err;
    struct piece {
        ssize_t size;
        int64_t file_offset;
        struct error err;
        unsigned char bytes[PIECE_BYTES];
    } * pieces;
};

static void read_piece(void *user_data, size_t index) {
    const struct feeding *feeding = user_data;
    struct piece *piece = &feeding->pieces[index % PIECES];
    piece->size = stream_read(feeding->stream, piece->bytes, PIECE_BYTES, &piece->err);
    piece->file_offset = gzoffset(feeding->stream->file);
}

static int give_piece(void *user_data, size_t index) {
    const struct feeding *feeding = user_data;
    const struct piece *piece = &feeding->pieces[index % PIECES];
    if (piece->size < 0) {
        *feeding->err = piece->err;
        return -1;
    }
    progress_report(feeding->progress, piece->file_offset, feeding->stream->file_bytes);
    return piece->size ? feeding->sink.take(feeding->sink.user_data, piece->bytes, (size_t)piece->size) : ENDED;
}

int stream_feed(struct stream *stream, struct piece_sink sink, size_t threads, struct progress *progress,
                struct error *err) {
    struct feeding feeding = {stream, sink, progress, err, xcalloc(PIECES, sizeof *feeding.pieces)};
    int rc = parallel_in_order(&(struct ordered_work){SIZE_MAX, MIN(threads, 2), PIECES, read_piece, give_piece,
                                                      &feeding, .one_at_a_time = true});
    free(feeding.pieces);
    return rc == ENDED ? 0 : -1;
}

int stream_plain_fd(const struct stream *stream) {
    return !stream->zstd && gzdirect(stream->file) ? stream->fd : -1;
}

int64_t stream_file_bytes(const struct stream *stream) {
    return stream->file_bytes;
}

void stream_close(struct stream *stream) {
    if (!stream)
        return;
    gzclose(stream->file);
    ZSTD_freeDStream(stream->zstd);
    free(stream);
}
