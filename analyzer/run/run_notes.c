#include "run/run_notes.h"

#include "base/clock.h"
#include "base/idmap.h"
#include "base/numbers.h"
#include "base/text.h"

enum { MAX_RUNS_NAMED = 3, MAX_PATHS_NAMED = 8 };

typedef ARRAY(const struct catalog_entry *) entry_list;

static const char *recording_path(struct arena *arena, const char *folder, const struct identity *identity) {
    return arena_printf(arena, "%s/%s.%ld.%ld", folder, identity->host, identity->pid, identity->started_ns);
}

const char *run_path(struct arena *arena, const char *folder, const struct run_info *run) {
    return recording_path(arena, folder, &run->leader->identity);
}

const char *run_end_in_words(struct arena *arena, const struct run_info *run) {
    char text[64];
    struct tm local = {0};
    localtime_r(&(time_t){run->last_seen_ns / SECOND}, &local);
    strftime(text, sizeof text, "%F %T", &local);
    return arena_strdup(arena, text);
}

static const char *folder_of(struct arena *arena, const char *path) {
    return basename(path) == path ? "." : arena_strndup(arena, path, (size_t)(basename(path) - path - 1));
}

static const char *program_of(const struct run_member *recording) {
    return *recording->identity.program ? recording->identity.program : "unknown program";
}

static const char *describe_run(struct arena *arena, const struct catalog_entry *entry) {
    const struct run_info *run = entry->member.run;
    const char *path = entry->in_trace_folder ? run_path(arena, folder_of(arena, entry->path), run) : entry->path;
    return arena_printf(arena, "%s (%s, %s%s)", path, program_of(run->leader),
                        run->is_running ? "still running" : "ended ",
                        run->is_running ? "" : run_end_in_words(arena, run));
}

static int by_latest_run(const void *left, const void *right) {
    return run_compare((*(const struct catalog_entry *const *)right)->member.run,
                       (*(const struct catalog_entry *const *)left)->member.run);
}

static void note_other_runs(struct discovery *discovery, const struct catalog *catalog) {
    entry_list others = {0}; /* one file of each run's leader */
    array_each(entry, &catalog->entries) {
        const struct run_info *run = entry->member.run;
        if (entry->wanted || entry->member.recording != run->leader || !run_is_job(run))
            continue;
        if (!others.count || (*array_last(&others))->member.run != run)
            array_push(&others, entry);
        else if (entry->in_trace_folder)
            *array_last(&others) = entry;
    }
    array_sort(&others, by_latest_run);
    const char *list = NULL;
    struct arena *arena = &discovery->arena;
    for (size_t i = 0; i < MIN(others.count, MAX_RUNS_NAMED); i++)
        text_append(arena, &list, "; ", "%s", describe_run(arena, others.items[i]));
    if (others.count > MAX_RUNS_NAMED)
        list = arena_printf(arena, "%s; and %zu more, which `zernel clean --dry-run FOLDER` lists", list,
                            others.count - MAX_RUNS_NAMED);
    if (list)
        discovery_add_note(discovery, "Passed over %zu other run%s: %s.", others.count, others.count == 1 ? "" : "s",
                           list);
    array_free(&others);
}

static void note_merged(struct discovery *discovery, const struct catalog *catalog) {
    struct idmap runs = {0};
    size_t count = 0;
    array_each(entry, &catalog->entries) {
        count += entry->wanted && (*idmap_slot(&runs, (uintptr_t)entry->member.run))++ == 0;
    }
    idmap_free(&runs);
    if (count > 1)
        discovery_add_note(discovery, "These processes are from %zu separate runs, whose figures are merged.", count);
}

/* Gives one key to the helpers of one process, and one to the other members of a group. The key is 0 for a process
 * that cannot be a job by itself. */
static uint64_t siblings_key(const struct catalog_entry *entry) {
    const struct run_member *recording = entry->member.recording;
    if (!entry->wanted || !recording->identity.gpu_work_ns || recording->identity.has_opened_ipc)
        return 0;
    return recording->owner ? (uintptr_t)recording->owner + 1 : (uintptr_t)recording->group;
}

/* Lists one file of each strict group (see runs/runs.h) that has a sibling. A job with just one helper does not
 * look like a sweep. */
static entry_list find_sibling_groups(const struct catalog *catalog) {
    entry_list groups = {0};
    struct idmap seen = {0}, sibling_counts = {0};
    array_each(entry, &catalog->entries) {
        if (siblings_key(entry) && (*idmap_slot(&seen, (uintptr_t)entry->member.recording->strict_group))++ == 0) {
            ++*idmap_slot(&sibling_counts, siblings_key(entry));
            array_push(&groups, entry);
        }
    }
    array_keep_if(group, &groups, idmap_get(&sibling_counts, siblings_key(*group)) > 1);
    idmap_free(&seen);
    idmap_free(&sibling_counts);
    return groups;
}

/* Returns the paths that select just that strict group: a pattern for each of its recordings. */
static const char *paths_of_strict_group(struct arena *arena, const struct catalog *catalog,
                                         const struct run_member *group) {
    const struct run_member *last = NULL;
    const char *list = "";
    size_t count = 0;
    array_each(entry, &catalog->entries) {
        const struct run_member *recording = entry->member.recording;
        if (!entry->in_trace_folder || recording->strict_group != group || recording == last)
            continue;
        last = recording;
        if (++count <= MAX_PATHS_NAMED)
            list = arena_printf(arena, "%s %s.*.zst", list,
                                recording_path(arena, folder_of(arena, entry->path), &recording->identity));
    }
    if (count > MAX_PATHS_NAMED)
        return arena_printf(arena, "%s and those of %zu more processes", list, count - MAX_PATHS_NAMED);
    return count ? list : " its own files, in a folder by themselves";
}

static void note_possibly_separate_jobs(struct discovery *discovery, const struct catalog *catalog) {
    struct arena *arena = &discovery->arena;
    entry_list groups = find_sibling_groups(catalog);
    const char *list = NULL;
    for (size_t i = 0; i < MIN(groups.count, MAX_PATHS_NAMED); i++) {
        const struct run_member *first = groups.items[i]->member.recording;
        text_append(arena, &list, ", ", "%s (pid %ld)", program_of(first), first->identity.pid);
    }
    if (list)
        discovery_add_note(
            discovery,
            "This merges %zu parts that may be separate jobs, such as a sweep's trials, as all that joins them is "
            "the program that started them: %s%s. To see one alone, give its segments; for the first,%s",
            groups.count, list, groups.count > MAX_PATHS_NAMED ? " and more" : "",
            paths_of_strict_group(arena, catalog, groups.items[0]->member.recording->strict_group));
    array_free(&groups);
}

static uint64_t rank_key(const struct identity *identity, int64_t rank) {
    return identity_key_add(identity->job, (int64_t[]){identity->world_size, rank}, 2 * sizeof rank);
}

/* Whether the report lacks a rank that some other process with its job's id has. */
static bool omits_ranks(const struct catalog *catalog) {
    struct idmap present = {0}; /* each rank, and rank -1 for its job */
    array_each(entry, &catalog->entries) {
        const struct identity *identity = &entry->member.identity;
        if (entry->wanted && identity->job && identity->world_size) {
            *idmap_slot(&present, rank_key(identity, -1)) = true;
            *idmap_slot(&present, rank_key(identity, identity->rank)) = true;
        }
    }
    bool omits = false;
    array_each(entry, &catalog->entries) {
        const struct identity *identity = &entry->member.identity;
        omits |=
            idmap_get(&present, rank_key(identity, -1)) && !idmap_get(&present, rank_key(identity, identity->rank));
    }
    idmap_free(&present);
    return omits;
}

/* A user who names segments one by one means to read only a part of the run, and gets no note. */
static void note_missing_processes(struct discovery *discovery, const struct catalog *catalog) {
    int64_t present = 0, known = 0;
    const struct run_member *last = NULL;
    array_each(entry, &catalog->entries) {
        const struct run_member *recording = entry->member.recording;
        if (!entry->wanted)
            continue;
        known = MAX(known, entry->scope == SCOPE_SEGMENT ? 0 : recording->identity.run_processes);
        present += recording->identity.gpu_work_ns && recording != last;
        last = recording;
    }
    if (present < known)
        array_push(&discovery->losses,
                   arena_printf(&discovery->arena,
                                "The run had %ld processes, and this has %ld of them. Copy " TRACE_FOLDER
                                "/ too, or take the run away with `zernel pack`.",
                                known, present));
}

void run_notes_add(struct discovery *discovery, const struct catalog *catalog) {
    if (catalog->outdated_link)
        discovery_add_note(discovery,
                           "This is the job that ended last. It was killed, so the file %s still holds an earlier one.",
                           catalog->outdated_link);
    note_merged(discovery, catalog);
    note_possibly_separate_jobs(discovery, catalog);
    note_other_runs(discovery, catalog);
    if (omits_ranks(catalog))
        discovery_add_note(
            discovery,
            "Ranks that are missing here have traces with this job's id in " TRACE_FOLDER
            ", but those may be another job's, so they were not read. If the hosts' clocks differ, or two jobs "
            "have one id, name this run's files in that folder.");
    note_missing_processes(discovery, catalog);
}
