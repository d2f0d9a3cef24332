#include "run/discover.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/inputs.h"
#include "base/text.h"
#include "import/file_reader.h"
#include "import/pack/records.h"
#include "run/run_notes.h"

enum { MAX_SKIPPED_NAMED = 3 };

struct search {
    struct discovery *discovery;
    struct arena *arena;
    struct catalog catalog;
    struct strtab seen; /* files of other formats, and folders, by device and inode */
    size_t skipped;
    const char *first_skipped;
};

static void note_skipped(struct search *search, const struct error *why) {
    search->first_skipped = search->first_skipped ?: arena_strdup(search->arena, why->message);
    if (++search->skipped <= MAX_SKIPPED_NAMED)
        discovery_add_note(search->discovery, "Skipped %s.", why->message);
}

enum path_role { PATH_FOLDER, PATH_REQUESTED_SEGMENTS, PATH_NEARBY_SEGMENTS, PATH_FILE };

/* Gives the same id each time for one file in one role, or 0 if the file does not exist. */
static uint32_t path_id(struct search *search, const char *path, enum path_role role) {
    struct stat status;
    if (stat(*path ? path : ".", &status) < 0)
        return 0;
    const uint64_t key[] = {status.st_dev, status.st_ino, role};
    return strtab_intern(&search->seen, (const char *)key, sizeof key);
}

static bool is_new(struct search *search, const char *path, enum path_role role) {
    size_t known = search->seen.texts.count;
    return path_id(search, path, role) > known;
}

static bool is_named_like_other_format(const char *name) {
    static const char *const endings[] = {".json",      ".json.gz",    ".json.zst", ".sqlite",
                                          ".sqlite.gz", ".sqlite.zst", PACK_SUFFIX};
    return array_find(ending, array_of(endings), text_ends_with(name, *ending));
}

static const char *join_path(struct search *search, const char *folder, const char *name) {
    return arena_printf(search->arena, "%s%s%s", folder, !*folder || text_ends_with(folder, "/") ? "" : "/", name);
}

/* A job's folder holds much else, so only regular files that are named like traces are looked at. */
static int list_folder(struct search *search, const char *folder, path_list *paths, struct error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return error_set(err, "%s: %m", folder);
    for (int i = 0; i < count; free(entries[i++])) {
        const char *name = entries[i]->d_name;
        if (*name == '.' || !(text_ends_with(name, ".zst") || is_named_like_other_format(name)))
            continue;
        const char *path = join_path(search, folder, name);
        if (entries[i]->d_type == DT_REG || is_regular_file(path))
            array_push(paths, path);
    }
    free(entries);
    return 0;
}

/* `shared` has the fields that all the new entries get. */
static void add_segments(struct search *search, const path_list *paths, const struct catalog_entry *shared) {
    array_each(path, paths) {
        struct error why;
        if (is_named_like_other_format(*path))
            continue;
        struct catalog_entry *entry = catalog_add(&search->catalog, *path, &why);
        if (!entry) {
            note_skipped(search, &why);
            continue;
        }
        entry->folder = shared->folder;
        entry->scope = shared->scope;
        entry->in_trace_folder = shared->in_trace_folder;
    }
}

/* Returns the id that the entries of that trace.d/ have. */
static uint32_t add_trace_folder(struct search *search, const char *folder, enum requested_scope scope) {
    enum path_role role = scope == SCOPE_NONE ? PATH_NEARBY_SEGMENTS : PATH_REQUESTED_SEGMENTS;
    bool is_unread = is_new(search, folder, role);
    struct catalog_entry shared = {.folder = path_id(search, folder, role), .scope = scope, .in_trace_folder = true};
    path_list paths = {0};
    struct error why;
    if (is_unread && list_folder(search, folder, &paths, &why) < 0)
        note_skipped(search, &why);
    add_segments(search, &paths, &shared);
    array_free(&paths);
    return shared.folder;
}

static int add_other_format(struct search *search, const char *path, bool named, struct error *err) {
    if (!is_new(search, path, PATH_FILE))
        return 0;
    const char **paths = arena_copy(search->arena, &path, sizeof path);
    struct contents contents = {0};
    int rc = importer_list_contents(path, &contents, err);
    if (rc == 0) {
        inputs_add(path);
        array_each(part, &contents.parts) {
            array_push(&search->discovery->processes,
                       (struct found_process){{paths, 1, .part = part->id}, .named = named && !part->dispensable});
        }
        array_each(note, &contents.notes.texts) {
            discovery_add_note(search->discovery, "%s", *note);
        }
        array_each(loss, &contents.losses.texts) {
            array_push(&search->discovery->losses, arena_strdup(search->arena, *loss));
        }
    }
    contents_free(&contents);
    return rc;
}

/* Moves the files of other formats out of `paths`. A .zst can be a segment, a pack, or another format compressed. */
static path_list take_other_formats(path_list *paths) {
    path_list others = {0};
    size_t kept = 0;
    array_each(path, paths) {
        struct error ignored;
        if (is_named_like_other_format(*path) ||
            (importer_for(*path, &ignored) ?: &zernel_importer) != &zernel_importer)
            array_push(&others, *path);
        else
            paths->items[kept++] = *path;
    }
    paths->count = kept;
    return others;
}

bool is_own_json(const char *path) {
    static const char *const beginnings[] = {
        "{\"traceEvents\":[{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":1,\"tid\":0,\"args\":{\"name\":\"",
        "{\n  \"schema\": 1,\n  \"simulated\":",
    };
    char head[128] = "";
    struct error ignored;
    struct file_reader *file = file_reader_open(path, &ignored);
    bool is_read = file && file_reader_read(file, head, sizeof head - 1, &ignored) > 0;
    file_reader_close(file);
    return is_read && (text_starts_with(head, beginnings[0]) || text_starts_with(head, beginnings[1]));
}

static void add_other_formats(struct search *search, const path_list *paths, bool wants_own_exports) {
    array_each(path, paths) {
        struct error why;
        if (is_own_json(*path) == wants_own_exports && add_other_format(search, *path, false, &why) < 0)
            note_skipped(search, &why);
    }
}

static int add_folder(struct search *search, const char *folder, struct error *err) {
    path_list paths = {0};
    if (!is_new(search, folder, PATH_FOLDER))
        return 0;
    if (list_folder(search, folder, &paths, err) < 0)
        return -1;
    size_t known_segments = search->catalog.entries.count;
    size_t known_processes = search->discovery->processes.count;
    path_list others = take_other_formats(&paths);
    struct catalog_entry shared = {
        .folder = add_trace_folder(search, join_path(search, folder, TRACE_FOLDER), SCOPE_LATEST_RUN)
                      ?: path_id(search, folder, PATH_FOLDER),
        .scope = SCOPE_LATEST_RUN,
        .in_trace_folder = is_in_trace_folder(join_path(search, folder, ".")),
    };
    add_segments(search, &paths, &shared);
    array_free(&paths);

    /* JSON beside Zernel's own traces is the job's settings, or a second recording of the same work. */
    bool has_segments = search->catalog.entries.count > known_segments;
    if (has_segments && array_find(path, &others, !is_own_json(*path)))
        discovery_add_note(search->discovery, "%s has Zernel traces, so its traces of other formats were not read.",
                           folder);
    if (!has_segments)
        add_other_formats(search, &others, false);
    if (!has_segments && search->discovery->processes.count == known_processes)
        add_other_formats(search, &others, true);
    array_free(&others);
    if (has_segments || search->discovery->processes.count > known_processes)
        return 0;
    if (search->first_skipped)
        return error_set(err, "%s", search->first_skipped);
    return error_set(
        err, "%s: there are no traces (*.zst, *" PACK_SUFFIX ", *.json[.gz], *.sqlite[.gz]) in this folder", folder);
}

bool is_in_trace_folder(const char *path) {
    char *folder = must_have(strndup(path, (size_t)(basename(path) - path)));
    char *real = realpath(*folder ? folder : ".", NULL);
    /* The name is checked too, since trace.d may be a symbolic link to another disk. */
    bool is_inside = (real && strcmp(basename(real), TRACE_FOLDER) == 0) || strcmp(folder, TRACE_FOLDER "/") == 0 ||
                     text_ends_with(folder, "/" TRACE_FOLDER "/");
    free(folder);
    free(real);
    return is_inside;
}

static const char *folder_of(struct search *search, const char *path) {
    return arena_strndup(search->arena, path, (size_t)(basename(path) - path));
}

/* Returns the trace.d/ beside a file. For a symbolic link with none, it is the one beside or around the target. */
static const char *trace_folder_of(struct search *search, const char *path) {
    const char *beside = join_path(search, folder_of(search, path), TRACE_FOLDER);
    char target[PATH_MAX];
    if (access(beside, F_OK) == 0 || !realpath(path, target))
        return beside;
    return is_in_trace_folder(target) ? folder_of(search, target)
                                      : join_path(search, folder_of(search, target), TRACE_FOLDER);
}

static int add_file(struct search *search, const char *path, struct error *err) {
    const struct importer *importer = importer_for(path, err);
    if (!importer)
        return -1;
    if (importer != &zernel_importer)
        return add_other_format(search, path, true, err);

    bool in_trace_folder = is_in_trace_folder(path);
    uint32_t folder = in_trace_folder ? 0 : add_trace_folder(search, trace_folder_of(search, path), SCOPE_NONE);
    struct catalog_entry *entry = catalog_add(&search->catalog, path, err);
    if (!entry)
        return -1;
    entry->folder = folder;
    entry->scope = in_trace_folder ? SCOPE_SEGMENT : SCOPE_GROUP;
    entry->in_trace_folder = in_trace_folder;
    entry->named = true;
    return 0;
}

/* The path trace.d/<host>.<pid>.<start> names a recording, not a file. Returns whether that recording exists. */
static bool add_recording(struct search *search, const char *path) {
    struct identity named;
    if (!is_in_trace_folder(path) ||
        !identity_from_name(&named, arena_printf(search->arena, "%s.0.zst", basename(path))))
        return false;
    add_trace_folder(search, basename(path) == path ? "." : folder_of(search, path), SCOPE_NONE);
    bool is_found = false;
    array_each(entry, &search->catalog.entries) {
        if (entry->scope == SCOPE_NONE && identity_compare_recordings(&entry->member.identity, &named) == 0) {
            entry->scope = SCOPE_GROUP;
            entry->named = is_found = true;
        }
    }
    return is_found;
}

static void gather_processes(struct search *search) {
    struct discovery *discovery = search->discovery;
    const char **paths = arena_alloc(search->arena, search->catalog.entries.count * sizeof *paths);
    struct file_region *regions = arena_alloc(search->arena, search->catalog.entries.count * sizeof *regions);
    const struct run_member *last = NULL;
    open_segments_reserve(&discovery->segments, &search->catalog);
    array_each(entry, &search->catalog.entries) {
        const struct run_member *member = &entry->member;
        bool continues = last && last->recording == member->recording;
        bool is_repeat = continues && last->identity.segment == member->identity.segment;
        if (!entry->wanted || is_repeat || !open_segments_add(&discovery->segments, entry, regions))
            continue;
        if (!continues) {
            const struct identity *identity = arena_copy(search->arena, &member->recording->identity, sizeof *identity);
            array_push(&discovery->processes,
                       (struct found_process){{paths, .regions = regions, .has_subgroups = member->run->has_subgroups},
                                              .identity = identity});
        }
        regions++;
        *paths++ = entry->path;
        array_last(&discovery->processes)->input.path_count++;
        array_last(&discovery->processes)->named |= entry->named;
        discovery->has_several_hosts |= last && strcmp(last->identity.host, member->identity.host) != 0;
        last = member;
    }
}

static int add_path(struct search *search, const char *path, struct error *err) {
    struct stat status;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode) ? add_folder(search, path, err) : add_file(search, path, err);
    int error = errno;
    return add_recording(search, path) ? 0 : error_set(err, "%s: %s", path, strerror(error));
}

static int search_paths(struct search *search, const char *const *paths, size_t path_count, struct error *err) {
    for (size_t i = 0; i < path_count; i++)
        if (add_path(search, arena_strdup(search->arena, paths[i]), err) < 0)
            return -1;
    catalog_choose(&search->catalog, search->discovery->is_following);
    gather_processes(search);
    if (!search->discovery->processes.count)
        return error_set(err, "%s: the trace was deleted as it was being opened", paths[0]);

    run_notes_add(search->discovery, &search->catalog);
    if (search->skipped > MAX_SKIPPED_NAMED)
        discovery_add_note(search->discovery, "Other files that were skipped: %zu.",
                           search->skipped - MAX_SKIPPED_NAMED);
    return 0;
}

int discover(struct discovery *discovery, const char *const *paths, size_t path_count, struct error *err) {
    struct search search = {.discovery = discovery, .arena = &discovery->arena};
    int rc = search_paths(&search, paths, path_count, err);
    catalog_free(&search.catalog);
    strtab_free(&search.seen);
    return rc;
}

void discovery_print_notes(struct discovery *discovery) {
    array_each(note, &discovery->notes) {
        fprintf(stderr, "zernel: %s\n", text_printable(&discovery->arena, *note));
    }
    array_each(loss, &discovery->losses) {
        fprintf(stderr, "zernel: %s\n", text_printable(&discovery->arena, *loss));
    }
}

void discovery_free(struct discovery *discovery) {
    array_free(&discovery->processes);
    array_free(&discovery->notes);
    array_free(&discovery->losses);
    open_segments_free(&discovery->segments);
    arena_free(&discovery->arena);
}
