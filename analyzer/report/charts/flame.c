/* Adds the flame graph's data: its largest frames, each with the total of its callees. */
#include "base/alloc.h"
#include "knowledge/code_owner.h"
#include "report/charts/charts.h"

enum { MAX_NODES = 8000 };

struct node {
    uint32_t frame;
    double share; /* the largest that it has of any weight */
};

/* Returns each frame's total with its callees. Frame 0 is the root, and a parent's id is below its children's. */
static struct weights *sum_weights(const struct flame_graph *flame_graph) {
    struct weights *totals = xcalloc(flame_graph->weights.count, sizeof *totals);
    memcpy(totals, flame_graph->weights.items, flame_graph->weights.count * sizeof *totals);
    for (uint32_t frame = (uint32_t)flame_graph->weights.count - 1; frame; frame--)
        for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
            accumulate(&totals[stacks_parent(&flame_graph->stacks, frame)].of[weight], totals[frame].of[weight]);
    return totals;
}

static double largest_share(const struct weights *part, const struct weights *whole) {
    double share = 0;
    for (enum weight weight = 0; weight < WEIGHT_COUNT; weight++)
        share = weight == WEIGHT_OPS ? share : fmax(share, share_of(part->of[weight], whole->of[weight]));
    return share;
}

/* This puts every frame after its parent. */
static int by_share(const void *left, const void *right) {
    const struct node *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(a->frame, b->frame);
}

static const char *kind_of(const struct flame_graph *flame_graph, const struct location *location) {
    const char *function = strtab_text(&flame_graph->strings, location->function);
    const char *file = strtab_text(&flame_graph->strings, location->file);
    if (location->kind == LOCATION_PYTHON)
        return *file && owner_of_python_file(file) == OWNER_USER ? "own" : "library";
    if (location->kind == LOCATION_NATIVE)
        return *file && owner_of_native_function(function, file) == OWNER_USER ? "own" : "native";
    return "operator";
}

static const char *file_and_line(struct report *report, const struct flame_graph *flame_graph,
                                 const struct location *location) {
    const char *file = path_within_environment(strtab_text(&flame_graph->strings, location->file));
    return !*file ? NULL : location->line ? report_printf(report, "%s:%u", file, location->line) : file;
}

/* Frames of idle time are named "idle: KEY", with the key of the cause. A comma and a thread's state may follow. */
static const char *cause_of(struct report *report, const struct weights *own, const char *name) {
    const char *space = own->of[WEIGHT_IDLE_NS] ? strchr(name, ' ') : NULL;
    return space ? report_printf(report, "%.*s", (int)strcspn(space + 1, ","), space + 1) : NULL;
}

/* The page's title for idle time depends on whether any of it is under a stack that ran during the gap. */
static void note_sampling(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {{"idle_is_sampled", NULL, .type = COLUMN_FLAG}};
    bool is_sampled = false;
    array_each(timeline, &summary->timing.timelines) {
        is_sampled |= array_find(part, &timeline->parts.by_site,
                                 part->activity && (part->activity->own.site || part->activity->other.site)) != NULL;
    }
    table_add_row(report_add_table(report, columns, .chart = "flame_facts"), NUMBER(is_sampled));
}

void chart_flame(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        {"parent", NULL, .type = COLUMN_ID},     {"name", NULL, .type = COLUMN_TEXT},
        {"location", NULL, .type = COLUMN_PATH}, {"kind", NULL, .type = COLUMN_TEXT},
        {"gpu", NULL, .type = COLUMN_DURATION},  {"idle", NULL, .type = COLUMN_DURATION},
        {"memory", NULL, .type = COLUMN_BYTES},  {"cause", NULL, .type = COLUMN_TEXT},
    };
    const struct flame_graph *flame_graph = &summary->flame_graph;
    size_t count = flame_graph->weights.count;
    if (!count)
        return;
    note_sampling(report, summary);
    struct weights *totals = sum_weights(flame_graph);
    struct node *nodes = xcalloc(count, sizeof *nodes);
    for (uint32_t frame = 0; frame < count; frame++)
        nodes[frame] = (struct node){frame, largest_share(&totals[frame], totals)};
    qsort(nodes, count, sizeof *nodes, by_share);

    struct table *table = report_add_table(report, columns, .chart = "flame");
    uint32_t *rows = xcalloc(count, sizeof *rows);
    table_add_row(table, NUMBER(UNKNOWN), TEXT("all"), TEXT(NULL), TEXT("root"), NUMBER(totals->of[WEIGHT_GPU_NS]),
                  NUMBER(totals->of[WEIGHT_IDLE_NS]), NUMBER(totals->of[WEIGHT_PEAK_BYTES]), TEXT(NULL));
    for (uint32_t row = 1; row < MIN(count, MAX_NODES) && nodes[row].share > 0; row++) {
        uint32_t frame = nodes[row].frame;
        const struct location *location = stacks_location(&flame_graph->stacks, frame);
        const struct weights *own = &flame_graph->weights.items[frame], *total = &totals[frame];
        const char *name = strtab_text(&flame_graph->strings, location->function);
        rows[frame] = row;
        table_add_row(table, NUMBER(rows[stacks_parent(&flame_graph->stacks, frame)]), TEXT(name),
                      TEXT(file_and_line(report, flame_graph, location)),
                      TEXT(largest_share(own, totals) > 0 ? "leaf" : kind_of(flame_graph, location)),
                      NUMBER(total->of[WEIGHT_GPU_NS]), NUMBER(total->of[WEIGHT_IDLE_NS]),
                      NUMBER(total->of[WEIGHT_PEAK_BYTES]), TEXT(cause_of(report, own, name)));
    }
    free(rows);
    free(nodes);
    free(totals);
}
