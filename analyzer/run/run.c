#include "run/run.h"

#include <sys/stat.h>

#include "base/alloc.h"
#include "base/parallel.h"
#include "run/discover.h"
#include "run/process_analysis.h"

enum {
    DEFAULT_SLICE_EVENTS = 512,   /* few enough to stay in the processor's cache while every analysis goes over them */
    MIN_PROGRESS_BYTES = 2 << 20, /* a smaller run is done too soon for a progress bar to be read */
};

struct run_analysis {
    const struct discovery *discovery;
    const struct run_options *options;
    struct summary *summary;
    struct error *err;
    size_t threads_per_process;
    struct progress_bar bar;
    struct process_analysis *analyses; /* those under way, by index modulo `slots` */
    size_t slots;

    /* These give the error if every process is left out. */
    enum outcome closest_outcome; /* of the process that came closest to being analysed */
    int64_t lowest_rank, highest_rank;
};

/* Returns at least 1, since the progress bar divides by it. */
static double stored_bytes(const struct input *input) {
    double bytes = 1;
    for (size_t i = 0; i < input->path_count; i++) {
        struct stat status;
        bytes += stat(input->paths[i], &status) == 0 ? (double)status.st_size : 0;
    }
    return bytes;
}

static void read_process(void *user_data, size_t index) {
    struct run_analysis *work = user_data;
    struct input input = work->discovery->processes.items[index].input;
    input.symbols = &work->options->symbols;
    input.slice_events = work->options->slice_events ?: DEFAULT_SLICE_EVENTS;
    input.is_live = work->options->is_live;
    input.threads = work->threads_per_process;
    input.progress = &(struct progress){&work->bar, .weight = stored_bytes(&input)};
    struct process_analysis *analysis = &work->analyses[index % work->slots];
    *analysis = (struct process_analysis){input, .options = work->options};
    process_analysis_read(analysis);
    analysis->input.progress = NULL;
}

static void add_note(struct summary *summary, enum note_level level, const char *text) {
    array_push(&summary->notes, (struct process_note){level, arena_strdup(&summary->arena, text)});
}

/* Notes why a process is left out, and sets the error in case no process is left. */
static void leave_out(struct run_analysis *work, const struct process_analysis *analysis) {
    struct arena *arena = &work->summary->arena;
    int64_t rank = analysis->trace.rank;
    const char *name = rank == UNKNOWN || work->discovery->processes.count == 1 ? analysis->input.paths[0]
                                                                                : arena_printf(arena, "rank %ld", rank);
    if (analysis->outcome == OUTCOME_FAILED)
        add_note(work->summary, NOTE_LOSS, arena_printf(arena, "Left out %s.", analysis->err.message));
    if (analysis->outcome == OUTCOME_EMPTY)
        add_note(work->summary, NOTE_INFO,
                 arena_printf(arena, "The selection holds nothing of %s: %s.", name, analysis->err.message));

    if (analysis->outcome == OUTCOME_OTHER_RANK && rank != UNKNOWN) {
        work->lowest_rank = MIN(work->lowest_rank, rank);
        work->highest_rank = MAX(work->highest_rank, rank);
    }
    if (work->closest_outcome && analysis->outcome >= work->closest_outcome)
        return;
    work->closest_outcome = analysis->outcome;
    if (analysis->outcome == OUTCOME_FAILED)
        *work->err = analysis->err;
    else
        error_set(work->err, "the selection holds nothing of %s: %s", name, analysis->err.message);
}

/* A process that the user did not name may fail without stopping the run, so long as another is left. */
static int finish_process(void *user_data, size_t index) {
    struct run_analysis *work = user_data;
    struct process_analysis *analysis = &work->analyses[index % work->slots];
    if (analysis->outcome == OUTCOME_FAILED && work->discovery->processes.items[index].named) {
        *work->err = analysis->err;
        return -1;
    }
    int rc = 0;
    if (analysis->outcome == OUTCOME_READ) {
        process_analysis_finish(analysis, work->summary);
        rc = process_analysis_export(analysis, work->err);
    } else {
        leave_out(work, analysis);
    }
    process_analysis_free(analysis);
    return rc;
}

static int fail_with_no_process(const struct run_analysis *work) {
    if (work->closest_outcome == OUTCOME_OTHER_RANK && work->lowest_rank < work->highest_rank)
        return error_set(work->err, "no process has rank %s; the ranks here run from %ld to %ld",
                         work->options->selection.ranks, work->lowest_rank, work->highest_rank);
    return -1;
}

static int analyze_processes(struct run_analysis *work) {
    size_t count = work->discovery->processes.count, threads = work->options->threads ?: parallel_cores();
    double weight = array_sum_real(process, &work->discovery->processes, stored_bytes(&process->input));
    /* Processes differ in size, so each gets a second thread even if there are enough of them for every core. */
    work->threads_per_process = MAX(threads / count, MIN(threads, 2));
    work->slots = MIN(count, threads + (threads > 1));
    work->analyses = xcalloc(work->slots, sizeof *work->analyses);

    progress_bar_begin(&work->bar, weight >= MIN_PROGRESS_BYTES ? work->options->terminal : NULL, weight);
    int rc = parallel_in_order(
        &(struct ordered_work){count, threads, work->slots, read_process, finish_process, .user_data = work});
    progress_bar_end(&work->bar);

    for (size_t i = 0; i < work->slots; i++)
        process_analysis_free(&work->analyses[i]);
    free(work->analyses);
    return rc == 0 && !work->summary->processes.count ? fail_with_no_process(work) : rc;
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
        rc = analyze_processes(
            &(struct run_analysis){&discovery, options, &run->summary, err, .lowest_rank = INT64_MAX});
    }
    if (rc == 0) {
        run_result_measure(run);
        rc = what_ifs_check(&options->what_ifs, &run->summary, err);
    }
    if (rc == 0)
        diagnose(&run->diagnosis, run_rule_context(run, NULL), &options->what_ifs);
    discovery_free(&discovery);
    return rc;
}

int run_analyze_alone(const struct discovery *discovery, size_t index, const struct run_options *options,
                      struct run_result *run, struct error *err) {
    struct discovery alone = {.processes = {discovery->processes.items + index, 1, 1}};
    if (analyze_processes(&(struct run_analysis){&alone, options, &run->summary, err, .lowest_rank = INT64_MAX}) < 0)
        return -1;
    run_result_measure(run);
    struct rule_context context = run_rule_context(run, NULL);
    context.ranks = NULL;
    diagnose(&run->diagnosis, context, &options->what_ifs);
    return 0;
}
