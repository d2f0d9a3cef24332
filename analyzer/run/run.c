#include "run/run.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/parallel.h"
#include "run/discover.h"
#include "run/process_analysis.h"

enum {
    DEFAULT_SLICE_EVENTS = 512, /* few enough to stay in the processor's cache while every analysis goes over them */
    LONG_WORK_BYTES = 2 << 20,  /* less is done too soon for a progress bar to be read */
};

struct batch {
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
    struct batch *batch = user_data;
    const struct found_process *process = &batch->discovery->processes.items[index];
    struct progress progress = {.bar = &batch->bar, .weight = weight_of(process)};
    struct process_analysis *analysis = &batch->analyses[index % batch->slots];
    analysis->options = batch->options;
    analysis->input = (struct input){
        .paths = process->paths,
        .path_count = process->path_count,
        .regions = process->regions,
        .part = process->part,
        .symbols = &batch->options->symbols,
        .slice_events = batch->options->slice_events ?: DEFAULT_SLICE_EVENTS,
        .threads = batch->threads_each,
        .is_live = batch->options->is_live,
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
static void leave_out(struct batch *batch, const struct process_analysis *analysis) {
    struct arena *arena = &batch->summary->arena;
    int64_t rank = analysis->trace.rank;
    const char *name = rank == UNKNOWN || batch->discovery->processes.count == 1
                           ? analysis->input.paths[0]
                           : arena_printf(arena, "rank %ld", rank);
    if (analysis->outcome == OUTCOME_FAILED)
        add_note(batch->summary, NOTE_LOSS, arena_printf(arena, "Left out %s.", analysis->err.message));
    if (analysis->outcome == OUTCOME_EMPTY)
        add_note(batch->summary, NOTE_INFO,
                 arena_printf(arena, "The selection holds nothing of %s: %s.", name, analysis->err.message));

    if (analysis->outcome == OUTCOME_OTHER_RANK && rank != UNKNOWN) {
        batch->lowest_rank = MIN(batch->lowest_rank, rank);
        batch->highest_rank = MAX(batch->highest_rank, rank);
    }
    if (batch->nearest && analysis->outcome >= batch->nearest)
        return;
    batch->nearest = analysis->outcome;
    if (analysis->outcome == OUTCOME_FAILED)
        *batch->err = analysis->err;
    else
        error_set(batch->err, "the selection holds nothing of %s: %s", name, analysis->err.message);
}

/* A process that was found rather than named may fail without spoiling the rest, so long as one is left. */
static int finish_process(void *user_data, size_t index) {
    struct batch *batch = user_data;
    struct process_analysis *analysis = &batch->analyses[index % batch->slots];
    if (analysis->outcome == OUTCOME_FAILED && batch->discovery->processes.items[index].named) {
        *batch->err = analysis->err;
        return -1;
    }
    int rc = 0;
    if (analysis->outcome == OUTCOME_FOLDED) {
        process_analysis_finish(analysis, batch->summary);
        rc = process_analysis_export(analysis, batch->err);
    } else {
        leave_out(batch, analysis);
    }
    process_analysis_free(analysis);
    return rc;
}

static int nothing_left(const struct batch *batch) {
    if (batch->nearest == OUTCOME_OTHER_RANK && batch->lowest_rank < batch->highest_rank)
        return error_set(batch->err, "no process has rank %s; the ranks here run from %ld to %ld",
                         batch->options->selection.ranks, batch->lowest_rank, batch->highest_rank);
    return -1;
}

static int analyze_processes(struct batch *batch) {
    size_t count = batch->discovery->processes.count, threads = batch->options->threads ?: parallel_cores();
    double weight = 0;
    array_each(process, &batch->discovery->processes) {
        weight += weight_of(process);
    }
    /* Processes differ in size, so each gets a second thread even if there are enough of them for every core. */
    batch->threads_each = MAX(threads / count, MIN(threads, 2));
    batch->slots = MIN(count, threads + (threads > 1));
    batch->analyses = xcalloc(batch->slots, sizeof *batch->analyses);

    progress_bar_begin(&batch->bar, weight >= LONG_WORK_BYTES ? batch->options->terminal : NULL, weight);
    int rc = parallel_in_order(
        &(struct ordered_work){count, threads, batch->slots, fold_process, finish_process, .user_data = batch});
    progress_bar_end(&batch->bar);

    for (size_t i = 0; i < batch->slots; i++)
        process_analysis_free(&batch->analyses[i]);
    free(batch->analyses);
    return rc == 0 && !batch->summary->processes.count ? nothing_left(batch) : rc;
}

int run_analyze(const char *const *paths, size_t path_count, const struct run_options *options, struct run_result *run,
                struct error *err) {
    struct discovery discovery = {0};
    run->summary.selection = options->selection;
    run->choices = options->choices;
    int rc = discover(&discovery, paths, path_count, err);
    if (rc == 0) {
        array_each(loss, &discovery.losses) {
            add_note(&run->summary, NOTE_LOSS, *loss);
        }
        array_each(note, &discovery.notes) {
            add_note(&run->summary, NOTE_INFO, *note);
        }
        if (precision_choices_note(options->choices))
            add_note(&run->summary, NOTE_INFO, precision_choices_note(options->choices));
        rc = analyze_processes(&(struct batch){&discovery, options, &run->summary, err, .lowest_rank = INT64_MAX});
    }
    if (rc == 0) {
        run_result_measure(run);
        rc = what_ifs_check(&options->what_ifs, &run->summary, err);
    }
    if (rc == 0)
        diagnose(&run->diagnosis, run_evidence(run, NULL), &options->what_ifs);
    discovery_free(&discovery);
    return rc;
}

int run_analyze_alone(const struct discovery *discovery, size_t index, const struct run_options *options,
                      struct run_result *run, struct error *err) {
    struct discovery alone = {.processes = {discovery->processes.items + index, 1, 1}};
    if (analyze_processes(&(struct batch){&alone, options, &run->summary, err, .lowest_rank = INT64_MAX}) < 0)
        return -1;
    run_result_measure(run);
    struct evidence evidence = run_evidence(run, NULL);
    evidence.ranks = NULL;
    diagnose(&run->diagnosis, evidence, &options->what_ifs);
    return 0;
}
