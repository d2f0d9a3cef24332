/* Reads and extends the settings of PyTorch's allocator, for the rules on memory. */
#pragma once

#include "findings/rule.h"

#define ALLOCATOR_OLD_NAME "PYTORCH_CUDA_ALLOC_CONF"
#define ALLOCATOR_NEW_NAME "PYTORCH_ALLOC_CONF"
#define ALLOCATOR_NO_CACHING "PYTORCH_NO_CUDA_MEMORY_CACHING"

#define ALLOCATOR_EXPANDABLE "expandable_segments:True"
#define ALLOCATOR_ASYNC "backend:cudaMallocAsync"

/* How PyTorch's allocator is set up. A variable that is not set is NULL. */
struct allocator_setup {
    int pytorch_version; /* see struct platform */
    const char *old_value, *new_value, *no_caching;
};

struct allocator_setup allocator_setup_of(const struct rule_context *context);

/* The variable that this PyTorch is sure to read, what it holds ("" if nothing), and whether a setting is in that. */
const char *allocator_variable(const struct allocator_setup *setup);
const char *allocator_settings(const struct allocator_setup *setup);
bool allocator_has(const struct allocator_setup *setup, const char *setting);

bool allocator_can_expand(const struct allocator_setup *setup);

/* Returns a shell command that adds a setting to the existing ones. */
const char *allocator_export(const struct allocator_setup *setup, const char *setting, struct arena *arena);

/* The advice, with the setting for expandable segments unless the job has them or its PyTorch predates them. */
struct fix allocator_fix(const struct rule_context *context, const char *advice);

/* Whether the request that failed was far from filling the GPU, so that another process must hold the rest. */
bool pool_should_have_fitted(const struct memory_summary *pool);

/* "GPU 0" or "the host" */
const char *pool_location(const struct rule_context *context, const struct memory_summary *memory);

/* For a pool with significant growth, returns a space and a sentence on when it will be full, or "" if that is unknown.
 */
const char *pool_forecast(struct arena *arena, const struct memory_summary *pool);
