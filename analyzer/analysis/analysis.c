#include "analysis/analysis.h"

#include "base/symbol_name.h"
#include "base/alloc.h"

#define ANALYSIS_ROW(name) &name##_analysis,
static const struct analysis *const analyses[] = {ANALYSES(ANALYSIS_ROW)};

struct pass {
    struct subject subject;
    void *states[COUNT_OF(analyses)];
};

enum category subject_category(struct subject *subject, uint32_t kernel_name) {
    uint8_t *known = array_at(&subject->category_of_name, kernel_name);
    if (!*known)
        *known = 1 + category_of(symbol_demangle(&subject->scratch, trace_text(subject->trace, kernel_name)));
    return *known - 1;
}

const struct kernel_facts *subject_kernel(struct subject *subject, uint32_t kernel_name) {
    const struct kernel_facts **known = array_at(&subject->facts_of_kernel, kernel_name);
    if (!*known) {
        const struct kernel_summary *row = summary_kernel(
            subject->summary, symbol_demangle(&subject->scratch, trace_text(subject->trace, kernel_name)));
        struct kernel_facts *facts = arena_alloc(&subject->summary->arena, sizeof *facts);
        *facts = (struct kernel_facts){row->name, row->short_name, row->category, row->precision};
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

struct op_names subject_op_names(struct subject *subject, const struct op *op) {
    if (op->kind == OP_MEMSET)
        return (struct op_names){"Memset", "Memset"};
    struct op_names *names = op->kind == OP_COPY ? &subject->names_of_copy[op->direction][op->host_memory]
                                                 : array_at(&subject->names_of_kernel, op->name);
    if (!names->full)
        *names = op->kind == OP_COPY ? name_copy(&subject->scratch, op)
                                     : name_kernel(&subject->scratch, trace_text(subject->trace, op->name));
    return *names;
}

struct pass *pass_begin(struct trace *trace, const struct steps *steps) {
    struct pass *pass = xcalloc(1, sizeof *pass);
    pass->subject.trace = trace;
    pass->subject.steps = steps;
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        pass->states[i] = arena_alloc(&pass->subject.scratch, analyses[i]->state_size);
    return pass;
}

static void fold(void *context, const struct slice *slice) {
    struct pass *pass = context;
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        analyses[i]->fold(pass->states[i], &pass->subject, slice);
}

struct subject *pass_subject(struct pass *pass) {
    return &pass->subject;
}

struct slice_sink pass_sink(struct pass *pass) {
    return (struct slice_sink){.take = fold, .context = pass};
}

void pass_finish(struct pass *pass, struct summary *summary, const char *path, const char *format) {
    struct process_summary *process = arena_alloc(&summary->arena, sizeof *process);
    *process = (struct process_summary){.path = arena_strdup(&summary->arena, path), .format = format};
    array_push(&summary->processes, process);

    pass->subject.summary = summary;
    pass->subject.process = process;
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        analyses[i]->finish(pass->states[i], &pass->subject);
}

void pass_free(struct pass *pass) {
    for (size_t i = 0; i < COUNT_OF(analyses); i++)
        if (analyses[i]->release)
            analyses[i]->release(pass->states[i]);
    roles_free(&pass->subject.roles);
    array_free(&pass->subject.category_of_name);
    array_free(&pass->subject.site_of_frame);
    array_free(&pass->subject.names_of_kernel);
    array_free(&pass->subject.facts_of_kernel);
    array_free(&pass->subject.profile_frames);
    array_free(&pass->subject.slice_idle);
    idmap_free(&pass->subject.owner_of_location);
    idmap_free(&pass->subject.kernel_functions);
    arena_free(&pass->subject.scratch);
    free(pass);
}
