#include "run/catalog.h"

#include "base/alloc.h"
#include "base/idmap.h"
#include "base/numbers.h"

/* The segment reader opens the file first, since it gives the best message for a damaged one. */
struct catalog_entry *catalog_add(struct catalog *catalog, const char *path, struct error *err) {
    struct segment *file = &catalog->file;
    struct chunk first;
    if (segment_open(file, path, err) < 0 || segment_chunk_at(file, 0, &first, err) != CHUNK_WHOLE)
        return NULL;
    struct catalog_entry entry = {.path = path, .size_bytes = file->size_bytes, .inode = file->inode};
    const char *fault = identity_read(&entry.member.identity, file->fd, file->size_bytes);
    if (fault) {
        if (segment_load(file, &first, err) == 0)
            segment_damaged(file, 0, fault, err);
        return NULL;
    }
    return array_push(&catalog->entries, entry);
}

/* Of the copies of one segment, one that the user named comes first, and then the longest. */
static int compare_entries(const void *left, const void *right) {
    const struct catalog_entry *a = left, *b = right;
    int order = identity_compare_recordings(&a->member.identity, &b->member.identity)
                    ?: COMPARE(a->member.identity.segment, b->member.identity.segment);
    return order ?: COMPARE(b->named, a->named) ?: COMPARE(b->size_bytes, a->size_bytes) ?: strcmp(a->path, b->path);
}

/* Whether this is the name that the shim keeps up to date, and not a copy or a name of the user's. */
static bool is_shims_link(const struct catalog *catalog, const struct catalog_entry *file) {
    const char *name = basename(file->path);
    if (file->in_trace_folder || file->member.identity.output != identity_key_of(name))
        return false;
    return array_find(entry, &catalog->entries,
                      entry->in_trace_folder && entry->folder == file->folder && entry->inode == file->inode);
}

/* Finds the run that trace.zst stands for. A job points the link at itself as it ends, but a killed job cannot, and a
 * launcher may have created the link first. */
static const struct run_info *run_of_link(const struct catalog *catalog, const struct catalog_entry *link,
                                          bool is_following) {
    const struct run_info *linked = link->member.run, *latest = linked, *running = NULL;
    array_each(entry, &catalog->entries) {
        const struct run_info *run = entry->member.run;
        if (entry->folder != link->folder || entry->member.identity.output != link->member.identity.output ||
            !run_is_job(run))
            continue;
        if ((run_was_killed(run) || !run_has_gpu_work(linked)) && run_compare(run, latest) > 0)
            latest = run;
        if (run->is_running && (!running || run_compare(run, running) > 0))
            running = run;
    }
    return is_following && running && !latest->is_running ? running : latest;
}

/* A process that failed before it did any work counts too, if its file has the trace's name. */
static bool counts_as_job(const struct catalog_entry *entry) {
    return run_is_job(entry->member.run) || (!entry->in_trace_folder && !entry->member.run->leader->is_launcher);
}

static void select_latest_runs(struct catalog *catalog, struct idmap *runs) {
    ARRAY(const struct catalog_entry *) latest = {0}; /* by folder */
    array_each(entry, &catalog->entries) {
        if (entry->scope != SCOPE_LATEST_RUN)
            continue;
        const struct catalog_entry **best = array_at(&latest, entry->folder);
        if (!*best || (COMPARE(counts_as_job(entry), counts_as_job(*best))
                           ?: run_compare(entry->member.run, (*best)->member.run)) > 0)
            *best = entry;
    }
    array_each(best, &latest) {
        if (*best)
            *idmap_slot(runs, (uintptr_t)(*best)->member.run) = true;
    }
    array_free(&latest);
}

static void select_named_runs(struct catalog *catalog, bool is_following, struct idmap *runs) {
    array_each(entry, &catalog->entries) {
        if (entry->scope != SCOPE_GROUP)
            continue;
        if (!is_shims_link(catalog, entry)) {
            entry->member.recording->group->is_marked = true;
            continue;
        }
        const struct run_info *run = run_of_link(catalog, entry, is_following);
        *idmap_slot(runs, (uintptr_t)run) = true;
        entry->named = run == entry->member.run;
        if (!entry->named && run_has_gpu_work(entry->member.run) && run_was_killed(run))
            catalog->outdated_link = entry->path;
    }
}

/* A launcher has nothing to report, and under srun it has a rank that is not one of the job's. */
static void leave_out_launchers(struct catalog *catalog) {
    bool has_worker = array_find(entry, &catalog->entries, entry->wanted && !entry->member.recording->is_launcher);
    array_each(entry, &catalog->entries) {
        entry->wanted &= entry->named || !has_worker || !entry->member.recording->is_launcher;
    }
}

void catalog_choose(struct catalog *catalog, bool is_following) {
    ARRAY(struct run_member *) members = {0};
    struct idmap runs = {0};
    array_sort(&catalog->entries, compare_entries);
    array_each(entry, &catalog->entries) {
        array_push(&members, &entry->member);
    }
    if (!runs_find(members.items, members.count, 3 * TRACE_HEARTBEAT_NS))
        must_have(NULL);
    select_named_runs(catalog, is_following, &runs);
    select_latest_runs(catalog, &runs);
    runs_mark_helpers(members.items, members.count);
    array_each(entry, &catalog->entries) {
        entry->wanted = entry->scope == SCOPE_SEGMENT || (is_following && entry->scope == SCOPE_LATEST_RUN) ||
                        entry->member.recording->is_marked || idmap_get(&runs, (uintptr_t)entry->member.run);
    }
    leave_out_launchers(catalog);
    idmap_free(&runs);
    array_free(&members);
}

void catalog_free(struct catalog *catalog) {
    array_free(&catalog->entries);
    segment_close(&catalog->file);
}
