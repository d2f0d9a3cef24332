#include "analysis/analysis.h"

#include "base/alloc.h"
#include "base/symbol_name.h"
#include "knowledge/kernel_name.h"

#define ANALYSIS_ROW(name) &name##_analysis,
static const struct analysis *const analyses[] = {ANALYSES(ANALYSIS_ROW)};

struct pass {
    struct analysis_context context;
    void *states[COUNT_OF(analyses)];
};

enum kernel_category context_category(struct analysis_context *context, uint32_t kernel_name) {
    uint8_t *known = array_at(&context->category_of_name, kernel_name);
    if (!*known)
        *known = 1 + category_of(symbol_demangle(&context->scratch, trace_text(context->trace, kernel_name)));
    return *known - 1;
}

const struct kernel_facts *context_kernel(struct analysis_context *context, uint32_t kernel_name) {
    const struct kernel_facts **known = array_at(&context->facts_of_kernel, kernel_name);
    if (!*known) {
        const struct kernel_summary *row = summary_kernel(
            context->summary, symbol_demangle(&context->scratch, trace_text(context->trace, kernel_name)));
        struct kernel_facts *facts = arena_alloc(&context->summary->arena, sizeof *facts);
        *facts = (struct kernel_facts){row->name, row->short_name, row->category, row->precision,
                                       kernel_traits(row->name, row->short_name)};
        *known = facts;
    }
    return *known;
}

static struct op_names name_copy(struct arena *arena, const struct op *op) {
    static const char *const memories[] = {
        "", [HOST_MEMORY_PAGEABLE] = " (Pageable)", [HOST_MEMORY_PINNED] = " (Pinned)"};
    const char *brief = arena_printf(arena, "Memcpy %s", direction_name(op->direction));
    return (struct op_names){arena_printf(arena, "%s%s", brief, memories[op->host_memory]), brief};
}

static struct op_names name_kernel(struct arena *arena, const char *name) {
    const char *full = symbol_demangle(arena, *name ? name : "(unnamed)");
    return (struct op_names){full, symbol_short_name(arena, full)};
}

struct op_names context_op_names(struct analysis_context *context, const struct op *op) {
    if (op->kind == OP_MEMSET)
        return (struct op_names){"Memset", "Memset"};
    struct op_names *names = op->kind == OP_COPY ? &context->names_of_copy[op->direction][op->host_memory]
                                                 : array_at(&context->names_of_kernel, op->name);
    if (!names->full)
        *names = op->kind == OP_COPY ? name_copy(&context->scratch, op)
                                     : name_kernel(&context->scratch, trace_text(context->trace, op->name));
    return *names;
}

struct pass *pass_begin(struct trace *trace, const struct steps *steps) {
    struct pass *pass = xcalloc(1, sizeof *pass);
    pass->context.trace = trace;
    pass->context.steps = steps;
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        pass->states[i] = arena_alloc(&pass->context.scratch, analyses[i]->state_size);
    return pass;
}

static void fold(void *user_data, const struct slice *slice) {
    struct pass *pass = user_data;
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        analyses[i]->fold(pass->states[i], &pass->context, slice);
}

struct analysis_context *pass_context(struct pass *pass) {
    return &pass->context;
}

struct slice_sink pass_sink(struct pass *pass) {
    return (struct slice_sink){.take = fold, .user_data = pass};
}

void pass_finish(struct pass *pass, struct summary *summary, const char *path, const char *format) {
    struct process_summary *process = arena_alloc(&summary->arena, sizeof *process);
    *process = (struct process_summary){.path = arena_strdup(&summary->arena, path), .format = format};
    array_push(&summary->processes, process);

    pass->context.summary = summary;
    pass->context.process = process;
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        analyses[i]->finish(pass->states[i], &pass->context);
}

void pass_free(struct pass *pass) {
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        if (analyses[i]->release)
            analyses[i]->release(pass->states[i]);
    roles_free(&pass->context.roles);
    array_free(&pass->context.category_of_name);
    array_free(&pass->context.site_of_frame);
    array_free(&pass->context.names_of_kernel);
    array_free(&pass->context.facts_of_kernel);
    array_free(&pass->context.profile_frames);
    array_free(&pass->context.slice_idle);
    idmap_free(&pass->context.owner_of_location);
    idmap_free(&pass->context.kernel_functions);
    arena_free(&pass->context.scratch);
    free(pass);
}
