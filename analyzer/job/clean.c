#include "job/clean.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/inputs.h"
#include "job/profile/profile.h"
#include "report/sections.h"
#include "run/discover.h"
#include "run/run_notes.h"
#include "runs/store.h"

struct clean_state {
    const struct clean_options *options;
    struct report *report;
    struct table *table;
    size_t deleted, kept; /* in a dry run, `deleted` counts the runs that would be */
    int64_t deleted_bytes, kept_bytes;
    bool has_failed;
};

/* The runs that --keep counts together: those of one trace.d/, or of all the folders in one zernel-runs/. */
struct run_set {
    bool is_saved;
    size_t later; /* how many newer runs have been seen that did work and have ended */
};

/* A folder in which `zernel profile run` saved a run: zernel-runs/<program>-<number>/. */
struct saved_folder {
    const char *path;
    int64_t modified_ns; /* of its trace */
};
typedef ARRAY(struct saved_folder) saved_list;

static int by_latest(const void *left, const void *right) {
    const struct saved_folder *a = left, *b = right;
    return COMPARE(b->modified_ns, a->modified_ns) ?: strverscmp(b->path, a->path);
}

/* Lists the folders in `parent` that have a trace, the latest first. */
static saved_list saved_folders_list(struct arena *arena, const char *parent) {
    saved_list folders = {0};
    struct dirent **entries = NULL;
    int count = scandir(parent, &entries, NULL, NULL);
    for (int i = 0; i < count; free(entries[i++])) {
        const char *path = arena_printf(arena, "%s/%s", parent, entries[i]->d_name);
        struct stat status;
        if (*entries[i]->d_name == '.' || lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
            stat(arena_printf(arena, "%s/" TRACE_FOLDER, path), &status) != 0)
            continue;
        /* If trace.zst is missing, the time remains that of trace.d/. */
        stat(arena_printf(arena, "%s/" TRACE_DEFAULT_NAME, path), &status);
        array_push(&folders, (struct saved_folder){path, timespec_ns(status.st_mtim)});
    }
    free(entries);
    array_sort(&folders, by_latest);
    return folders;
}

/* A traced run has its folder's path as ZERNEL_RUN. Runs saved by release 0.1.0 do not, so only the form of their name
 * can be checked. */
static bool saved_folder_is_renamed(const char *folder, const struct run_info *run) {
    char path[PATH_MAX];
    if (run->leader->identity.run)
        return !realpath(folder, path) || identity_key_of(path) != run->leader->identity.run;
    const char *dash = strrchr(strrchr(folder, '/'), '-');
    return !dash || fact_number(dash + 1, 0) == 0;
}

/* Returns the path of the timeline that Zernel exported into the folder, or NULL. */
static const char *saved_timeline(struct arena *arena, const char *folder, int64_t *size_bytes) {
    const char *path = arena_printf(arena, "%s/" SAVED_TIMELINE, folder);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) || !is_own_json(path))
        return NULL;
    *size_bytes = status.st_size;
    return path;
}

/* A script may clean up between the processes of its run. */
static bool is_own_run(const struct run_info *run) {
    identity_key own = identity_key_of(getenv("ZERNEL_RUN") ?: "");
    return own && run->leader->identity.run == own;
}

/* Returns NULL if the run may be deleted. */
static const char *why_kept(const struct clean_options *options, const struct run_set *set, const char *parent,
                            const struct stored_run *stored) {
    const struct run_info *run = stored->run;
    if (!run_is_over(run))
        return run->is_running ? "may be running" : "its parent is running";
    if (is_own_run(run))
        return "ZERNEL_RUN names it";
    if (stored->is_user_named || (set->is_saved && saved_folder_is_renamed(parent, run)))
        return "has another name";
    if (stored->has_other_owner)
        return "another user's";
    if (options->keep &&
        ((stored->is_linked && !set->is_saved) || (set->later < options->keep && run_has_gpu_work(run))))
        return "latest";
    return options->older_than_ns && stored->modified_ns > clock_ns(CLOCK_REALTIME) - options->older_than_ns ? "recent"
                                                                                                             : NULL;
}

static const char *path_in(struct arena *arena, const char *folder, const char *name) {
    return strcmp(folder, ".") == 0 ? name : arena_printf(arena, "%s/%s", folder, name);
}

static void clean_run(struct clean_state *state, const struct run_set *set, const char *parent,
                      const struct store *store, const struct stored_run *stored) {
    struct arena *arena = &state->report->arena;
    const struct run_info *run = stored->run;
    const char *path = run_path(arena, path_in(arena, parent, TRACE_FOLDER), run);
    const char *kept = why_kept(state->options, set, parent, stored);
    int64_t timeline_bytes = 0;
    const char *timeline = set->is_saved && stored->is_linked ? saved_timeline(arena, parent, &timeline_bytes) : NULL;
    int64_t size_bytes = (int64_t)stored->size_bytes + timeline_bytes;
    bool deletes = !kept && !state->options->is_dry_run;
    if (deletes && (!store_delete(store, stored) || (timeline && unlink(timeline) != 0)) && errno != ENOENT) {
        CAUTION(state->report, "Cannot delete %s: %s.", path, strerror(errno));
        kept = "cannot be deleted";
        state->has_failed = true;
    }
    *(kept ? &state->kept : &state->deleted) += 1;
    *(kept ? &state->kept_bytes : &state->deleted_bytes) += size_bytes;
    table_add_row(state->table, NUMBER(run->last_seen_ns), TEXT(run_end_in_words(arena, run)), NUMBER(size_bytes),
                  NUMBER((int64_t)run->processes), TEXT(kept), NUMBER(deletes && !kept),
                  TEXT(arena_strdup(arena, run->leader->identity.program)), TEXT(path));
}

/* The user may name the trace.d/ itself. That may be a symbolic link, whose ".." is elsewhere. */
static const char *parent_of(struct arena *arena, const char *name) {
    if (strcmp(basename(arena_strdup(arena, name)), TRACE_FOLDER) == 0)
        return dirname(arena_strdup(arena, name));
    return is_in_trace_folder(arena_printf(arena, "%s/.", name)) ? arena_printf(arena, "%s/..", name) : name;
}

static int clean_store(struct clean_state *state, struct run_set *set, const char *parent, struct error *err) {
    struct store store = {.trace = TRACE_DEFAULT_NAME, .user = geteuid() ?: (uid_t)-1};
    int rc = 0;
    if (!store_open(&store, AT_FDCWD, parent) && (store.parent < 0 || errno != ENOENT))
        rc = errno == ENOTDIR && is_regular_file(parent)
                 ? error_set(err, "%s is a file; give the folder that holds " TRACE_FOLDER "/", parent)
                 : error_set(err, "cannot read %s: %m",
                             store.parent < 0 ? parent : path_in(&state->report->arena, parent, TRACE_FOLDER));
    for (size_t i = store.run_count; i-- > 0;) {
        const struct stored_run *stored = &store.runs[i];
        clean_run(state, set, parent, &store, stored);
        set->later += run_has_gpu_work(stored->run) && run_is_over(stored->run);
    }
    store_close(&store);
    return rc;
}

static int clean_folder(struct clean_state *state, const char *name, struct error *err) {
    struct arena *arena = &state->report->arena;
    const char *parent = parent_of(arena, name);
    int rc = clean_store(state, &(struct run_set){0}, parent, err);
    bool holds_saved = is_same_file(name, arena_printf(arena, "%s/../" SAVED_RUNS_FOLDER, name));
    saved_list folders = saved_folders_list(arena, holds_saved ? name : path_in(arena, name, SAVED_RUNS_FOLDER));
    struct run_set saved = {.is_saved = true};
    array_each(folder, &folders) {
        rc = rc ?: clean_store(state, &saved, folder->path, err);
    }
    array_free(&folders);
    return rc;
}

int clean_folders(const struct clean_options *options, const char *const *folders, size_t count,
                  const struct output *output, struct report *report, struct error *err) {
    static const struct column columns[] = {
        {"last_seen_ns", NULL, .type = COLUMN_DURATION},
        {NULL, "Last seen", .type = COLUMN_TEXT},
        {"bytes", "Size", .type = COLUMN_BYTES},
        {"processes", "Processes", .type = COLUMN_COUNT, .expendable = 2},
        {"kept", "Kept", .type = COLUMN_TEXT},
        {"deleted", NULL, .type = COLUMN_FLAG},
        {"program", "Program", .type = COLUMN_TEXT, .expendable = 1},
        {"path", "Run", .type = COLUMN_PATH},
    };
    struct clean_state state = {options, .report = report};
    state.table = report_add_table(report, columns, .key = "runs", .title = "Runs");
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = clean_folder(&state, folders[i], err);
    HEADLINE(report, "%s %zu run%s (%s), and %s %zu (%s).", options->is_dry_run ? "Would delete" : "Deleted",
             state.deleted, state.deleted == 1 ? "" : "s", units_bytes(state.deleted_bytes).text,
             options->is_dry_run ? "keep" : "kept", state.kept, units_bytes(state.kept_bytes).text);
    /* One bad folder must not hide what was deleted from those before it. */
    if (rc == 0 || state.deleted)
        rc |= output_write(output, report, err);
    return rc ?: state.has_failed;
}
