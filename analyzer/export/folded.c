/* Writes folded stacks for flame graph tools: a line for each stack, outermost frame first, and then its weight. */
#include "base/text.h"
#include "export/export.h"

/* The format has no quoting, so a name cannot keep its semicolons. */
static void write_frame(FILE *out, const struct flame_graph *flame_graph, uint32_t frame) {
    struct arena arena = {0};
    for (const char *at = text_printable(&arena, frame_text(&arena, flame_graph, frame)); *at; at++)
        putc(*at == ';' ? ':' : *at, out);
    arena_free(&arena);
}

static void write_stack(FILE *out, const struct flame_graph *flame_graph, uint32_t frame) {
    uint32_t parent = stacks_parent(&flame_graph->stacks, frame);
    if (parent) {
        write_stack(out, flame_graph, parent);
        putc(';', out);
    }
    write_frame(out, flame_graph, frame);
}

static int end(struct export *export) {
    for (uint32_t frame = 1; export->report && frame < export->flame_graph->weights.count; frame++) {
        int64_t amount = export->flame_graph->weights.items[frame].of[export->weight];
        if (amount) {
            write_stack(export->out, export->flame_graph, frame);
            fprintf(export->out, " %ld\n", amount);
        }
    }
    return 0;
}

const struct exporter folded_exporter = {"folded", .end = end, .wants_flame_graph = true};
