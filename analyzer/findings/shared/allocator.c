#include "findings/shared/allocator.h"

struct allocator_setup allocator_setup_of(const struct rule_context *context) {
    return (struct allocator_setup){
        .pytorch_version = context->platform.pytorch_version,
        .old_value = job_variable(context, ALLOCATOR_OLD_NAME),
        .new_value = job_variable(context, ALLOCATOR_NEW_NAME),
        .no_caching = job_variable(context, ALLOCATOR_NO_CACHING),
    };
}

/* Earlier versions ignore the new name for some settings or all. Where both are set, the old one wins. */
static bool reads_new_name(const struct allocator_setup *setup) {
    return setup->pytorch_version >= PYTORCH_WITH_ALLOC_CONF && !setup->old_value;
}

const char *allocator_variable(const struct allocator_setup *setup) {
    return reads_new_name(setup) ? ALLOCATOR_NEW_NAME : ALLOCATOR_OLD_NAME;
}

const char *allocator_settings(const struct allocator_setup *setup) {
    return (reads_new_name(setup) ? setup->new_value : setup->old_value) ?: "";
}

/* PyTorch skips spaces between the parts. */
bool allocator_has(const struct allocator_setup *setup, const char *setting) {
    for (const char *start = allocator_settings(setup); *start; start++) {
        const char *wanted = setting;
        for (const char *at = start; *wanted && (*at == *wanted || *at == ' '); at++)
            wanted += *at == *wanted;
        if (!*wanted)
            return true;
    }
    return false;
}

bool allocator_can_expand(const struct allocator_setup *setup) {
    return (!setup->pytorch_version || setup->pytorch_version >= PYTORCH_WITH_EXPANDABLE_SEGMENTS) &&
           !allocator_has(setup, ALLOCATOR_ASYNC);
}

const char *allocator_export(const struct allocator_setup *setup, const char *setting, struct arena *arena) {
    const char *name = allocator_variable(setup);
    return *allocator_settings(setup) ? arena_printf(arena, "export %s=\"${%s:+$%s,}%s\"", name, name, name, setting)
                                      : arena_printf(arena, "export %s=%s", name, setting);
}

struct fix allocator_fix(const struct rule_context *context, const char *advice) {
    struct allocator_setup setup = allocator_setup_of(context);
    if (allocator_has(&setup, ALLOCATOR_EXPANDABLE) || !allocator_can_expand(&setup))
        return (struct fix){advice, NULL};
    return (struct fix){rule_printf(context, "%s Expandable segments waste less memory on sizes that vary.", advice),
                        allocator_export(&setup, ALLOCATOR_EXPANDABLE, context->arena)};
}

/* A CUDA context and its libraries take up to a GiB or two that no allocation shows. */
bool pool_should_have_fitted(const struct memory_summary *pool) {
    const struct memory_failure *failure = &pool->last_failure;
    double wanted_bytes = (double)failure->held_bytes + (double)failure->request_bytes + (double)(INT64_C(2) << 30);
    return pool->kind == POOL_DEVICE && !failure->is_partial && wanted_bytes < 0.9 * (double)pool->capacity_bytes;
}

const char *pool_location(const struct rule_context *context, const struct memory_summary *memory) {
    return memory->kind == POOL_PINNED ? "the host" : rule_printf(context, "GPU %d", memory->device);
}

const char *pool_forecast(struct arena *arena, const struct memory_summary *pool) {
    if (pool->capacity_bytes <= pool->peak_bytes || pool->out_of_memory)
        return "";
    int64_t steps = (pool->capacity_bytes - pool->peak_bytes) / memory_significant_growth(pool) + 1;
    return arena_printf(arena, " At that rate it is full within %s more steps.", units_count(steps).text);
}
