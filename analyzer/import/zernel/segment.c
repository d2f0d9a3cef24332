#include "import/zernel/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/alloc.h"
#include "base/numbers.h"

enum {
    HEADER_BYTES = sizeof(struct trace_chunk_header),
    MAX_HEADER_BYTES = 4096,
    UNCOUNTED_BYTES = offsetof(struct trace_chunk_header, signature), /* frame_bytes leaves these out */
};

bool segment_recognizes(const unsigned char *head, size_t size) {
    const uint32_t magic = TRACE_CHUNK_MAGIC, signature = TRACE_CHUNK_SIGNATURE;
    const size_t at = offsetof(struct trace_chunk_header, signature);
    return memcmp(head, &magic, MIN(size, sizeof magic)) == 0 &&
           (size <= at || memcmp(head + at, &signature, MIN(size - at, sizeof signature)) == 0);
}

static int open_file(struct segment *segment, const char *path, const struct file_region *region, struct error *err) {
    if (segment->path)
        close(segment->fd);
    segment->path = NULL;

    struct stat status;
    int fd = region->path ? open(region->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) /* a FIFO would wait for a writer */
                          : fcntl(region->descriptor, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_set(err, "%s: %m", path);
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        close(fd);
        return error_set(err, "%s: a Zernel trace must be a regular file", path);
    }
    segment->path = path;
    segment->fd = fd;
    segment->inode = status.st_ino;
    segment->base_offset = 0;
    segment->size_bytes = status.st_size;
    return 0;
}

int segment_open(struct segment *segment, const char *path, struct error *err) {
    return open_file(segment, path, &(struct file_region){.path = path}, err);
}

int segment_open_nth(struct segment *segment, const struct input *input, size_t index, struct error *err) {
    if (!input->regions)
        return segment_open(segment, input->paths[index], err);
    const struct file_region *region = &input->regions[index];
    if (open_file(segment, input->paths[index], region, err) < 0)
        return -1;
    segment->base_offset = region->offset;
    segment->size_bytes = region->size_bytes;
    return 0;
}

void segment_close(struct segment *segment) {
    if (segment->path)
        close(segment->fd);
    ZSTD_freeDCtx(segment->zstd);
    array_free(&segment->stored);
    array_free(&segment->content);
    *segment = (struct segment){0};
}

int segment_damaged(const struct segment *segment, int64_t offset, const char *why, struct error *err) {
    return error_set(err, "%s: the chunk at byte %" PRId64 " is damaged: %s", segment->path, offset, why);
}

int segment_read(const struct segment *segment, void *bytes, size_t size, int64_t offset, struct error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(segment->fd, (char *)bytes + done, size - done, segment->base_offset + offset + (int64_t)done);
        if (got <= 0)
            return error_set(err, "%s: %s", segment->path, got ? strerror(errno) : "the file shrank while it was read");
        done += (size_t)got;
    }
    return 0;
}

/* A machine that loses power can leave a file longer than what reached the disk, with zeros for the rest. */
static bool only_zeros_from(const struct segment *segment, int64_t offset) {
    static const uint8_t zeros[4096];
    uint8_t bytes[sizeof zeros];
    struct error ignored;
    for (; offset < segment->size_bytes; offset += (int64_t)sizeof bytes) {
        size_t size = (size_t)MIN(segment->size_bytes - offset, (int64_t)sizeof bytes);
        if (segment_read(segment, bytes, size, offset, &ignored) < 0 || memcmp(bytes, zeros, size) != 0)
            return false;
    }
    return true;
}

/* Checks the checksum of a header, which a later version may have made longer than ours. */
static enum chunk_status check_header(const struct segment *segment, const struct chunk *chunk, struct error *err) {
    const struct trace_chunk_header *header = &chunk->header;
    int64_t size = UNCOUNTED_BYTES + (int64_t)header->frame_bytes;
    bool usual_size_fits = trace_chunk_checksum(header, HEADER_BYTES) == header->checksum;
    if (size == HEADER_BYTES && usual_size_fits)
        return CHUNK_WHOLE;

    if (size > HEADER_BYTES && size <= MAX_HEADER_BYTES && !usual_size_fits) {
        uint8_t bytes[MAX_HEADER_BYTES];
        if (chunk->offset + size > segment->size_bytes)
            return CHUNK_TORN;
        if (segment_read(segment, bytes, (size_t)size, chunk->offset, err) < 0)
            return CHUNK_BAD;
        if (trace_chunk_checksum(bytes, (size_t)size) == header->checksum)
            return CHUNK_WHOLE;
    }
    return segment_damaged(segment, chunk->offset, "its header fails its checksum", err);
}

static enum chunk_status read_header(const struct segment *segment, struct chunk *chunk, struct error *err) {
    struct trace_chunk_header *header = &chunk->header;
    if (chunk->offset >= segment->size_bytes)
        return CHUNK_NONE;
    size_t size = (size_t)MIN(segment->size_bytes - chunk->offset, HEADER_BYTES);
    if (segment_read(segment, header, size, chunk->offset, err) < 0)
        return CHUNK_BAD;
    if (!segment_recognizes((const unsigned char *)header, size)) {
        if (chunk->offset == 0)
            return error_set(err, "%s: not a Zernel trace", segment->path);
        if (only_zeros_from(segment, chunk->offset))
            return CHUNK_TORN;
        return segment_damaged(segment, chunk->offset, "it has no header", err);
    }
    enum chunk_status status = size < HEADER_BYTES ? CHUNK_TORN : check_header(segment, chunk, err);
    if (status != CHUNK_WHOLE)
        return status;

    if (header->version > TRACE_VERSION)
        return error_set(err, "%s: the trace has format version %d, and this Zernel reads up to %d: use a newer one",
                         segment->path, header->version, TRACE_VERSION);
    if (header->raw_bytes > TRACE_MAX_CHUNK_BYTES || header->stored_bytes > ZSTD_compressBound(TRACE_MAX_CHUNK_BYTES))
        return segment_damaged(segment, chunk->offset, "it is larger than the format allows", err);
    chunk->end_offset = chunk->offset + UNCOUNTED_BYTES + header->frame_bytes + header->stored_bytes;
    return chunk->end_offset <= segment->size_bytes ? CHUNK_WHOLE : CHUNK_TORN;
}

enum chunk_status segment_chunk_at(struct segment *segment, int64_t offset, struct chunk *chunk, struct error *err) {
    *chunk = (struct chunk){.offset = offset};
    enum chunk_status status = read_header(segment, chunk, err);
    if (offset == 0 && status == CHUNK_NONE)
        return error_set(err, "%s: the file is empty", segment->path);
    if (offset == 0 && status == CHUNK_TORN)
        return error_set(err, "%s: the trace is cut off inside its first chunk, so nothing can be read", segment->path);
    return status;
}

int segment_load(struct segment *segment, const struct chunk *chunk, struct error *err) {
    size_t stored_bytes = chunk->header.stored_bytes, raw_bytes = chunk->header.raw_bytes;
    array_reserve(&segment->stored, stored_bytes + 1);
    array_reserve(&segment->content, raw_bytes + 1);
    if (segment_read(segment, segment->stored.items, stored_bytes, chunk->end_offset - (int64_t)stored_bytes, err) < 0)
        return -1;

    if (!segment->zstd)
        segment->zstd = must_have(ZSTD_createDCtx());
    size_t size =
        ZSTD_decompressDCtx(segment->zstd, segment->content.items, raw_bytes, segment->stored.items, stored_bytes);
    if (size != raw_bytes)
        return segment_damaged(segment, chunk->offset,
                               ZSTD_getErrorCode(size) == ZSTD_error_checksum_wrong ? "its data fails its checksum"
                                                                                    : "its data does not decompress",
                               err);
    segment->content.count = size;
    return 0;
}
