/* From findings to lines of the wrapper. A rule has already matched its code to the GPU and to PyTorch's version, so a
 * remedy applies only where that code is what it would do. */
#include <math.h>

#include "base/text.h"
#include "tune/auto/wrapper.h"

static bool suggests(const struct remedy *remedy, const char *words) {
    return remedy->finding->code && text_contains_any(remedy->finding->code, words);
}

/* How many times as often the step will want a batch, once the wrapper's other fixes have shortened it. */
static double quickening(const struct wrapper *wrapper) {
    static const double MAX_SAVED_SHARE = 0.8; /* savings overlap, so their sum may be all of the step */
    double saved = 0;
    array_each(finding, &wrapper->fed->advice.findings) {
        if (text_is_among(finding->id, strlen(finding->id), "slow-optimizer fp32-matmul no-mixed-precision") &&
            finding->saving.ns > 0 && finding->out_of_ns > 0)
            saved += (double)finding->saving.ns / (double)finding->out_of_ns;
    }
    return wrapper->keeps_numerics ? 1 : 1 / (1 - fmin(saved, MAX_SAVED_SHARE));
}

static void add_workers(struct wrapper *wrapper, struct remedy *remedy) {
    const struct loading *loading = &wrapper->loading;
    struct worker_counts counts = worker_counts_for(wrapper->summary, loading);
    int64_t workers = MIN(llround((double)counts.enough * (wrapper->fed ? quickening(wrapper) : 1)), counts.most);
    if (!loading->passes) {
        remedy->left_out = "The script reads from no DataLoader.";
    } else if (!loading_has_map(loading)) {
        remedy->left_out = loading_why_no_workers(loading);
    } else if (loading->batches && !loading->clear_batches) {
        remedy->left_out = loading->reason;
    } else if (loading->settings.workers) {
        remedy->left_out = "The script chose its own workers, and another count may give other samples. "
                           "`zernel optimize data-pipeline` tries some.";
    } else if (wrapper->workers_failure) {
        remedy->left_out = wrapper->workers_failure;
    } else {
        remedy->code = arena_printf(&wrapper->arena, "load_ahead(workers=%ld)\npin_batches()", workers);
        remedy->numerics = NULL;
        wrapper->workers = workers;
    }
}

static void pin_batches(struct wrapper *wrapper, struct remedy *remedy) {
    if (wrapper->loading.passes && !wrapper->loading.settings.pinned)
        remedy->code = "pin_batches()";
}

static void fuse_optimizer(struct wrapper *wrapper __attribute__((unused)), struct remedy *remedy) {
    if (suggests(remedy, "fused=True adamw_torch_fused"))
        remedy->code = "fuse_optimizers()";
}

static void allow_tf32(struct wrapper *wrapper, struct remedy *remedy) {
    if (wrapper->choices.wants_fp32)
        remedy->left_out = "The job asks for full FP32 in places, and TF32 would reach those too.";
    else if (suggests(remedy, "allow_tf32 set_float32_matmul_precision tf32=True"))
        remedy->code = "allow_tf32()";
}

static void use_autocast(struct wrapper *wrapper, struct remedy *remedy) {
    if (wrapper->choices.has_own)
        remedy->left_out = "The script chooses its own precision, with autocast or by turning TF32 off.";
    else if (!remedy->finding->code)
        remedy->left_out = remedy->finding->advice;
    else if (suggests(remedy, "torch.bfloat16 bf16=True"))
        remedy->code = "autocast_models(torch.bfloat16)";
    else if (wrapper->has_optimizer || suggests(remedy, "GradScaler fp16=True"))
        remedy->left_out = "This GPU has no bfloat16, and training in float16 needs a GradScaler in the script.";
    else if (suggests(remedy, "torch.float16"))
        remedy->code = "autocast_models(torch.float16)";
}

static void expand_segments(struct wrapper *wrapper __attribute__((unused)), struct remedy *remedy) {
    remedy->numerics = NULL; /* the finding's are those of its other advice */
    if (suggests(remedy, "PYTORCH_ALLOC_CONF"))
        remedy->code = "use_expandable_segments(\"PYTORCH_ALLOC_CONF\")";
    else if (suggests(remedy, "PYTORCH_CUDA_ALLOC_CONF"))
        remedy->code = "use_expandable_segments(\"PYTORCH_CUDA_ALLOC_CONF\")";
}

static const struct {
    const char *id;
    void (*plan)(struct wrapper *wrapper, struct remedy *remedy);
    unsigned patches;
} planners[] = {
    {"input-stall", add_workers, PATCH_LOAD_AHEAD | PATCH_PIN_BATCHES},
    {"pageable-copy", pin_batches, PATCH_PIN_BATCHES},
    {"slow-optimizer", fuse_optimizer, PATCH_OPTIMIZERS},
    {"fp32-matmul", allow_tf32, PATCH_TF32},
    {"no-mixed-precision", use_autocast, PATCH_AUTOCAST},
    {"allocator-thrash", expand_segments, PATCH_ALLOCATOR},
    {"out-of-memory", expand_segments, PATCH_ALLOCATOR},
};

static void plan_for(struct wrapper *wrapper, const struct finding *finding, bool was_hidden) {
    array_each(earlier, &wrapper->remedies) {
        if (strcmp(earlier->finding->id, finding->id) == 0)
            return;
    }
    struct remedy remedy = {finding, .numerics = finding->numerics, .was_hidden = was_hidden};
    for (size_t i = 0; i < COUNT_OF(planners); i++) {
        if (strcmp(planners[i].id, finding->id) == 0) {
            remedy.patches = planners[i].patches;
            planners[i].plan(wrapper, &remedy);
        }
    }
    if (!remedy.code)
        remedy.left_out = remedy.left_out ?: "A wrapper cannot fix it.";
    else if (remedy.numerics && wrapper->keeps_numerics)
        remedy.left_out = "It would change numerics.";
    wrapper->fix_count += !remedy.left_out;
    array_push(&wrapper->remedies, remedy);
}

void wrapper_plan(struct wrapper *wrapper) {
    wrapper->remedies.count = wrapper->fix_count = 0;
    array_each(finding, &wrapper->summary->advice.findings) {
        plan_for(wrapper, finding, false);
    }
    for (size_t i = 0; wrapper->fed && i < wrapper->fed->advice.findings.count; i++)
        plan_for(wrapper, &wrapper->fed->advice.findings.items[i], true);
}

bool wrapper_leave_out(struct wrapper *wrapper, const char *id, const char *reason) {
    size_t count = wrapper->fix_count;
    array_each(remedy, &wrapper->remedies) {
        if (remedy->left_out || (id && strcmp(remedy->finding->id, id) != 0))
            continue;
        remedy->left_out = arena_strdup(&wrapper->arena, reason);
        wrapper->fix_count--;
    }
    return wrapper->fix_count < count;
}

void wrapper_free(struct wrapper *wrapper) {
    array_free(&wrapper->remedies);
    arena_free(&wrapper->arena);
}
