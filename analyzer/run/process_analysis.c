#include "run/process_analysis.h"

#include "analysis/analysis.h"
#include "base/number_list.h"
#include "select/narrow.h"

/* For the progress bar, these are shares of the work that is left. Opening counts only in formats that load whole. */
static const double OPENING_SHARE = 0.9, FIRST_PASS_SHARE = 0.3;

static int read_filtered(struct process_analysis *analysis, struct event_filter *filter, struct range_search *search) {
    struct slice_sink sink =
        selection_filters_events(&analysis->options->selection) ? event_filter_sink(filter) : filter->next;
    if (search)
        sink = range_search_sink(search, sink);
    int rc = analysis->importer->read(analysis->reader, &sink, &analysis->err);
    event_filter_finish(filter);
    return rc;
}

static enum outcome first_pass(struct process_analysis *analysis) {
    const struct selection *selection = &analysis->options->selection;
    struct step_finder *finder = step_finder_begin(&analysis->trace, &analysis->options->steps);
    struct event_filter filter = {&analysis->trace, .spec = &analysis->spec, .next = step_finder_sink(finder),
                                  .first_cut_op_submitted_ns = INT64_MAX};
    /* Only the ops can tell which steps the last bound cuts short. */
    filter.next.host_only &= analysis->spec.time_bounds.end_ns == INT64_MAX;
    struct range_search search = {.trace = &analysis->trace, .pattern = selection->range};

    progress_phase(analysis->input.progress, FIRST_PASS_SHARE);
    enum outcome outcome =
        read_filtered(analysis, &filter, selection->range ? &search : NULL) ? OUTCOME_FAILED : OUTCOME_READ;
    analysis->steps = step_finder_finish(finder);
    keep_unbroken_steps(&analysis->steps, &analysis->trace.health);
    keep_steps_in_bounds(&analysis->steps, analysis->spec.time_bounds, filter.first_cut_op_submitted_ns);
    if (!outcome && selection->steps &&
        narrow_to_steps(&analysis->spec, &analysis->steps, selection->steps, &analysis->err))
        outcome = OUTCOME_EMPTY;
    if (!outcome && selection->range && narrow_to_range(&analysis->spec, &search, &analysis->err))
        outcome = OUTCOME_EMPTY;
    if (analysis->spec.by_launch)
        keep_steps_within(&analysis->steps, &analysis->spec.host_times);
    range_search_free(&search);
    return outcome;
}

static enum outcome second_pass(struct process_analysis *analysis) {
    const struct selection *selection = &analysis->options->selection;
    analysis->spec.devices = selection->devices; /* the first pass takes all, since devices share their steps */
    analysis->pass = pass_begin(&analysis->trace, &analysis->steps, analysis->options->optional);
    pass_context(analysis->pass)->wants_flame_graph = analysis->options->wants_flame_graph;
    pass_context(analysis->pass)->wants_timeline = analysis->options->wants_timeline;
    struct event_filter filter = {&analysis->trace, .spec = &analysis->spec, .next = pass_sink(analysis->pass)};
    progress_phase(analysis->input.progress, 1);
    if (read_filtered(analysis, &filter, NULL) < 0)
        return OUTCOME_FAILED;
    if (!selection_filters_events(selection))
        return OUTCOME_READ;

    analysis->trace.health.launches_minus_ops = filter.launches_minus_ops;
    keep_unfinished_calls_within(&analysis->trace, &analysis->spec);
    if (selection->devices && !filter.device_events) {
        error_set(&analysis->err, "it has no work or memory on that device");
        return OUTCOME_OTHER_DEVICE;
    }
    if (!filter.events && !analysis->trace.unfinished_calls.count) {
        error_set(&analysis->err, "it has no CUDA call or GPU work then");
        return OUTCOME_EMPTY;
    }
    return OUTCOME_READ;
}

static enum outcome set_time_bounds(struct process_analysis *analysis) {
    const struct selection *selection = &analysis->options->selection;
    analysis->spec = (struct filter_spec){.time_bounds = ALL_TIME};
    if (!selection_is_by_time(selection))
        interval_set_add(&analysis->spec.host_times, ALL_TIME);
    else if (narrow_to_time(&analysis->spec, selection, analysis->importer->extent(analysis->reader), &analysis->err))
        return OUTCOME_EMPTY;
    return OUTCOME_READ;
}

static enum outcome open_trace(struct process_analysis *analysis) {
    trace_init(&analysis->trace);
    progress_phase(analysis->input.progress, OPENING_SHARE);
    analysis->importer =
        analysis->input.regions ? &zernel_importer : importer_for(analysis->input.paths[0], &analysis->err);
    analysis->reader =
        analysis->importer ? analysis->importer->open(&analysis->input, &analysis->trace, &analysis->err) : NULL;
    if (!analysis->reader)
        return OUTCOME_FAILED;
    int64_t rank = analysis->trace.rank;
    if (number_list_holds(analysis->options->selection.ranks, rank))
        return OUTCOME_READ;
    error_set(&analysis->err, rank == UNKNOWN ? "it has no rank" : "it is rank %ld", rank);
    return OUTCOME_OTHER_RANK;
}

void process_analysis_read(struct process_analysis *analysis) {
    enum outcome outcome = analysis->reader ? OUTCOME_READ : open_trace(analysis);
    outcome = outcome ?: set_time_bounds(analysis);
    outcome = outcome ?: first_pass(analysis);
    analysis->outcome = outcome ?: second_pass(analysis);
    progress_phase(analysis->input.progress, 1);
    progress_report(analysis->input.progress, 1, 1);
}

void process_analysis_finish(struct process_analysis *analysis, struct summary *summary) {
    pass_finish(analysis->pass, summary, analysis->input.paths[0], analysis->importer->format);
    (*array_last(&summary->processes))->selected = interval_set_bounds(&analysis->spec.host_times);
}

int process_analysis_export(struct process_analysis *analysis, struct error *err) {
    if (!analysis->options->optional.begin_rereading)
        return 0;
    pass_begin_rereading(analysis->pass);
    struct event_filter filter = {&analysis->trace, .spec = &analysis->spec, .next = pass_sink(analysis->pass)};
    int rc = read_filtered(analysis, &filter, NULL);
    pass_finish_rereading(analysis->pass);
    if (rc < 0)
        *err = analysis->err;
    return rc;
}

void process_analysis_free(struct process_analysis *analysis) {
    if (analysis->pass)
        pass_free(analysis->pass);
    steps_free(&analysis->steps);
    array_free(&analysis->spec.host_times);
    if (analysis->reader)
        analysis->importer->close(analysis->reader);
    trace_free(&analysis->trace);
    *analysis = (struct process_analysis){0};
}

void process_analysis_rewind(struct process_analysis *analysis) {
    struct process_analysis kept = {analysis->input, analysis->options, .trace = analysis->trace,
                                    .importer = analysis->importer, .reader = analysis->reader};
    analysis->reader = NULL;
    analysis->trace = (struct trace){0};
    process_analysis_free(analysis);
    *analysis = kept;
}
