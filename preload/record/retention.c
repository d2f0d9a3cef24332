#include "retention.h"

#include "../format/trace_chunk.h"
#include "../runs/store.h"
#include "buffer.h"
#include "destination.h"
#include "facts.h"
#include "process.h"
#include "settings.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Each file counts for at least its share of the cap, or a crash loop could leave millions of tiny ones. */
enum { MAX_FILES = 1 << 14, BLOCK_BYTES = 4096 };

struct old_segment {
    char name[NAME_MAX + 1];
    int64_t index;
    uint64_t size_bytes;
    bool is_linked;
};

/* The space that trace.d/ uses, apart from the current segment. */
struct usage {
    struct buffer own; /* struct old_segment */
    uint64_t own_bytes, others_bytes;
};

static uint64_t file_charged_bytes(const struct stat *file) {
    uint64_t least_bytes = settings.max_bytes / MAX_FILES > BLOCK_BYTES ? settings.max_bytes / MAX_FILES : BLOCK_BYTES;
    return (uint64_t)file->st_size > least_bytes ? (uint64_t)file->st_size : least_bytes;
}

/* A segment to which the user has made a hard link is not counted, since deleting it would free nothing. */
static void measure(int parent, DIR *folder, const struct identity *current, struct usage *usage) {
    struct stat trace = {0}, file;
    struct identity named;
    fstatat(parent, destination.trace, &trace, 0);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!identity_from_name(&named, entry->d_name))
            continue;
        bool is_own = identity_compare_recordings(&named, current) == 0;
        if ((is_own ? named.segment == current->segment : !settings.prunes_runs) ||
            fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        struct old_segment old = {"", named.segment, file_charged_bytes(&file),
                                  .is_linked = file.st_ino == trace.st_ino};
        memcpy(old.name, entry->d_name, strlen(entry->d_name) + 1);
        if (!is_own)
            usage->others_bytes += old.size_bytes;
        else if ((file.st_nlink == 1 || old.is_linked) && buffer_append(&usage->own, &old, sizeof old))
            usage->own_bytes += old.size_bytes;
    }
}

static int compare_indexes(const void *left, const void *right) {
    const struct old_segment *a = left, *b = right;
    return (a->index > b->index) - (a->index < b->index);
}

static void delete_own_segments(int folder, struct usage *usage, const int64_t protected[2], uint64_t allowed_bytes) {
    struct old_segment *segments = (struct old_segment *)usage->own.bytes;
    size_t count = usage->own.size / sizeof *segments;
    qsort(segments, count, sizeof *segments, compare_indexes);
    for (int deletes_protected = 0; deletes_protected <= 1; deletes_protected++) {
        for (const struct old_segment *old = segments; old < segments + count; old++) {
            bool is_protected = old->index == protected[0] || old->index == protected[1];
            if (usage->own_bytes <= allowed_bytes || is_protected != deletes_protected || old->is_linked)
                continue;
            usage->own_bytes -= old->size_bytes;
            if (unlinkat(folder, old->name, 0) == 0)
                fact_warn("cap",
                          "the trace has reached its cap of %ju MiB (ZERNEL_MAX_SIZE), so it keeps only its "
                          "newest segments",
                          (uintmax_t)settings.max_bytes >> 20);
        }
    }
}

/* A run that was still writing when this recording began has a cap of its own. */
static uint64_t run_charged_bytes(const struct stored_run *stored, int64_t started_ns) {
    if (!stored_run_is_deletable(stored) || stored->modified_ns >= started_ns)
        return 0;
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < stored->file_count; i++)
        total_bytes += stored->files[i]->is_outside_folder ? 0 : file_charged_bytes(&stored->files[i]->status);
    return total_bytes;
}

static void delete_oldest_runs(const struct store *store, int64_t started_ns, uint64_t allowed_bytes) {
    const struct stored_run *latest = NULL, *end = store->runs + store->run_count;
    uint64_t total_bytes = 0, freed_bytes = 0;
    size_t deleted = 0;
    for (const struct stored_run *stored = store->runs; stored < end; stored++) {
        total_bytes += run_charged_bytes(stored, started_ns);
        if (run_has_gpu_work(stored->run) && run_is_over(stored->run) && stored->modified_ns < started_ns)
            latest = stored;
    }
    for (const struct stored_run *stored = store->runs; stored < end && total_bytes > allowed_bytes; stored++) {
        uint64_t counted_bytes = run_charged_bytes(stored, started_ns);
        if (!counted_bytes || stored == latest || stored->is_linked)
            continue;
        total_bytes -= counted_bytes;
        if (store_delete(store, stored)) {
            deleted++;
            freed_bytes += stored->size_bytes;
        }
    }
    if (deleted)
        print_warning("deleted %zu old run%s (%ju KiB) from %s/" TRACE_FOLDER ", to keep within ZERNEL_MAX_SIZE",
                      deleted, deleted == 1 ? "" : "s", (uintmax_t)freed_bytes >> 10, destination.folder->path);
}

/* The current segment's first chunk is not yet written, so its identity comes from the facts in memory. Without it,
 * earlier parts of this run would be taken for other runs. */
static bool identify_own(struct identity *own, const struct identity *named) {
    if (!identity_from_facts(own, fact_get))
        return false;
    memcpy(own->host, named->host, sizeof own->host);
    own->started_ns = named->started_ns;
    own->last_seen_ns = clock_read(CLOCK_REALTIME);
    own->process = identity_key_of(process_fact_of(named->started_ns).text);
    return true;
}

/* The user is taken from the segment's owner, since under NFS that may differ from the process's user. */
static void prune_runs(int parent, const struct identity *current, uint64_t allowed_bytes) {
    struct stat segment;
    struct identity own;
    if (fstatat(parent, destination.segment, &segment, 0) != 0 || !identify_own(&own, current))
        return;
    struct store store = {.trace = destination.trace, .user = segment.st_uid, .own = &own};
    if (store_open(&store, parent, "."))
        delete_oldest_runs(&store, current->started_ns, allowed_bytes);
    store_close(&store);
}

static void enforce_in(int parent, uint64_t allowed_bytes, const int64_t protected[2]) {
    struct identity current;
    if (!identity_from_name(&current, basename(destination.segment)))
        return;
    int descriptor = openat(parent, TRACE_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    DIR *folder = fdopendir(descriptor);
    if (!folder) {
        close(descriptor);
        return;
    }
    struct usage usage = {0};
    measure(parent, folder, &current, &usage);
    if (usage.others_bytes && usage.own_bytes + usage.others_bytes > allowed_bytes)
        prune_runs(parent, &current, allowed_bytes > usage.own_bytes ? allowed_bytes - usage.own_bytes : 0);
    if (usage.own_bytes > allowed_bytes)
        delete_own_segments(descriptor, &usage, protected, allowed_bytes);
    free(usage.own.bytes);
    closedir(folder);
}

void retention_enforce(uint64_t reserved_bytes, const int64_t protected[2]) {
    int parent = destination_open();
    if (parent < 0)
        return;
    enforce_in(parent, settings.max_bytes > reserved_bytes ? settings.max_bytes - reserved_bytes : 0, protected);
    close(parent);
}
