#include "import/file_reader.h"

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

struct file_reader {
    const char *path;
    int fd;
    int64_t file_bytes;
    gzFile gzip; /* zlib passes data that is not gzip through unchanged */
    ZSTD_DStream *zstd;
    ZSTD_inBuffer stored;
    unsigned char buffer[];
};

/* pzstd starts a file with the first skippable magic number. Zernel's own files use a later one. */
static bool starts_as_zstd(int fd) {
    uint32_t magic = 0;
    return pread(fd, &magic, sizeof magic, 0) > 0 && (magic == ZSTD_MAGICNUMBER || magic == ZSTD_MAGIC_SKIPPABLE_START);
}

struct file_reader *file_reader_open(const char *path, struct error *err) {
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a FIFO would wait for a writer */
    if (fd < 0) {
        error_set(err, "%s: %m", path);
        return NULL;
    }
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        error_set(err, "%s: a trace must be a regular file, as it is read more than once", path);
        close(fd);
        return NULL;
    }
    bool zstd = starts_as_zstd(fd);
    struct file_reader *file = xcalloc(1, sizeof *file + (zstd ? ZSTD_DStreamInSize() : 0));
    file->path = path;
    file->fd = fd;
    file->file_bytes = status.st_size;
    file->gzip = must_have(gzdopen(fd, "rb"));
    file->zstd = zstd ? must_have(ZSTD_createDStream()) : NULL;
    file->stored.src = file->buffer;
    return file;
}

static ssize_t read_gzip(struct file_reader *file, void *bytes, size_t size, struct error *err) {
    size_t got = gzfread(bytes, 1, size, file->gzip);
    int status;
    gzerror(file->gzip, &status);
    if (status == Z_OK || status == Z_BUF_ERROR) /* the latter is data that stops early */
        return (ssize_t)got;
    return error_set(err, "%s: %s", file->path, status == Z_ERRNO ? strerror(errno) : "the gzip data is damaged");
}

static ssize_t read_zstd(struct file_reader *file, void *bytes, size_t size, struct error *err) {
    ZSTD_outBuffer out = {bytes, size, 0};
    for (;;) {
        size_t status = ZSTD_decompressStream(file->zstd, &out, &file->stored);
        if (ZSTD_isError(status))
            return error_set(err, "%s: cannot undo zstd: %s", file->path, ZSTD_getErrorName(status));
        if (out.pos == size)
            return (ssize_t)size;
        if (file->stored.pos < file->stored.size)
            continue;
        ssize_t got = read_gzip(file, file->buffer, ZSTD_DStreamInSize(), err);
        if (got <= 0)
            return got < 0 ? -1 : (ssize_t)out.pos;
        file->stored = (ZSTD_inBuffer){file->buffer, (size_t)got, 0};
    }
}

ssize_t file_reader_read(struct file_reader *file, void *bytes, size_t size, struct error *err) {
    return (file->zstd ? read_zstd : read_gzip)(file, bytes, size, err);
}

enum { PIECE_BYTES = 1 << 20, PIECES = 3, ENDED = 1 };

struct feed_state {
    struct file_reader *file;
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
    const struct feed_state *state = user_data;
    struct piece *piece = &state->pieces[index % PIECES];
    piece->size = file_reader_read(state->file, piece->bytes, PIECE_BYTES, &piece->err);
    piece->file_offset = gzoffset(state->file->gzip);
}

static int give_piece(void *user_data, size_t index) {
    const struct feed_state *state = user_data;
    const struct piece *piece = &state->pieces[index % PIECES];
    if (piece->size < 0) {
        *state->err = piece->err;
        return -1;
    }
    progress_report(state->progress, piece->file_offset, state->file->file_bytes);
    return piece->size ? state->sink.take(state->sink.user_data, piece->bytes, (size_t)piece->size) : ENDED;
}

int file_reader_feed(struct file_reader *file, struct piece_sink sink, size_t threads, struct progress *progress,
                     struct error *err) {
    struct feed_state state = {file, sink, progress, err, xcalloc(PIECES, sizeof *state.pieces)};
    int rc = parallel_in_order(&(struct ordered_work){SIZE_MAX, MIN(threads, 2), PIECES, read_piece, give_piece, &state,
                                                      .one_at_a_time = true});
    free(state.pieces);
    return rc == ENDED ? 0 : -1;
}

int file_reader_plain_fd(const struct file_reader *file) {
    return !file->zstd && gzdirect(file->gzip) ? file->fd : -1;
}

int64_t file_reader_stored_bytes(const struct file_reader *file) {
    return file->file_bytes;
}

void file_reader_close(struct file_reader *file) {
    if (!file)
        return;
    gzclose(file->gzip);
    ZSTD_freeDStream(file->zstd);
    free(file);
}
