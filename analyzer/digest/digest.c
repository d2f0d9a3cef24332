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

/* Keeps the kernels and copies, and the sites that have at least this share of the idle time. */
static struct time_parts abridge_parts(const struct time_parts *parts, const struct time_breakdown *breakdown) {
    static const double MIN_SITE_SHARE = 0.005;
    struct time_parts kept = {0};
    time_parts_add(&kept, parts, 1);
    array_keep_if(part, &kept.by_site, part->category >= FIRST_IDLE);
    array_each(part, &kept.by_site) {
        part->site = part->ns >= MIN_SITE_SHARE * (double)breakdown_sum(breakdown, IDLE_CATEGORIES) ? part->site : NULL;
    }
    time_part_list_merge(&kept.by_site);
    return kept;
}

/* Returns a copy that has only as much as a digest keeps. Only the main kind of step, or else the span, has parts. */
static struct timing_summary abridge(const struct timing_summary *timing) {
    struct timing_summary kept = {0};
    histogram_merge(&kept.queue_depths, &timing->queue_depths);
    array_append(&kept.idle_sites, &timing->idle_sites);
    kept.idle_sites.count = MIN(kept.idle_sites.count, DIGEST_IDLE_SITES);
    array_each(from, &timing->timelines) {
        const struct step_group *main = timeline_main_group(from);
        struct device_timeline to = {from->process,
                                     from->device,
                                     from->whole,
                                     from->steady,
                                     .source = from->source,
                                     .block_repeats = from->block_repeats,
                                     .start_up_ns = from->start_up_ns,
                                     .mix = from->mix};
        to.parts = main ? (struct time_parts){0} : abridge_parts(&from->parts, &from->whole);
        for (size_t i = from->steps.count - MIN(from->steps.count, DIGEST_STEPS); i < from->steps.count; i++)
            array_push(&to.steps, from->steps.items[i]);
        array_append(&to.slow_steps, &from->slow_steps);
        array_each(group, &from->groups) {
            array_push(&to.groups, *group);
            array_last(&to.groups)->parts =
                group == main ? abridge_parts(&group->parts, &group->device) : (struct time_parts){0};
        }
        array_push(&kept.timelines, to);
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

int digest_write(const struct run_result *run, FILE *out, struct error *err) {
    byte_list content = {0};
    struct codec codec = {.version = DIGEST_VERSION, .out = &content};
    struct run_result kept = *run;
    kept.summary.timing = abridge(&run->summary.timing);
    code_digest(&codec, &kept.summary, &kept.diagnosis);
    timing_summary_free(&kept.summary.timing);

    int rc = 0;
    if (codec.failed || content.count > MAX_BYTES) {
        rc = error_set(err, "%s: it has %s than a digest can hold", run->summary.processes.items[0]->path,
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
