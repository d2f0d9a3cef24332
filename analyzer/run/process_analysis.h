/* The work on one process: opening it, finding its steps, working out what the selection means for it, and folding
 * that. It touches nothing outside itself until it is finished, so many can be under way at once. */
#pragma once

#include "import/importer.h"
#include "run/run.h"
#include "select/event_filter.h"

/* For all but the first two, the error says why as a clause about "it", the process. */
enum outcome {
    OUTCOME_FOLDED,
    OUTCOME_FAILED, /* the error names the file */
    OUTCOME_EMPTY,  /* it has nothing at the selected times */
    OUTCOME_OTHER_DEVICE,
    OUTCOME_OTHER_RANK,
};

/* Set the first two fields, and zero the rest. */
struct process_analysis {
    struct input input;
    const struct run_options *options;

    enum outcome outcome;
    struct error err;
    struct trace trace;

    const struct importer *importer;
    void *reader;
    struct steps steps;
    struct filter_spec spec;
    struct pass *pass;
};

/* Opens the input, unless it has a reader already. */
void process_analysis_fold(struct process_analysis *analysis);

/* Adds a folded process to the summary. */
void process_analysis_finish(struct process_analysis *analysis, struct summary *summary);

/* Gives the events of a finished process to the export, if the optional analysis is one. */
int process_analysis_export(struct process_analysis *analysis, struct error *err);

/* Leaves it zeroed. */
void process_analysis_free(struct process_analysis *analysis);

/* Frees all but the reader and its trace, so that it can be folded again. */
void process_analysis_rewind(struct process_analysis *analysis);
