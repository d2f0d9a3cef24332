#include "analysis/analysis.h"

_Static_assert(HOST_WORK_COUNT < 16, "a set of kinds of work needs a wider type");

uint32_t activity_table_intern(struct activity_table *table, struct activity_key key) {
    uint32_t id = strtab_intern(&table->ids, (const char *)&key, sizeof key);
    *array_at(&table->keys, id) = key;
    return id;
}

/* A parent's id is below its child's, so reading frames in order needs no recursion. */
uint32_t activity_table_work(struct activity_table *table, const struct trace *trace, uint32_t stack) {
    for (uint32_t frame = (uint32_t)table->work_of_frame.count; frame <= stack; frame++) {
        uint16_t found = 0;
        if (frame) {
            uint16_t *own = array_at(&table->work_of_location, trace->stacks.frames.items[frame].location);
            *own = *own ?: (uint16_t)(location_host_work(trace, stacks_location(&trace->stacks, frame)) + 1);
            found = *own > 1 ? (*own - 1) | table->work_of_frame.items[stacks_parent(&trace->stacks, frame)] : 0;
        }
        array_push(&table->work_of_frame, found);
    }
    return table->work_of_frame.items[stack];
}

uint32_t activity_table_site(struct activity_table *table, struct trace *trace, uint32_t stack) {
    uint32_t *number = array_at(&table->site_of_stack, stack);
    if (!*number) {
        bool is_python = stack && stacks_location(&trace->stacks, stack)->kind == LOCATION_PYTHON;
        uint32_t *shared = idmap_slot(&table->site_numbers, is_python ? site_key_of_python_stack(trace, stack) : stack);
        *number = *shared = *shared ?: ++table->site_count;
    }
    return *number;
}

uint32_t activity_key_stack(const struct activity_key *key, enum time_category cause) {
    uint32_t other = cause_blames_other_thread(cause) ? key->other.stack : 0;
    return other ?: key->own.stack ?: key->next_stack;
}

bool activity_has_python_stack(const struct analysis_context *context, uint32_t id) {
    uint32_t stack = context->activities.keys.items[id].own.stack;
    return stack && stacks_location(&context->trace->stacks, stack)->kind == LOCATION_PYTHON;
}

/* A loader's workers do the same work, so they go by one name. */
static struct thread_status describe(struct analysis_context *context, struct thread_key thread) {
    return (struct thread_status){
        .name = thread.is_worker ? "worker process" : context_text(context, thread.name) ?: UNNAMED_THREAD,
        .state = thread.state,
        .site = thread.stack ? site_of(context, thread.stack) : NULL,
        .is_worker = thread.is_worker,
    };
}

const struct activity *activity_of(struct analysis_context *context, uint32_t id) {
    struct activity_table *table = &context->activities;
    const struct activity **known = array_at(&table->described, id);
    if (id && !*known) {
        const struct activity_key *key = &table->keys.items[id];
        struct activity activity = {key->work, .own = describe(context, key->own)};
        if (key->has_other)
            activity.other = describe(context, key->other);
        *known = arena_copy(&context->summary->arena, &activity, sizeof activity);
    }
    return *known;
}

void activity_table_free(struct activity_table *table) {
    strtab_free(&table->ids);
    array_free(&table->keys);
    array_free(&table->described);
    array_free(&table->site_of_stack);
    idmap_free(&table->site_numbers);
    array_free(&table->work_of_location);
    array_free(&table->work_of_frame);
}
