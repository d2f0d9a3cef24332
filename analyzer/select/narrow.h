/* Works out the times that a selection stands for in one process. A function that would leave no time at all fails, and
 * its error says why, as a clause in which "it" is the process. */
#pragma once

#include "base/error.h"
#include "model/selection.h"
#include "model/steps.h"
#include "select/event_filter.h"

/* Gathers the times in which a range was open, on any thread. Set the first two fields, and zero the rest. */
struct range_search {
    const struct trace *trace;
    const char *pattern;

    struct slice_sink next;
    ARRAY(int8_t) matches; /* by string id: 1 if so, -1 if not, 0 until it is asked */
    interval_set found;
    uint32_t examples[4]; /* the names of other ranges, for the error message */
    size_t example_count;
};

/* Hands every slice on to the next sink. */
struct slice_sink range_search_sink(struct range_search *search, struct slice_sink next);
void range_search_free(struct range_search *search);

/* Sets the time bounds and the host times. `extent` runs from the process's first event to its last. */
int narrow_to_time(struct filter_spec *spec, const struct selection *selection, struct interval extent,
                   struct error *err);

/* These narrow the spec's host time. */
int narrow_to_steps(struct filter_spec *spec, const struct steps *steps, const char *list, struct error *err);
int narrow_to_range(struct filter_spec *spec, const struct range_search *search, struct error *err);

/* These drop partial steps, which would look like fast ones. */
void keep_steps_in_bounds(struct steps *steps, struct interval bounds, int64_t first_cut_op_submitted_ns);
void keep_steps_within(struct steps *steps, const interval_set *host);

/* Drops each step that spans a missing segment, since it is really parts of two. */
void keep_unbroken_steps(struct steps *steps, const struct health *health);

void keep_unfinished_calls_within(struct trace *trace, const struct filter_spec *spec);
