/* The analysis of one process: it opens the trace, finds the steps, applies the selection and reads the selected
 * events. It changes nothing outside itself until it is finished, so many can be under way at once. */
#pragma once

#include "import/importer.h"
#include "run/run.h"
#include "select/event_filter.h"

/* For the last three, the error is a clause in which "it" is the process. */
enum outcome {
    OUTCOME_READ,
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

/* Opens the input, unless it has a reader already, makes both passes over it, and sets the outcome. */
void process_analysis_read(struct process_analysis *analysis);

/* Adds a process that has been read to the summary. */
void process_analysis_finish(struct process_analysis *analysis, struct summary *summary);

/* Gives the events of a finished process to the export, if the optional analysis is one. */
int process_analysis_export(struct process_analysis *analysis, struct error *err);

/* Leaves it zeroed. */
void process_analysis_free(struct process_analysis *analysis);

/* Frees all but the reader and its trace, so that it can be read again. */
void process_analysis_rewind(struct process_analysis *analysis);
