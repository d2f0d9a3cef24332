/* Finds digests, and makes one summary of them. They are unpacked on every core, and added in order. */
#include <dirent.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/inputs.h"
#include "base/number_list.h"
#include "base/parallel.h"
#include "base/text.h"
#include "digest/codec.h"
#include "format/trace_chunk.h"
#include "import/importer.h"

struct source {
    const char *path;
    bool named; /* if not, failing to read it does not stop the rest */
};

struct slot {
    byte_list content;
    uint32_t version;
    uint64_t fingerprint;
    int rc;
    struct error err;
};

struct merger {
    const struct run_options *options;
    struct summary *summary;
    struct error *err;
    ARRAY(struct source) sources;
    struct slot *slots;
    size_t slot_count;
    struct idmap seen;     /* by fingerprint */
    finding_list findings; /* of each process in turn */
};

static int is_digest_entry(const struct dirent *entry) {
    return entry->d_name[0] != '.' && text_ends_with(entry->d_name, DIGEST_SUFFIX);
}

static bool folder_means_digests(const char *path) {
    DIR *listing = opendir(path);
    bool has_digest = false, has_trace = false;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        has_digest |= is_digest_entry(entry);
        has_trace |= text_ends_with(entry->d_name, ".zst") || strcmp(entry->d_name, TRACE_FOLDER) == 0;
    }
    if (listing)
        closedir(listing);
    return has_digest && !has_trace;
}

static bool begins_like_digest(const char *path) {
    char head[sizeof DIGEST_SIGNATURE] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool does = fread(head, sizeof head - 1, 1, file) == 1 && strcmp(head, DIGEST_SIGNATURE) == 0;
    fclose(file);
    return does;
}

bool digests_lie_at(const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    return S_ISDIR(status.st_mode)
               ? folder_means_digests(path)
               : text_ends_with(path, DIGEST_SUFFIX) || (S_ISREG(status.st_mode) && begins_like_digest(path));
}

static int add_source(struct merger *merger, const char *path) {
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode)) {
        array_push(&merger->sources, (struct source){path, true});
        return 0;
    }
    struct dirent **entries;
    int count = scandir(path, &entries, is_digest_entry, versionsort);
    if (count < 0)
        return error_set(merger->err, "%s: %m", path);
    for (int i = 0; i < count; i++) {
        const char *slash = text_ends_with(path, "/") ? "" : "/";
        array_push(
            &merger->sources,
            (struct source){arena_printf(&merger->summary->arena, "%s%s%s", path, slash, entries[i]->d_name), false});
        free(entries[i]);
    }
    free(entries);
    return count ? 0
                 : error_set(merger->err, "%s: it has no digests, and digests are read only with other digests", path);
}

static void load(void *user_data, size_t index) {
    struct merger *merger = user_data;
    struct slot *slot = &merger->slots[index % merger->slot_count];
    inputs_add(merger->sources.items[index].path);
    slot->rc = digest_load(merger->sources.items[index].path, &slot->content, &slot->version, &slot->err);
    if (slot->rc == 0)
        slot->fingerprint = XXH3_64bits(slot->content.items, slot->content.count);
}

static void add_transfer(struct transfer_summary *into, const struct transfer_summary *from) {
    accumulate(&into->count, from->count);
    accumulate(&into->bytes, from->bytes);
    accumulate(&into->timed_count, from->timed_count);
    accumulate(&into->timed_bytes, from->timed_bytes);
    accumulate(&into->total_ns, from->total_ns);
}

static void add_totals(struct summary *summary, const struct summary *part) {
    array_each(row, &part->kernels) {
        struct kernel_summary *kernel = summary_kernel(summary, row->name);
        accumulate(&kernel->count, row->count);
        histogram_merge(&kernel->durations, &row->durations);
    }
    array_each(row, &part->calls) {
        struct call_summary *call = summary_call(summary, row->name);
        accumulate(&call->failed, row->failed);
        histogram_merge(&call->durations, &row->durations);
    }
    for (int direction = 0; direction < DIRECTION_COUNT; direction++)
        for (int memory = 0; memory < HOST_MEMORY_COUNT; memory++)
            add_transfer(&summary->transfers[direction][memory], &part->transfers[direction][memory]);
    add_transfer(&summary->memsets, &part->memsets);

    histogram_merge(&summary->launch.kernel_calls, &part->launch.kernel_calls);
    histogram_merge(&summary->launch.graph_calls, &part->launch.graph_calls);
    histogram_merge(&summary->launch.delays, &part->launch.delays);
    histogram_merge(&summary->timing.queue_depths, &part->timing.queue_depths);
#define ADD_LAUNCH_TOTAL(field) accumulate(&summary->launch.field, part->launch.field);
    LAUNCH_TOTALS(ADD_LAUNCH_TOTAL)
    array_append(&summary->failed_launches, &part->failed_launches);
    array_append(&summary->timing.idle_sites, &part->timing.idle_sites);
}

#define MOVE_ROWS(to, from, owner)  \
    do {                            \
        array_each(row, from) {     \
            row->process = (owner); \
        }                           \
        array_append(to, from);     \
        (from)->count = 0;          \
    } while (0)

static void add_process(struct merger *merger, struct summary *part, struct diagnosis *diagnosis) {
    struct summary *summary = merger->summary;
    struct process_summary *process = part->processes.items[--part->processes.count];
    process->selected = ALL_TIME;
    array_push(&summary->processes, process);
    MOVE_ROWS(&summary->devices, &part->devices, process);
    MOVE_ROWS(&summary->timing.timelines, &part->timing.timelines, process);
    MOVE_ROWS(&summary->memory, &part->memory, process);
    if (diagnosis->joint.process_count)
        array_push(&diagnosis->findings, diagnosis->joint);
    MOVE_ROWS(&merger->findings, &diagnosis->findings, process);
    add_totals(summary, part);
}

static int decode(struct merger *merger, const char *path, struct slot *slot) {
    if ((*idmap_slot(&merger->seen, slot->fingerprint))++)
        return 0;
    struct summary part = {0};
    struct diagnosis diagnosis = {0};
    struct codec codec = {.version = slot->version,
                          .next = slot->content.items,
                          .end = slot->content.items + slot->content.count,
                          .owner = merger->summary};
    code_digest(&codec, &part, &diagnosis);
    int rc = codec.failed || codec.next != codec.end ? digest_damaged(path, &slot->err) : 0;
    if (rc == 0 && number_list_holds(merger->options->selection.ranks, part.processes.items[0]->rank))
        add_process(merger, &part, &diagnosis);
    diagnosis_free(&diagnosis);
    summary_free(&part);
    return rc;
}

static int add(void *user_data, size_t index) {
    struct merger *merger = user_data;
    struct summary *summary = merger->summary;
    const struct source *source = &merger->sources.items[index];
    struct slot *slot = &merger->slots[index % merger->slot_count];
    if (slot->rc == 0 && decode(merger, source->path, slot) == 0)
        return 0;
    if (source->named || !summary->notes.count)
        *merger->err = slot->err;
    array_push(&summary->notes,
               (struct process_note){NOTE_LOSS, arena_printf(&summary->arena, "Left out %s.", slot->err.message)});
    return source->named ? -1 : 0;
}

static int add_all(struct merger *merger) {
    size_t threads = merger->options->threads ?: parallel_cores();
    merger->slot_count = MIN(merger->sources.count, 4 * threads);
    merger->slots = xcalloc(merger->slot_count, sizeof *merger->slots);
    int rc = parallel_in_order(
        &(struct ordered_work){merger->sources.count, threads, merger->slot_count, load, add, .user_data = merger});
    for (size_t i = 0; i < merger->slot_count; i++)
        array_free(&merger->slots[i].content);
    free(merger->slots);

    if (rc < 0 || merger->summary->processes.count)
        return rc;
    return merger->summary->notes.count
               ? -1
               : error_set(merger->err, "no digest has rank %s", merger->options->selection.ranks);
}

static int check_options(const struct run_options *options, struct error *err) {
    const struct step_options *steps = &options->steps;
    if (selection_filters_events(&options->selection) || options->what_ifs.list.count)
        return error_set(err, "digests hold no events to select from or replay; give only --rank, or the traces");
    if (steps->source || steps->range || steps->tokens_per_step || steps->prefill_tokens || steps->decode_tokens)
        return error_set(err, "a digest's steps are already found; give the options on steps to `zernel digest`");
    return 0;
}

static enum step_kind main_kind_of(const struct process_summary *process) {
    const struct step_group *group = process->main_timeline ? timeline_main_group(process->main_timeline) : NULL;
    return group ? group->kind : STEP_OTHER;
}

int digests_merge(const char *const *paths, size_t path_count, const struct run_options *options,
                  struct run_result *run, struct error *err) {
    struct merger merger = {.options = options, .summary = &run->summary, .err = err};
    run->summary.selection = options->selection;
    run->summary.from_digests = true;
    int rc = check_options(options, err);
    for (size_t i = 0; i < path_count && rc == 0; i++)
        rc = add_source(&merger, paths[i]);
    rc = rc ?: add_all(&merger);
    if (rc == 0) {
        run_result_measure(run);
        array_each(finding, &merger.findings) {
            if (finding->step_kind == STEP_KIND_COUNT)
                finding->step_kind = main_kind_of(finding->process);
        }
        diagnose_from_findings(&run->diagnosis, run_evidence(run, NULL), &merger.findings);
    }
    array_free(&merger.sources);
    array_free(&merger.findings);
    idmap_free(&merger.seen);
    return rc;
}
