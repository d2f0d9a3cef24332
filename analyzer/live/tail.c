#include "live/tail.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SLICE_EVENTS = 512 };

struct segment_file {
    const char *name;
    int descriptor;
    struct identity identity;
};

typedef ARRAY(struct segment_file) segment_file_list;

/* Ops at the start of the time shown were launched before it. */
static int64_t time_to_keep(int64_t last_ns) {
    return last_ns + last_ns / 2;
}

static int open_segment(struct segment_file *segment, const char *name, struct error *err) {
    *segment = (struct segment_file){name, .descriptor = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (segment->descriptor < 0)
        return error_set(err, "%s: %m", name);
    const char *damage =
        identity_read(&segment->identity, segment->descriptor, lseek(segment->descriptor, 0, SEEK_END));
    if (!damage)
        return 0;
    close(segment->descriptor);
    return error_set(err, "%s: its first chunk is damaged: %s", name, damage);
}

static bool is_same_recording(const struct identity *a, const struct identity *b) {
    return identity_compare_recordings(a, b) == 0;
}

static bool is_followed_by(const struct identity *earlier, const struct identity *later) {
    return is_same_recording(earlier, later) && earlier->segment + 1 == later->segment;
}

/* Returns whether the segment belongs before those that have been opened, which are newest first. */
static bool is_needed(const struct tail *tail, const segment_file_list *newer, const struct identity *segment,
                      int64_t last_ns) {
    if (is_same_recording(&tail->identity, segment) && segment->segment <= tail->identity.segment)
        return false;
    if (!newer->count)
        return true;
    /* The one before the newest is always taken: a job that has gone idle may have its last events there. */
    return is_followed_by(segment, &array_last(newer)->identity) &&
           (newer->count == 1 || segment->last_seen_ns >= newer->items->identity.last_seen_ns - time_to_keep(last_ns));
}

static void add_segment(struct tail *tail, const struct segment_file *segment) {
    array_push(&tail->names, arena_strdup(&tail->arena, segment->name));
    array_push(&tail->regions,
               (struct file_region){.path = arena_printf(&tail->arena, "/proc/self/fd/%d", segment->descriptor)});
    array_push(&tail->descriptors, segment->descriptor);
    tail->identity = segment->identity;
}

int tail_extend(struct tail *tail, const struct found_process *process, int64_t last_ns, struct error *err) {
    segment_file_list newer = {0};
    struct segment_file segment;
    for (size_t i = process->input.path_count; i > 0 && open_segment(&segment, process->input.paths[i - 1], err) == 0;
         i--) {
        if (!is_needed(tail, &newer, &segment.identity, last_ns)) {
            close(segment.descriptor);
            break;
        }
        array_push(&newer, segment);
    }
    if (newer.count && !is_followed_by(&tail->identity, &array_last(&newer)->identity))
        tail_free(tail);
    while (newer.count)
        add_segment(tail, &newer.items[--newer.count]);
    array_free(&newer);
    tail->has_subgroups = process->input.has_subgroups;
    return tail->names.count ? 0 : -1;
}

static void close_before(struct tail *tail, size_t end) {
    for (; tail->first_open < end; tail->first_open++)
        close(tail->descriptors.items[tail->first_open]);
}

static void describe_input(struct tail *tail, const struct run_options *options) {
    for (size_t i = tail->first_open; i < tail->regions.count; i++) {
        struct stat status;
        if (fstat(tail->descriptors.items[i], &status) == 0)
            tail->regions.items[i].size_bytes = status.st_size;
    }
    tail->analysis.input = (struct input){
        .paths = tail->names.items,
        .path_count = tail->names.count,
        .regions = tail->regions.items,
        .symbols = &options->symbols,
        .slice_events = SLICE_EVENTS,
        .threads = 1,
        .is_live = true,
        .has_subgroups = tail->has_subgroups,
    };
}

int tail_analyze(struct tail *tail, const struct run_options *options, struct error *err) {
    struct process_analysis *analysis = &tail->analysis;
    process_analysis_rewind(analysis);
    describe_input(tail, options);
    if (!analysis->reader) {
        trace_init(&analysis->trace);
        analysis->importer = &zernel_importer;
        analysis->reader = zernel_importer.open(&analysis->input, &analysis->trace, err);
    }
    if (!analysis->reader ||
        zernel_read_appended(analysis->reader, time_to_keep(options->selection.last_ns), &tail->progress, err) < 0)
        return -1;
    close_before(tail, tail->progress.first_segment);

    /* With no recent event, everything is selected, since there may still be memory in use or a call that is stuck. */
    tail->options = *options;
    tail->options.selection.last_ns = tail->progress.quiet_ns == UNKNOWN ? 0 : options->selection.last_ns;
    analysis->options = &tail->options;
    process_analysis_read(analysis);
    if (analysis->outcome == OUTCOME_READ)
        return 0;
    *err = analysis->err;
    return -1;
}

void tail_free(struct tail *tail) {
    process_analysis_free(&tail->analysis);
    close_before(tail, tail->descriptors.count);
    array_free(&tail->names);
    array_free(&tail->regions);
    array_free(&tail->descriptors);
    arena_free(&tail->arena);
    *tail = (struct tail){0};
}
