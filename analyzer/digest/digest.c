/* A digest as a file: its signature, its version, and one zstd frame with a checksum. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/alloc.h"
#include "digest/codec.h"
#include "import/importer.h"

enum { MAX_BYTES = 64 << 20, LEVEL = 9 };

struct header {
    char signature[sizeof DIGEST_SIGNATURE - 1];
    uint32_t version;
};
_Static_assert(sizeof(struct header) == 12, "on-disk layout changed");

/* A view of the summary that has only as much as a digest keeps. The caller frees its list of timelines. */
static struct summary abridge(const struct summary *summary) {
    struct summary kept = *summary;
    kept.timing.idle_sites.count = MIN(kept.timing.idle_sites.count, DIGEST_IDLE_SITES);
    kept.timing.timelines = (__typeof__(kept.timing.timelines)){0};
    array_append(&kept.timing.timelines, &summary->timing.timelines);
    array_each(timeline, &kept.timing.timelines) {
        if (timeline->steps.count > DIGEST_STEPS) {
            timeline->steps.items += timeline->steps.count - DIGEST_STEPS;
            timeline->steps.count = DIGEST_STEPS;
        }
    }
    return kept;
}

static void write_frame(const byte_list *content, FILE *out) {
    size_t capacity = ZSTD_compressBound(content->count);
    void *frame = xcalloc(capacity, 1);
    ZSTD_CCtx *zstd = must_have(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, LEVEL);
    size_t size = ZSTD_compress2(zstd, frame, capacity, content->items, content->count);
    fwrite(must_have(ZSTD_isError(size) ? NULL : frame), size, 1, out); /* given the bound, only memory can be short */
    ZSTD_freeCCtx(zstd);
    free(frame);
}

int digest_write(const struct summary *summary, FILE *out, struct error *err) {
    byte_list content = {0};
    struct codec codec = {.version = DIGEST_VERSION, .out = &content};
    struct summary kept = abridge(summary);
    code_digest(&codec, &kept);
    array_free(&kept.timing.timelines);

    int rc = 0;
    if (codec.failed || content.count > MAX_BYTES) {
        rc = error_set(err, "%s: it has %s than a digest can hold", summary->processes.items[0]->path,
                       codec.failed ? "a larger figure" : "more names");
    } else {
        struct header header = {.version = DIGEST_VERSION};
        memcpy(header.signature, DIGEST_SIGNATURE, sizeof header.signature);
        fwrite(&header, sizeof header, 1, out);
        write_frame(&content, out);
    }
    array_free(&content);
    return rc;
}

static int check_header(int fd, const char *path, uint32_t *version, struct error *err) {
    struct header header = {0};
    ssize_t size = read(fd, &header, sizeof header);
    if (size < 0)
        return error_set(err, "%s: %m", path);
    if (size == 0)
        return error_set(err, "%s: the file is empty", path);
    if (memcmp(header.signature, DIGEST_SIGNATURE, MIN((size_t)size, sizeof header.signature)) != 0)
        return error_set(err, "%s: not a digest; digests are read only with other digests", path);
    if (size == sizeof header && header.version > DIGEST_VERSION)
        return error_set(err, "%s: this digest is of version %u, and this zernel reads up to %d; upgrade it", path,
                         header.version, DIGEST_VERSION);
    *version = header.version;
    return size == sizeof header && header.version ? 0 : digest_damaged(path, err);
}

static int read_frame(int fd, size_t size, const char *path, byte_list *content, struct error *err) {
    uint8_t *frame = xreallocarray(NULL, size + 1, 1);
    unsigned long long expected = read(fd, frame, size) == (ssize_t)size ? ZSTD_getFrameContentSize(frame, size) : 0;
    bool is_sound = expected > 0 && expected <= MAX_BYTES;
    if (is_sound) {
        array_reserve(content, expected);
        content->count = expected;
        is_sound = ZSTD_decompress(content->items, expected, frame, size) == expected;
    }
    free(frame);
    return is_sound ? 0 : digest_damaged(path, err);
}

int digest_damaged(const char *path, struct error *err) {
    return error_set(err, "%s: the digest is damaged or cut off; copy or make it again", path);
}

int digest_load(const char *path, byte_list *content, uint32_t *version, struct error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return error_set(err, "%s: %m", path);
    struct stat status;
    int rc = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? check_header(fd, path, version, err)
                                                                : error_set(err, "%s: not a regular file", path);
    if (rc == 0)
        rc = read_frame(fd, MIN((size_t)status.st_size - sizeof(struct header), MAX_BYTES), path, content, err);
    close(fd);
    return rc;
}
