/* Device work and host time by NVTX range or profiler annotation, nested. */
#include <ctype.h>

#include "analysis/hotspots/hotspots.h"
#include "knowledge/operator_name.h"

enum {
    MIN_SERIES = 3,        /* this many names that differ only in a number, like "step 1", share a row */
    MAX_PATH_BYTES = 1024, /* ranges within a longer path count as part of it */
};

struct range_names {
    struct analysis_context *context;
    const struct range_tallies *tallies;
    struct strtab patterns;
    ARRAY(int) series_length; /* by pattern */
};

/* The name with "#" for each number, or for the "#12" of ProfilerStep#12. */
static uint32_t pattern_of(struct range_names *names, uint32_t name) {
    char *text = arena_strdup(&names->context->scratch, trace_text(names->context->trace, name));
    size_t length = 0;
    for (const char *at = text; *at; at++) {
        bool is_number = isdigit((unsigned char)*at) || *at == '#';
        if (!is_number)
            text[length++] = *at;
        else if (!length || text[length - 1] != '#')
            text[length++] = '#';
    }
    return strtab_intern(&names->patterns, text, length);
}

static void find_series(struct range_names *names) {
    for (uint32_t name = 0; name < names->tallies->count_by_name.count; name++)
        if (names->tallies->count_by_name.items[name] == 1)
            ++*array_at(&names->series_length, pattern_of(names, name));
}

static const char *shown_name(struct range_names *names, uint32_t name) {
    const char *text = trace_text(names->context->trace, name);
    if (name < names->tallies->count_by_name.count && names->tallies->count_by_name.items[name] > 1 &&
        !strchr(text, '#'))
        return text;
    uint32_t pattern = pattern_of(names, name);
    return *array_at(&names->series_length, pattern) >= MIN_SERIES ? strtab_text(&names->patterns, pattern) : text;
}

/* Returns the range's row, as an index + 1, or the parent's if the range gets no row of its own. */
static uint32_t row_within(struct range_names *names, uint32_t parent, uint32_t name) {
    struct analysis_context *context = names->context;
    struct hotspot_summary *hotspots = &context->summary->hotspots;
    const char *outer = parent ? hotspots->ranges.items[parent - 1].path : "";
    if (strlen(outer) > MAX_PATH_BYTES || range_is_operator(trace_text(context->trace, name)))
        return parent;

    const char *shown = shown_name(names, name);
    uint32_t id = strtab_id(&hotspots->range_keys, arena_printf(&context->scratch, "%u %s", parent, shown));
    if (id > hotspots->ranges.count) {
        const char *path = arena_printf(&context->summary->arena, "%s%s%s", outer, parent ? " > " : "", shown);
        array_push(&hotspots->ranges, (struct range_summary){
                                          .name = path + strlen(path) - strlen(shown),
                                          .path = path,
                                          .parent = parent,
                                          .depth = parent ? hotspots->ranges.items[parent - 1].depth + 1 : 0,
                                      });
    }
    return id;
}

static void add_host_time(struct hotspot_summary *hotspots, uint32_t row, const struct range_tally *tally) {
    hotspots->ranges.items[row - 1].count += tally->count;
    accumulate(&hotspots->ranges.items[row - 1].host_ns, tally->host_ns);
}

static void add_work(struct hotspot_summary *hotspots, uint32_t row, const struct work *work) {
    work_add(&hotspots->ranges.items[row - 1].self, work);
    for (; row; row = hotspots->ranges.items[row - 1].parent)
        work_add(&hotspots->ranges.items[row - 1].total, work);
}

void ranges_add(struct analysis_context *context, const work_list *by_scope, const struct range_tallies *tallies) {
    const struct stacks *stacks = &context->trace->stacks;
    struct hotspot_summary *hotspots = &context->summary->hotspots;
    struct range_names names = {.context = context, .tallies = tallies};
    find_series(&names);

    /* A frame comes after its parent. An operator has the row of the range around it. */
    size_t frames = MAX(by_scope->count, tallies->by_scope.count);
    uint32_t *row_of_frame = arena_alloc(&context->scratch, frames * sizeof *row_of_frame);
    for (uint32_t frame = 1; frame < frames; frame++) {
        const struct location *location = stacks_location(stacks, frame);
        uint32_t parent = row_of_frame[stacks_parent(stacks, frame)];
        uint32_t row = location->kind == LOCATION_RANGE ? row_within(&names, parent, location->function) : parent;
        row_of_frame[frame] = row;
        if (row != parent && frame < tallies->by_scope.count)
            add_host_time(hotspots, row, &tallies->by_scope.items[frame]);
        if (row && frame < by_scope->count && !work_is_empty(&by_scope->items[frame]))
            add_work(hotspots, row, &by_scope->items[frame]);
    }
    for (uint32_t name = 0; name < tallies->unnested.count; name++) {
        uint32_t row = tallies->unnested.items[name].count ? row_within(&names, 0, name) : 0;
        if (row)
            add_host_time(hotspots, row, &tallies->unnested.items[name]);
    }
    strtab_free(&names.patterns);
    array_free(&names.series_length);
}
