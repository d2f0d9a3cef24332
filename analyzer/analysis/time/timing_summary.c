#include "analysis/summary.h"

const char *time_category_name(enum time_category category) {
#define IDLE_KEY(name, key) key,
    static const char *const names[TIME_CATEGORY_COUNT] = {"compute", "communication", "copy", IDLE_CAUSES(IDLE_KEY)};
    return names[category];
}

const char *phase_name(enum phase phase) {
    static const char *const names[PHASE_COUNT] = {
        [PHASE_INPUT] = "input",         [PHASE_UPLOAD] = "upload",     [PHASE_COMPUTE] = "compute",
        [PHASE_FORWARD] = "forward",     [PHASE_BACKWARD] = "backward", [PHASE_COMMUNICATION] = "communication",
        [PHASE_OPTIMIZER] = "optimizer", [PHASE_SAMPLING] = "sampling", [PHASE_SYNC] = "sync",
    };
    return names[phase];
}

const char *step_kind_name(enum step_kind kind) {
    static const char *const names[STEP_KIND_COUNT] = {
        [STEP_OTHER] = "step",      [STEP_TRAIN] = "train",   [STEP_EVAL] = "eval",
        [STEP_PREFILL] = "prefill", [STEP_DECODE] = "decode", [STEP_MIXED] = "mixed",
    };
    return names[kind];
}

int64_t breakdown_sum(const struct time_breakdown *breakdown, enum time_category from, enum time_category to) {
    int64_t total_ns = 0;
    for (enum time_category category = from; category < to; category++)
        accumulate(&total_ns, breakdown->category_ns[category]);
    return total_ns;
}

void breakdown_add(struct time_breakdown *into, const struct time_breakdown *from) {
    for (int category = 0; category < TIME_CATEGORY_COUNT; category++)
        accumulate(&into->category_ns[category], from->category_ns[category]);
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        accumulate(&into->busy_ns[phase], from->busy_ns[phase]);
        accumulate(&into->idle_ns[phase], from->idle_ns[phase]);
    }
    into->launches += from->launches;
}

struct time_breakdown timeline_usual_breakdown(const struct device_timeline *timeline) {
    double total_ns[TIME_CATEGORY_COUNT] = {0};
    struct time_breakdown breakdown = {.launches = timeline->steady.launches};
    array_each(group, &timeline->groups) {
        for (enum time_category category = 0; category < TIME_CATEGORY_COUNT && !group->warm_up; category++)
            total_ns[category] += (double)group->device.category_ns[category] * (double)group->count;
    }
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
        breakdown.category_ns[category] = (int64_t)MIN(total_ns[category], (double)EVENT_VALUE_MAX);
    return breakdown;
}

static int by_identity(const void *left, const void *right) {
    const struct idle_site *a = left, *b = right;
    return COMPARE(a->cause, b->cause) ?: strcmp(a->site->label, b->site->label);
}

static int by_time(const void *left, const void *right) {
    const struct idle_site *a = left, *b = right;
    return COMPARE(b->steady_ns, a->steady_ns) ?: COMPARE(b->total_ns, a->total_ns) ?: by_identity(a, b);
}

void timing_summary_sort(struct timing_summary *timing) {
    array_sort(&timing->idle_sites, by_identity);
    size_t kept = 0;
    array_each(row, &timing->idle_sites) {
        struct idle_site *last = kept ? &timing->idle_sites.items[kept - 1] : NULL;
        if (last && by_identity(last, row) == 0) {
            last->gaps += row->gaps;
            accumulate(&last->total_ns, row->total_ns);
            accumulate(&last->steady_ns, row->steady_ns);
        } else {
            timing->idle_sites.items[kept++] = *row;
        }
    }
    timing->idle_sites.count = kept;
    array_sort(&timing->idle_sites, by_time);
}

void timing_summary_free(struct timing_summary *timing) {
    array_each(timeline, &timing->timelines) {
        array_free(&timeline->steps);
        array_free(&timeline->groups);
        array_free(&timeline->slow_steps);
    }
    array_free(&timing->timelines);
    array_free(&timing->idle_sites);
    histogram_free(&timing->queue_depths);
}
