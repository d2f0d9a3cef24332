#include "run/operator_memory.h"

#include "analysis/hotspots/hotspots.h"

static void add(struct operator_bytes *into, struct operator_bytes from) {
    accumulate(&into->bytes, from.bytes);
    into->allocations += from.allocations;
    into->largest_bytes = MAX(into->largest_bytes, from.largest_bytes);
}

/* Where a trace has tensors too, the blocks that they were cut from would count them twice. */
static void begin(void *user_data, struct analysis_context *context) {
    struct operator_memory *memory = user_data;
    memory->context = context;
    array_each(pool, &context->summary->memory) {
        memory->is_tensors |= pool->kind == POOL_TENSORS;
    }
}

static void take(void *user_data, const struct slice *slice) {
    struct operator_memory *memory = user_data;
    array_each(event, &slice->memory) {
        bool is_wanted = memory->is_tensors ? event->kind == MEMORY_TENSOR : event->kind < MEMORY_TENSOR;
        if (is_wanted && event->action == MEMORY_ALLOCATE && !(event->flags & MEMORY_EARLIER))
            add(array_at(&memory->by_stack, event->origin.native ?: event->origin.scope),
                (struct operator_bytes){NULL, event->bytes, 1, event->bytes});
    }
}

static void end(void *user_data) {
    struct operator_memory *memory = user_data;
    operator_names names = {0};
    for (uint32_t stack = 0; stack < memory->by_stack.count; stack++) {
        struct operator_bytes tally = memory->by_stack.items[stack];
        const char *name = tally.allocations ? operator_of_stack(memory->context, &names, stack).outer : NULL;
        accumulate(&memory->all_bytes, tally.bytes);
        if (!name)
            continue;
        uint32_t id = strtab_id(&memory->names, name);
        struct operator_bytes *row = array_at(&memory->operators, id - 1);
        row->name = strtab_text(&memory->names, id);
        add(row, tally);
    }
    array_free(&names);
    array_free(&memory->by_stack);
}

struct visitor operator_memory_visitor(struct operator_memory *memory) {
    return (struct visitor){begin, take, end, memory};
}

static int largest_first(const void *left, const void *right) {
    const struct operator_bytes *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: strcmp(a->name, b->name);
}

void operator_memory_sort(struct operator_memory *memory) {
    array_sort(&memory->operators, largest_first);
}

void operator_memory_free(struct operator_memory *memory) {
    array_free(&memory->operators);
    strtab_free(&memory->names);
}
