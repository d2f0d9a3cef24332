#include "run/process_analysis.h"

#include "analysis/analysis.h"
#include "base/number_list.h"
#include "import/zernel/zernel.h"
#include "select/narrow.h"

/* Of what is left of the work, for the progress bar. Opening reports only in formats that load whole. */
static const double OPENING_SHARE = 0.9, FIRST_PASS_SHARE = 0.3;

static int read_sifted(struct study *study, struct sieve *sieve, struct range_search *search) {
    struct slice_sink sink = selection_sifts(&study->options->selection) ? sieve_sink(sieve) : sieve->next;
    if (search)
        sink = range_search_sink(search, sink);
    int rc = study->importer->read(study->reader, &sink, &study->err);
    sieve_finish(sieve);
    return rc;
}

static enum outcome first_pass(struct study *study) {
    const struct selection *selection = &study->options->selection;
    struct step_finder *finder = step_finder_begin(&study->trace, &study->options->steps);
    struct sieve sieve = {&study->trace, .mesh = &study->mesh, .next = step_finder_sink(finder),
                          .cut_short_ns = INT64_MAX};
    /* Only the ops can tell which steps the end of a window cuts short. */
    sieve.next.host_only &= study->mesh.window.end_ns == INT64_MAX;
    struct range_search search = {.trace = &study->trace, .pattern = selection->range};

    progress_phase(study->input.progress, FIRST_PASS_SHARE);
    enum outcome outcome =
        read_sifted(study, &sieve, selection->range ? &search : NULL) ? OUTCOME_FAILED : OUTCOME_FOLDED;
    study->steps = step_finder_finish(finder);
    keep_unbroken_steps(&study->steps, &study->trace.health);
    keep_steps_in_window(&study->steps, study->mesh.window, sieve.cut_short_ns);
    if (!outcome && selection->steps && narrow_to_steps(&study->mesh, &study->steps, selection->steps, &study->err))
        outcome = OUTCOME_EMPTY;
    if (!outcome && selection->range && narrow_to_range(&study->mesh, &search, &study->err))
        outcome = OUTCOME_EMPTY;
    if (study->mesh.by_launch)
        keep_steps_within(&study->steps, &study->mesh.host);
    range_search_free(&search);
    return outcome;
}

static enum outcome second_pass(struct study *study) {
    const struct selection *selection = &study->options->selection;
    study->mesh.devices = selection->devices; /* only now, since all devices share their steps */
    study->pass = pass_begin(&study->trace, &study->steps);
    pass_subject(study->pass)->wants_profile = study->options->wants_profile;
    pass_subject(study->pass)->wants_timeline = study->options->wants_timeline;
    struct sieve sieve = {&study->trace, .mesh = &study->mesh, .next = pass_sink(study->pass)};
    progress_phase(study->input.progress, 1);
    if (read_sifted(study, &sieve, NULL) < 0)
        return OUTCOME_FAILED;
    if (!selection_sifts(selection))
        return OUTCOME_FOLDED;

    study->trace.health.launches_parted = sieve.launches_parted;
    keep_unfinished_calls_within(&study->trace, &study->mesh);
    if (selection->devices && !sieve.device_events) {
        error_set(&study->err, "it has no work or memory on that device");
        return OUTCOME_OTHER_DEVICE;
    }
    if (!sieve.events && !study->trace.unfinished_calls.count) {
        error_set(&study->err, "it has no CUDA call or GPU work then");
        return OUTCOME_EMPTY;
    }
    return OUTCOME_FOLDED;
}

#define EXTEND(extent, view, start, end)                            \
    array_each(event, view) {                                       \
        (extent)->start_ns = MIN((extent)->start_ns, event->start); \
        (extent)->end_ns = MAX((extent)->end_ns, event->end);       \
    }

static void measure(void *context, const struct slice *slice) {
    struct interval *extent = context;
    EXTEND(extent, &slice->calls, start_ns, end_ns)
    EXTEND(extent, &slice->ops, start_ns, end_ns)
    EXTEND(extent, &slice->ranges, start_ns, end_ns)
}

static enum outcome set_window(struct study *study) {
    const struct selection *selection = &study->options->selection;
    study->mesh = (struct mesh){.window = ALL_TIME};
    if (selection_is_by_time(selection)) {
        struct interval extent = {INT64_MAX, 0};
        progress_phase(study->input.progress, 0);
        if (study->importer->extent)
            extent = study->importer->extent(study->reader);
        else if (study->importer->read(study->reader, &(struct slice_sink){.take = measure, .context = &extent},
                                       &study->err))
            return OUTCOME_FAILED;
        if (narrow_to_time(&study->mesh, selection, extent, &study->err))
            return OUTCOME_EMPTY;
    }
    stretches_add(&study->mesh.host, study->mesh.window);
    return OUTCOME_FOLDED;
}

static enum outcome open_trace(struct study *study) {
    trace_init(&study->trace);
    progress_phase(study->input.progress, OPENING_SHARE);
    study->importer = study->input.places ? &zernel_importer : importer_for(study->input.paths[0], &study->err);
    study->reader = study->importer ? study->importer->open(&study->input, &study->trace, &study->err) : NULL;
    if (!study->reader)
        return OUTCOME_FAILED;
    int64_t rank = study->trace.rank;
    if (number_list_holds(study->options->selection.ranks, rank))
        return OUTCOME_FOLDED;
    error_set(&study->err, rank == UNKNOWN ? "it has no rank" : "it is rank %ld", rank);
    return OUTCOME_OTHER_RANK;
}

void study_fold(struct study *study) {
    study->outcome = (study->reader ? OUTCOME_FOLDED : open_trace(study)) ?: set_window(study) ?: first_pass(study) ?: second_pass(study);
    progress_phase(study->input.progress, 1);
    progress_report(study->input.progress, 1, 1);
}

void study_finish(struct study *study, struct summary *summary) {
    pass_finish(study->pass, summary, study->input.paths[0], study->importer->format);
    (*array_last(&summary->processes))->selected = stretches_hull(&study->mesh.host);
}

int study_visit(struct study *study, struct error *err) {
    const struct visitor *visitor = study->options->visitor;
    if (!visitor)
        return 0;
    visitor->begin(visitor->context, pass_subject(study->pass));
    struct sieve sieve = {&study->trace, .mesh = &study->mesh,
                          .next = {.take = visitor->take, .context = visitor->context}};
    int rc = read_sifted(study, &sieve, NULL);
    visitor->end(visitor->context);
    if (rc < 0)
        *err = study->err;
    return rc;
}

void study_free(struct study *study) {
    if (study->pass)
        pass_free(study->pass);
    steps_free(&study->steps);
    array_free(&study->mesh.host);
    if (study->reader)
        study->importer->close(study->reader);
    trace_free(&study->trace);
    *study = (struct study){0};
}

void study_rewind(struct study *study) {
    struct study kept = {study->input, study->options, .trace = study->trace, .importer = study->importer,
                         .reader = study->reader};
    study->reader = NULL;
    study->trace = (struct trace){0};
    study_free(study);
    *study = kept;
}
