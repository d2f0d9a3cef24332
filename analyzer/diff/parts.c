/* What a change is made of: the uses of the GPU's time, the kernels and their categories, and the user's lines. */
#include <math.h>

#include <assert.h>

#include "diff/diff.h"

/* What a run's totals are divided by: the steady steps of all its GPUs, or just the GPUs. */
static int64_t portions_of(const struct diff *diff, enum side side) {
    int64_t count = 0;
    array_each(timeline, &diff_run(diff, side)->timing.timelines) {
        if (timeline->device == UNKNOWN)
            continue;
        count += !diff->by_step;
        array_each(group, &timeline->groups) {
            count += diff->by_step && !group->warm_up ? group->count : 0;
        }
    }
    return count;
}

static void add_uses(struct diff *diff, enum side side) {
    double total_ns[TIME_CATEGORY_COUNT] = {0}, ops = 0, count = 0;
    array_each(timeline, &diff_run(diff, side)->timing.timelines) {
        const struct step_group *group = timeline_steady_group(timeline, diff->changes.items[0].kinds[side]);
        if (timeline->device == UNKNOWN || (diff->by_step && !group))
            continue;
        const struct time_breakdown *usage = diff->by_step ? &group->device : &timeline->whole;
        double weight = diff->by_step ? (double)group->count : 1;
        for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++)
            total_ns[category] += weight * (double)usage->category_ns[category];
        ops += weight * (double)usage->launches;
        count += weight;
    }
    for (enum time_category category = 0; category < TIME_CATEGORY_COUNT; category++) {
        struct diff_part *part = array_at(&diff->uses, category);
        part->name = time_category_name(category);
        part->category = category;
        part->ns[side] = count ? llround(total_ns[category] / count) : 0;
    }
    diff->ops[side] = count ? ops / count : 0;
}

static void add_kernels(struct diff *diff, enum side side, int64_t portions, struct strtab *names) {
    array_each(kernel, &diff_run(diff, side)->kernels) {
        struct diff_part *own = array_at(&diff->kernels, strtab_id(names, kernel->name) - 1);
        own->name = kernel->name;
        own->kernel = kernel;
        own->ns[side] = (diff->by_step ? kernel->steady_ns : kernel->durations.total) / portions;
        own->ops[side] = (double)(diff->by_step ? kernel->steady_count : kernel->count) / (double)portions;

        struct diff_part *category = array_at(&diff->categories, kernel->category);
        category->name = category_name(kernel->category);
        accumulate(&category->ns[side], own->ns[side]);
        category->ops[side] += own->ops[side];
    }
}

/* Lines */

struct line {
    const struct site *site;
    int64_t ns, idle_ns; /* the first includes the second */
    double ops;
};

typedef ARRAY(struct line) line_list;

/* Two checkouts have different folders, and an edit moves the lines below it. So a place is a file's name and a
 * function. */
static int compare_places(const struct site *a, const struct site *b) {
    const char *a_file = a->file ?: a->module ?: "", *b_file = b->file ?: b->module ?: "";
    int order = strcmp(basename(a_file), basename(b_file)) ?: strcmp(a->function ?: a->label, b->function ?: b->label);
    if (order || !a->library || !b->library)
        return order ?: COMPARE(!!a->library, !!b->library);
    return compare_places(a->library, b->library) ?: COMPARE(a->library->line, b->library->line);
}

static int by_place(const void *left, const void *right) {
    const struct site *a = ((const struct line *)left)->site, *b = ((const struct line *)right)->site;
    return compare_places(a, b) ?: COMPARE(a->line, b->line) ?: strcmp(a->label, b->label);
}

/* A site's idle time in the steady steps, made to add up to the same as the uses of the mean step. */
static int64_t usual_idle_ns(const struct idle_site *row, const struct time_breakdown *recorded,
                             const struct time_breakdown *usual) {
    double share = (double)row->steady_ns / (double)MAX(recorded->category_ns[row->cause], 1);
    return llround(MIN(share, 1) * (double)MIN(usual->category_ns[row->cause], EVENT_VALUE_MAX));
}

static line_list lines_of(const struct diff *diff, enum side side, int64_t portions) {
    const struct summary *run = diff_run(diff, side);
    line_list lines = {0};
    struct strtab labels = {0};
    array_reserve(&lines, MAX(run->sites.count, 1));
    array_each(row, &run->sites) {
        *array_at(&lines, strtab_id(&labels, row->site->label) - 1) =
            (struct line){row->site, (diff->by_step ? row->work.steady_gpu_ns : row->work.gpu_ns) / portions,
                          .ops = (double)(diff->by_step ? row->work.steady_ops : row->work.ops) / (double)portions};
    }
    struct time_breakdown recorded = {0}, usual = {0};
    array_each(timeline, &run->timing.timelines) {
        struct time_breakdown own = timeline_usual_breakdown(timeline);
        breakdown_add(&recorded, &timeline->steady);
        breakdown_add(&usual, &own);
    }
    array_each(row, &run->timing.idle_sites) {
        struct line *line = array_at(&lines, strtab_id(&labels, row->site->label) - 1);
        int64_t idle_ns = (diff->by_step ? usual_idle_ns(row, &recorded, &usual) : row->total_ns) / portions;
        line->site = row->site;
        accumulate(&line->idle_ns, idle_ns);
        accumulate(&line->ns, idle_ns);
    }
    strtab_free(&labels);

    size_t kept = 0;
    array_each(line, &lines) {
        if (line->ns && strcmp(line->site->kind, "none") != 0)
            lines.items[kept++] = *line;
    }
    lines.count = kept;
    array_sort(&lines, by_place);
    return lines;
}

static void add_line(struct diff *diff, const struct line *a, const struct line *b) {
    assert(a || b);
    struct diff_part part = {.name = (b ?: a)->site->label};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct line *line = side == SIDE_A ? a : b;
        if (line) {
            part.sites[side] = line->site;
            part.ns[side] = line->ns;
            part.idle_ns[side] = line->idle_ns;
            part.ops[side] = line->ops;
        }
    }
    array_push(&diff->lines, part);
}

static double unlikeness(const struct line *a, const struct line *b) {
    double a_ns = (double)(a->ns - a->idle_ns), b_ns = (double)(b->ns - b->idle_ns);
    return fabs(a->ops - b->ops) / (a->ops + b->ops + 1) + fabs(a_ns - b_ns) / (a_ns + b_ns + 1);
}

/* Pairs the lines of one place in order. A side with lines to spare skips one if its next is the better match. */
static void pair_lines(struct diff *diff, const struct line *a, size_t a_left, const struct line *b, size_t b_left) {
    while (a_left || b_left) {
        bool only_a = !b_left || (a_left > b_left && unlikeness(a + 1, b) < unlikeness(a, b));
        bool only_b = !a_left || (b_left > a_left && unlikeness(a, b + 1) < unlikeness(a, b));
        add_line(diff, only_b ? NULL : a++, only_a ? NULL : b++);
        a_left -= !only_b;
        b_left -= !only_a;
    }
}

static size_t lines_at(const line_list *lines, size_t from, const struct site *place) {
    size_t to = from;
    while (to < lines->count && compare_places(lines->items[to].site, place) == 0)
        to++;
    return to - from;
}

static void add_lines(struct diff *diff, const int64_t portions[SIDE_COUNT]) {
    line_list a = lines_of(diff, SIDE_A, portions[SIDE_A]), b = lines_of(diff, SIDE_B, portions[SIDE_B]);
    /* Against a trace with no stacks, every line would seem to have come or gone. */
    for (size_t i = 0, j = 0; a.count && b.count && (i < a.count || j < b.count);) {
        bool a_first = j == b.count || (i < a.count && compare_places(a.items[i].site, b.items[j].site) < 0);
        const struct site *place = a_first ? a.items[i].site : b.items[j].site;
        size_t a_count = lines_at(&a, i, place), b_count = lines_at(&b, j, place);
        pair_lines(diff, a.items + i, a_count, b.items + j, b_count);
        i += a_count;
        j += b_count;
    }
    array_free(&a);
    array_free(&b);
}

static int by_change(const void *left, const void *right) {
    const struct diff_part *a = left, *b = right;
    return COMPARE(llabs(part_change_ns(b)), llabs(part_change_ns(a)))
               ?: COMPARE(b->ns[SIDE_A], a->ns[SIDE_A]) ?: strcmp(a->name, b->name);
}

static void rank(part_list *parts) {
    size_t kept = 0;
    array_each(part, parts) {
        if (part->ns[SIDE_A] || part->ns[SIDE_B])
            parts->items[kept++] = *part;
    }
    parts->count = kept;
    array_sort(parts, by_change);
}

void diff_explain(struct diff *diff) {
    const int64_t portions[SIDE_COUNT] = {portions_of(diff, SIDE_A), portions_of(diff, SIDE_B)};
    if (!portions[SIDE_A] || !portions[SIDE_B])
        return;
    struct strtab kernel_names = {0};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        add_uses(diff, side);
        add_kernels(diff, side, portions[side], &kernel_names);
    }
    strtab_free(&kernel_names);
    add_lines(diff, portions);
    rank(&diff->uses);
    rank(&diff->categories);
    rank(&diff->kernels);
    rank(&diff->lines);
}
