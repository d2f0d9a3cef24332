#include "run/run.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/parallel.h"
#include "findings/across.h"
#include "findings/advise.h"
#include "run/discover.h"
#include "run/process_analysis.h"

enum {
    DEFAULT_SLICE_EVENTS = 512, /* few enough to stay in the processor's cache while every analysis goes over them */
    LONG_WORK_BYTES = 2 << 20,  /* less is done too soon for a progress bar to be read */
};

struct run {
    const struct discovery *discovery;
    const struct run_options *options;
    struct summary *summary;
    struct error *err;
    size_t threads_each;
    struct progress_bar bar;
    struct process_analysis *analyses;
    size_t slots;

    /* Of the processes that have come to nothing: why the one that came nearest did. */
    enum outcome nearest;
    int64_t lowest_rank, highest_rank;
};

static double weight_of(const struct found_process *process) {
    double bytes = 1;
    for (size_t i = 0; i < process->path_count; i++) {
        struct stat status;
        bytes += stat(process->paths[i], &status) == 0 ? (double)status.st_size : 0;
    }
    return bytes;
}

static void fold_process(void *user_data, size_t index) {
    struct run *run = user_data;
    const struct found_process *process = &run->discovery->processes.items[index];
    struct progress progress = {.bar = &run->bar, .weight = weight_of(process)};
    struct process_analysis *analysis = &run->analyses[index % run->slots];
    analysis->options = run->options;
    analysis->input = (struct input){
        .paths = process->paths,
        .path_count = process->path_count,
        .regions = process->regions,
        .part = process->part,
        .symbols = &run->options->symbols,
        .slice_events = run->options->slice_events ?: DEFAULT_SLICE_EVENTS,
        .threads = run->threads_each,
        .is_live = run->options->is_live,
        .has_subgroups = process->has_subgroups,
        .progress = &progress,
    };
    process_analysis_fold(analysis);
    analysis->input.progress = NULL;
}

static void add_note(struct summary *summary, enum note_level level, const char *text) {
    array_push(&summary->notes, (struct process_note){level, arena_strdup(&summary->arena, text)});
}

/* Keeps the error for the case that no process is left. */
static void leave_out(struct run *run, const struct process_analysis *analysis) {
    struct arena *arena = &run->summary->arena;
    int64_t rank = analysis->trace.rank;
    const char *name = rank == UNKNOWN || run->discovery->processes.count == 1 ? analysis->input.paths[0]
                                                                               : arena_printf(arena, "rank %ld", rank);
    if (analysis->outcome == OUTCOME_FAILED)
        add_note(run->summary, NOTE_LOSS, arena_printf(arena, "Left out %s.", analysis->err.message));
    if (analysis->outcome == OUTCOME_EMPTY)
        add_note(run->summary, NOTE_INFO,
                 arena_printf(arena, "The selection holds nothing of %s: %s.", name, analysis->err.message));

    if (analysis->outcome == OUTCOME_OTHER_RANK && rank != UNKNOWN) {
        run->lowest_rank = MIN(run->lowest_rank, rank);
        run->highest_rank = MAX(run->highest_rank, rank);
    }
    if (run->nearest && analysis->outcome >= run->nearest)
        return;
    run->nearest = analysis->outcome;
    if (analysis->outcome == OUTCOME_FAILED)
        *run->err = analysis->err;
    else
        error_set(run->err, "the selection holds nothing of %s: %s", name, analysis->err.message);
}

/* A process that was found rather than named may fail without spoiling the rest, so long as one is left. */
static int finish_process(void *user_data, size_t index) {
    struct run *run = user_data;
    struct process_analysis *analysis = &run->analyses[index % run->slots];
    if (analysis->outcome == OUTCOME_FAILED && run->discovery->processes.items[index].named) {
        *run->err = analysis->err;
        return -1;
    }
    int rc = 0;
    if (analysis->outcome == OUTCOME_FOLDED) {
        process_analysis_finish(analysis, run->summary);
        rc = process_analysis_visit(analysis, run->err);
    } else {
        leave_out(run, analysis);
    }
    process_analysis_free(analysis);
    return rc;
}

static int nothing_left(const struct run *run) {
    if (run->nearest == OUTCOME_OTHER_RANK && run->lowest_rank < run->highest_rank)
        return error_set(run->err, "no process has rank %s; the ranks here run from %ld to %ld",
                         run->options->selection.ranks, run->lowest_rank, run->highest_rank);
    return -1;
}

static int analyze_processes(struct run *run) {
    size_t count = run->discovery->processes.count, threads = run->options->threads ?: parallel_cores();
    double weight = 0;
    array_each(process, &run->discovery->processes) {
        weight += weight_of(process);
    }
    /* Processes differ in size, so each gets a second thread even if there are enough of them for every core. */
    run->threads_each = MAX(threads / count, MIN(threads, 2));
    run->slots = MIN(count, threads + (threads > 1));
    run->analyses = xcalloc(run->slots, sizeof *run->analyses);

    progress_bar_begin(&run->bar, weight >= LONG_WORK_BYTES ? run->options->terminal : NULL, weight);
    int rc = parallel_in_order(
        &(struct ordered_work){count, threads, run->slots, fold_process, finish_process, .user_data = run});
    progress_bar_end(&run->bar);

    for (size_t i = 0; i < run->slots; i++)
        process_analysis_free(&run->analyses[i]);
    free(run->analyses);
    return rc == 0 && !run->summary->processes.count ? nothing_left(run) : rc;
}

int run_analyze(const char *const *paths, size_t path_count, const struct run_options *options, struct summary *summary,
                struct error *err) {
    struct discovery discovery = {0};
    summary->selection = options->selection;
    summary->choices = options->choices;
    int rc = discover(&discovery, paths, path_count, err);
    if (rc == 0) {
        array_each(loss, &discovery.losses) {
            add_note(summary, NOTE_LOSS, *loss);
        }
        array_each(note, &discovery.notes) {
            add_note(summary, NOTE_INFO, *note);
        }
        if (precision_choices_note(options->choices))
            add_note(summary, NOTE_INFO, precision_choices_note(options->choices));
        rc = analyze_processes(&(struct run){&discovery, options, summary, err, .lowest_rank = INT64_MAX});
    }
    if (rc == 0) {
        summary_sort(summary);
        rc = what_ifs_check(&options->what_ifs, summary, err);
    }
    if (rc == 0) {
        advise(summary, &options->what_ifs);
        advise_across_ranks(summary);
    }
    discovery_free(&discovery);
    return rc;
}

int run_analyze_alone(const struct discovery *discovery, size_t index, const struct run_options *options,
                      struct summary *summary, struct error *err) {
    struct discovery alone = {.processes = {discovery->processes.items + index, 1, 1}};
    if (analyze_processes(&(struct run){&alone, options, summary, err, .lowest_rank = INT64_MAX}) < 0)
        return -1;
    summary_sort(summary);
    advise(summary, &options->what_ifs);
    return 0;
}
