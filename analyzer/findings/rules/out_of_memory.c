/* An allocation failed, and no retry succeeded. */
#include "findings/shared/allocator.h"

static const char *holder_in_words(const struct rule_context *context, const struct memory_summary *pool) {
    const struct holder_summary *top =
        array_max_by(holder, &pool->holders, holder->at_failure_bytes > 0, holder->at_failure_bytes);
    if (!top || !site_has_stack(top->site))
        return "";
    return rule_printf(context, " The most, %s, was allocated by %s.", units_bytes(top->at_failure_bytes).text,
                       top->site == pool->last_failure.site ? "that same line" : top->site->label);
}

static void advise(const struct rule_context *context, const struct memory_summary *pool, struct proposal *out) {
    if (pool->kind == POOL_PINNED) {
        out->cuda.advice = "Pin less host memory at once, or raise the job's memory limit.";
    } else if (pool->capacity_bytes > 0 && pool->last_failure.request_bytes > pool->capacity_bytes) {
        out->cuda.advice = "That is more than the whole GPU holds: check the sizes at this line, or work in chunks.";
    } else if (pool_should_have_fitted(pool)) {
        out->cuda = (struct fix){"That should have fitted, so another process probably holds the rest of the GPU.",
                                 "nvidia-smi --query-compute-apps=pid,name,used_memory --format=csv"};
    } else {
        out->cuda.advice = "Free what is no longer needed first, or work on smaller pieces.";
        out->pytorch =
            allocator_fix(context, "Use a smaller batch with gradient accumulation, recompute activations with "
                                   "torch.utils.checkpoint, and evaluate under torch.inference_mode().");
        out->trainer = (struct fix){"Halve per_device_train_batch_size and double gradient_accumulation_steps, or "
                                    "recompute activations.",
                                    "TrainingArguments(..., gradient_checkpointing=True)"};
        if (platform_uses(&context->platform, FRAMEWORK_PYTORCH) && !platform_uses(&context->platform, FRAMEWORK_VLLM))
            out->numerics = "A smaller micro-batch changes batch normalisation, and any loss that compares samples. "
                            "Recomputing a batch norm updates its running statistics twice.";
        out->vllm = (struct fix){"Leave more room beside the cache, or batch fewer sequences.",
                                 "vllm serve ... --gpu-memory-utilization 0.8 --max-num-seqs 64"};
    }
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct memory_summary *pool =
        array_max_by(memory, &context->summary->memory, memory->process == context->process && memory->out_of_memory,
                     memory->last_failure.time_ns);
    if (!pool)
        return;
    /* Tuning and searches for a batch size run out on purpose, before the steady steps. */
    const struct memory_failure *failure = &pool->last_failure;
    if (!failure->steps_before && failure->steps_after)
        return;

    out->title = pool->kind == POOL_PINNED ? "Pinned memory ran out" : "The GPU ran out of memory";
    out->site = failure->site;
    out->fires_if_small = true;
    out->urgent = !failure->steps_after;
    out->evidence = rule_printf(
        context, "A request for %s%s failed on %s while this process held %s%s.%s%s",
        failure->is_partial ? "at least " : "", units_bytes(failure->request_bytes).text, pool_location(context, pool),
        units_bytes(failure->held_bytes).text,
        pool->capacity_bytes == UNKNOWN ? "" : rule_printf(context, " of %s", units_bytes(pool->capacity_bytes).text),
        holder_in_words(context, pool), failure->steps_after ? " The job carried on." : "");
    advise(context, pool, out);
    out->expect = "No allocation fails.";
}

const struct rule rule_out_of_memory = {.id = "out-of-memory", .check = check};
