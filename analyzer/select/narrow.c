#include "select/narrow.h"

#include <fnmatch.h>

#include "base/number_list.h"
#include "base/text.h"
#include "base/units.h"

/* Each interval takes 16 bytes. docs/report.md states the limit. */
enum { MAX_INTERVALS = 1 << 23 };

static void search_slice(void *user_data, const struct slice *slice) {
    struct range_search *search = user_data;
    array_each(range, &slice->ranges) {
        int8_t *matches = array_at(&search->matches, range->name);
        if (!*matches) {
            const char *name = trace_text(search->trace, range->name);
            *matches = strcmp(search->pattern, name) == 0 || fnmatch(search->pattern, name, 0) == 0 ? 1 : -1;
            if (*matches < 0 && range->name && range->kind == RANGE_ANNOTATION &&
                search->example_count < COUNT_OF(search->examples))
                search->examples[search->example_count++] = range->name;
        }
        if (*matches > 0 && search->found.count <= MAX_INTERVALS)
            interval_set_add(&search->found, (struct interval){range->start_ns, range->end_ns});
    }
    search->next.take(search->next.user_data, slice);
}

struct slice_sink range_search_sink(struct range_search *search, struct slice_sink next) {
    search->next = next;
    return (struct slice_sink){search_slice, search, next.only, next.host_only};
}

void range_search_free(struct range_search *search) {
    array_free(&search->matches);
    array_free(&search->found);
}

static int64_t time_of(struct moment moment, int64_t start_ns, int64_t otherwise) {
    return !moment.kind ? otherwise : moment.kind == MOMENT_ON_CLOCK ? moment.ns : start_ns + moment.ns;
}

int narrow_to_time(struct filter_spec *spec, const struct selection *selection, struct interval extent,
                   struct error *err) {
    if (extent.start_ns > extent.end_ns)
        return error_set(err, "it has no events");
    struct interval *bounds = &spec->time_bounds;
    bounds->start_ns = time_of(selection->from, extent.start_ns, 0);
    bounds->end_ns = time_of(selection->to, extent.start_ns, INT64_MAX);
    if (selection->last_ns)
        bounds->start_ns = MAX(extent.end_ns - selection->last_ns, 0);
    if (bounds->start_ns < bounds->end_ns && bounds->start_ns <= extent.end_ns && bounds->end_ns > extent.start_ns) {
        /* A bound beyond every call and op cuts no step short, but it still selects among the samples. */
        interval_set_add(&spec->host_times, *bounds);
        bounds->start_ns = bounds->start_ns > extent.start_ns ? bounds->start_ns : 0;
        bounds->end_ns = bounds->end_ns <= extent.end_ns ? bounds->end_ns : INT64_MAX;
        return 0;
    }
    if (selection->from.kind == MOMENT_ON_CLOCK || selection->to.kind == MOMENT_ON_CLOCK)
        return error_set(err, "it was recorded from @%ld to @%ld", extent.start_ns, extent.end_ns);
    return error_set(err, "it was recorded for only %s", units_duration(extent.end_ns - extent.start_ns).text);
}

static void narrow(struct filter_spec *spec, const interval_set *chosen) {
    interval_set_intersect(&spec->host_times, chosen);
    spec->by_launch = true;
}

int narrow_to_steps(struct filter_spec *spec, const struct steps *steps, const char *list, struct error *err) {
    interval_set chosen = {0};
    bool follows = false;
    array_each(step, &steps->list) {
        bool wanted = number_list_holds(list, step->index);
        if (wanted) /* along with the time since the step before, if that is wanted too */
            interval_set_add(&chosen, (struct interval){follows ? step[-1].end_ns : step->start_ns, step->end_ns});
        follows = wanted;
    }
    narrow(spec, &chosen);
    array_free(&chosen);
    if (spec->host_times.count)
        return 0;
    if (!steps->list.count)
        return error_set(err, "no steps were found in it");
    return error_set(err, "its steps are numbered %u to %u", steps->list.items->index, array_last(&steps->list)->index);
}

static int no_such_range(const struct range_search *search, struct error *err) {
    struct arena arena = {0};
    const char *others = NULL;
    for (size_t i = 0; i < search->example_count; i++)
        text_append(&arena, &others, ", ", "'%.60s'", trace_text(search->trace, search->examples[i]));
    error_set(err, "it has no range of that name%s%s", others ? "; among those it has are " : "", others ?: "");
    arena_free(&arena);
    return -1;
}

int narrow_to_range(struct filter_spec *spec, const struct range_search *search, struct error *err) {
    if (!search->found.count)
        return no_such_range(search, err);
    if (search->found.count > MAX_INTERVALS)
        return error_set(err, "it opens that range over %d times; narrow it by time too", MAX_INTERVALS);
    narrow(spec, &search->found);
    return spec->host_times.count ? 0 : error_set(err, "it does not have that range open then");
}

void keep_steps_in_bounds(struct steps *steps, struct interval bounds, int64_t first_cut_op_submitted_ns) {
    /* The filter passes only whole step marks. A detected step at either bound may be partial. */
    bool detected = steps->source == STEP_SOURCE_DETECT;
    if (detected && steps->list.count && bounds.end_ns != INT64_MAX)
        steps->list.count--;
    if (detected && steps->list.count && bounds.start_ns)
        array_drop_front(&steps->list, 1);
    while (steps->list.count && array_last(&steps->list)->end_ns > first_cut_op_submitted_ns)
        steps->list.count--;
}

void keep_steps_within(struct steps *steps, const interval_set *host) {
    array_keep_if(step, &steps->list, interval_set_covers(host, step->start_ns, step->end_ns));
}

void keep_unbroken_steps(struct steps *steps, const struct health *health) {
    size_t kept = 0, next = 0;
    array_each(step, &steps->list) {
        while (next < health->segment_gaps_ns.count && health->segment_gaps_ns.items[next] < step->start_ns)
            next++;
        if (next == health->segment_gaps_ns.count || health->segment_gaps_ns.items[next] >= step->end_ns)
            steps->list.items[kept++] = *step;
    }
    steps->list.count = kept;
}

void keep_unfinished_calls_within(struct trace *trace, const struct filter_spec *spec) {
    array_keep_if(call, &trace->unfinished_calls, filter_keeps_call(spec, call->start_ns, call->end_ns));
    array_keep_if(call, &trace->unfinished_collectives, filter_keeps_call(spec, call->start_ns, call->end_ns));
}
