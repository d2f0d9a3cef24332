/* Turns findings into lines of the wrapper. Each rule has already matched its code to the GPU and to PyTorch's
 * version, so a fix is used only if it does what that code does. */
#include <math.h>

#include "base/text.h"
#include "tune/auto/wrapper.h"

static bool suggests(const struct wrapper_fix *fix, const char *words) {
    return fix->finding->code && text_contains_any(fix->finding->code, words);
}

/* Returns how many times faster the step will be, and so need batches, after the wrapper's other fixes. */
static double expected_speedup(const struct wrapper *wrapper) {
    static const double MAX_SAVED_SHARE = 0.8; /* savings overlap, so their sum may be all of the step */
    double saved = 0;
    array_each(finding, &wrapper->with_workers->diagnosis.findings) {
        if (name_is_among(finding->id, "slow-optimizer fp32-matmul no-mixed-precision") && finding->saving.ns > 0)
            saved += finding_share(finding);
    }
    return wrapper->options->keeps_numerics ? 1 : 1 / (1 - fmin(saved, MAX_SAVED_SHARE));
}

static void add_workers(struct wrapper *wrapper, struct wrapper_fix *fix) {
    const struct loader_stats *stats = &wrapper->original->stats;
    struct worker_counts counts = worker_counts_for(wrapper->original->run, stats);
    int64_t workers =
        MIN(llround((double)counts.enough * (wrapper->with_workers ? expected_speedup(wrapper) : 1)), counts.most);
    if (!stats->epochs) {
        fix->left_out = "The script reads from no DataLoader.";
    } else if (!has_map_style_dataset(stats)) {
        fix->left_out = why_workers_are_unsafe(stats);
    } else if (stats->batches && !stats->safe_batches) {
        fix->left_out = arena_strdup(wrapper->arena, stats->reason);
    } else if (stats->settings.workers) {
        fix->left_out = "The script chose its own workers, and another count may give other samples. "
                        "`zernel optimize data-pipeline` tries some.";
    } else if (wrapper->workers_failure) {
        fix->left_out = wrapper->workers_failure;
    } else {
        fix->code = arena_printf(wrapper->arena, "load_ahead(workers=%ld)\npin_batches()", workers);
        fix->numerics = NULL;
        wrapper->workers = workers;
    }
}

static void pin_batches(struct wrapper *wrapper, struct wrapper_fix *fix) {
    if (wrapper->original->stats.epochs && !wrapper->original->stats.settings.pinned)
        fix->code = "pin_batches()";
}

static void fuse_optimizer(struct wrapper *wrapper __attribute__((unused)), struct wrapper_fix *fix) {
    if (suggests(fix, "fused=True adamw_torch_fused"))
        fix->code = "fuse_optimizers()";
}

static void allow_tf32(struct wrapper *wrapper, struct wrapper_fix *fix) {
    if (wrapper->original->choices.wants_fp32)
        fix->left_out = "The job asks for full FP32 in places, and TF32 would reach those too.";
    else if (suggests(fix, "allow_tf32 set_float32_matmul_precision tf32=True"))
        fix->code = "allow_tf32()";
}

static void use_autocast(struct wrapper *wrapper, struct wrapper_fix *fix) {
    if (wrapper->original->choices.script_chose)
        fix->left_out = "The script chooses its own precision, with autocast or by turning TF32 off.";
    else if (!fix->finding->code)
        fix->left_out = fix->finding->advice;
    else if (suggests(fix, "torch.bfloat16 bf16=True"))
        fix->code = "autocast_models(torch.bfloat16)";
    else if (wrapper->original->has_optimizer || suggests(fix, "GradScaler fp16=True"))
        fix->left_out = "This GPU has no bfloat16, and training in float16 needs a GradScaler in the script.";
    else if (suggests(fix, "torch.float16"))
        fix->code = "autocast_models(torch.float16)";
}

static void expand_segments(struct wrapper *wrapper __attribute__((unused)), struct wrapper_fix *fix) {
    fix->numerics = NULL; /* the finding's warning is about its other advice */
    if (suggests(fix, "PYTORCH_ALLOC_CONF"))
        fix->code = "use_expandable_segments(\"PYTORCH_ALLOC_CONF\")";
    else if (suggests(fix, "PYTORCH_CUDA_ALLOC_CONF"))
        fix->code = "use_expandable_segments(\"PYTORCH_CUDA_ALLOC_CONF\")";
}

static const struct {
    const char *id;
    void (*plan)(struct wrapper *wrapper, struct wrapper_fix *fix);
    const char *patches;
} planners[] = {
    {"input-stall", add_workers, "load_ahead pin_batches"}, {"pageable-copy", pin_batches, "pin_batches"},
    {"slow-optimizer", fuse_optimizer, "optimizers"},       {"fp32-matmul", allow_tf32, "tf32"},
    {"no-mixed-precision", use_autocast, "autocast"},       {"allocator-thrash", expand_segments, "allocator"},
    {"out-of-memory", expand_segments, "allocator"},
};

static void plan_for(struct wrapper *wrapper, const struct finding *finding, bool was_hidden) {
    if (array_find(earlier, &wrapper->fixes, strcmp(earlier->finding->id, finding->id) == 0))
        return;
    struct wrapper_fix fix = {finding, .numerics = finding->numerics, .was_hidden = was_hidden};
    for (size_t i = 0; i < COUNT_OF(planners); i++) {
        if (strcmp(planners[i].id, finding->id) == 0) {
            fix.patches = planners[i].patches;
            planners[i].plan(wrapper, &fix);
        }
    }
    if (!fix.code)
        fix.left_out = fix.left_out ?: "A wrapper cannot fix it.";
    else if (fix.numerics && wrapper->options->keeps_numerics)
        fix.left_out = "It would change numerics.";
    wrapper->fix_count += !fix.left_out;
    array_push(&wrapper->fixes, fix);
}

void wrapper_plan(struct wrapper *wrapper) {
    wrapper->fixes.count = wrapper->fix_count = 0;
    array_each(finding, &wrapper->original->run->diagnosis.findings) {
        plan_for(wrapper, finding, false);
    }
    for (size_t i = 0; wrapper->with_workers && i < wrapper->with_workers->diagnosis.findings.count; i++)
        plan_for(wrapper, &wrapper->with_workers->diagnosis.findings.items[i], true);
}

bool wrapper_leave_out(struct wrapper *wrapper, const char *id, const char *reason) {
    size_t count = wrapper->fix_count;
    array_each(fix, &wrapper->fixes) {
        if (fix->left_out || (id && strcmp(fix->finding->id, id) != 0))
            continue;
        fix->left_out = arena_strdup(wrapper->arena, reason);
        wrapper->fix_count--;
    }
    return wrapper->fix_count < count;
}
