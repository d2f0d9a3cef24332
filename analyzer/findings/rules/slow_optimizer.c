/* The optimizer launches kernels for each parameter, or makes a pass over all of them for each operation, where one
 * fused pass would do. */
#include "findings/shared/kernel_set.h"
#include "knowledge/frame_trait.h"

enum { MIN_LOOP_LAUNCHES = 16, MIN_PASSES = 2 };

/* Adam moves 20 tensors' worth of memory unfused and 7 fused; SGD with momentum moves 8 and 5. */
static const struct scale ONE_PASS = {0.3F, 0.4F, 0.7F};
/* The host still visits each parameter. */
static const struct scale HOST_AFTER_LOOP = {0.05F, 0.2F, 0.5F}, HOST_AFTER_PASSES = {0.3F, 0.6F, 1};

struct update {
    ARRAY(uint32_t) ops;
    int64_t loop_launches; /* of kernels that take one tensor */
    int64_t passes;        /* how many different kernels there are */
    bool fused;
};

/* With no stack, elementwise kernels after backward count as the optimizer's. Clipping cannot be fused with it. */
static bool updates(const struct window *window, uint32_t index, enum phase phase) {
    const struct op_facts *op = &window->op_facts[index];
    struct origin origin = window->events.ops.items[index].call.origin;
    if (!(op->roles & ROLE_OPTIMIZER))
        return phase == PHASE_OPTIMIZER && op->roles & ROLE_POINTWISE && !origin.python && !origin.scope;
    return !origin_has_trait(window->trace, origin, FRAME_GRADIENT_CLIPPING) &&
           !(op->kernel->traits & KERNEL_CHECKS_GRADIENTS);
}

static struct update find_update(const struct window *window) {
    struct update update = {0};
    struct idmap seen = {0};
    struct phase_tracker tracker = {0};
    for (size_t at = 0; at < window->events.ops.count; at++) {
        uint32_t index = window->launch_order[at];
        const struct op_facts *op = &window->op_facts[index];
        enum phase phase = launch_phase(window, at, &tracker);
        if (!op->kernel || !updates(window, index, phase))
            continue;
        array_push(&update.ops, index);
        update.fused |= (op->kernel->traits & KERNEL_FUSED_UPDATE) != 0;
        update.loop_launches += op->counted && !(op->kernel->traits & KERNEL_MULTI_TENSOR);
        update.passes += !(*idmap_slot(&seen, (uintptr_t)op->kernel))++;
    }
    update.loop_launches = window_per_step(window, update.loop_launches);
    idmap_free(&seen);
    return update;
}

/* The code only adds an argument, so that the job keeps its own class and its groups of parameters. */
static const char *with_argument(const struct rule_context *context, const struct torch_optimizer *optimizer,
                                 const char *argument) {
    return optimizer->name
               ? rule_printf(context, "%s(..., %s)", optimizer->name, argument)
               : rule_printf(context, "optimizer_class(..., %s)  # Adam or AdamW, as you have now", argument);
}

static void set_fixes(const struct rule_context *context, struct origin origin, bool loops, struct proposal *out) {
    const struct torch_optimizer *optimizer = origin_optimizer(context->window->trace, origin);
    out->cuda.advice = "Update all the parameters in one kernel, by keeping them in one buffer.";
    if (optimizer && optimizer->fused_since && !pytorch_before(context, optimizer->fused_since)) {
        out->pytorch = (struct fix){
            advice_since(context, optimizer->fused_since, "Ask for the fused form where you build the optimizer."),
            with_argument(context, optimizer, "fused=True")};
        /* Trainer builds no plain Adam, and ignores `optim` if it is handed an optimizer. */
        if (origin_has_trait(context->window->trace, origin, FRAME_ADAM))
            out->trainer = (struct fix){"Use fused AdamW. If you build the optimizer yourself, give it fused=True.",
                                        "TrainingArguments(..., optim=\"adamw_torch_fused\")"};
    } else if (optimizer && loops) {
        out->pytorch =
            (struct fix){advice_since(context, PYTORCH_WITH_FOREACH,
                                      "This optimizer has no fused form here, but can update many tensors at once."),
                         with_argument(context, optimizer, "foreach=True")};
    } else {
        out->pytorch = (struct fix){
            advice_since(context, PYTORCH_WITH_COMPILED_OPTIMIZER,
                         optimizer
                             ? "This optimizer has no fused form here, so compile its step."
                             : "The trace does not show an optimizer that has a fused form, so compile its step."),
            "step = torch.compile(optimizer.step)"};
    }
}

static void propose(const struct rule_context *context, const struct update *update, bool loops, struct proposal *out) {
    const struct window *window = context->window;
    struct kernel_set kernels = {0};
    int64_t host_ns = 0;
    array_each(op, &update->ops) {
        accumulate(&host_ns, window->op_facts[*op].counted ? dispatch_ns(context, *op) : 0);
        kernel_set_add(&kernels, window, *op);
        if (update->passes >= MIN_PASSES)
            edit_scale(&out->edits, EDIT_SCALE_OP, *op, ONE_PASS);
        edit_dispatch(&out->edits, context, *op, loops ? HOST_AFTER_LOOP : HOST_AFTER_PASSES);
    }
    const char *cost = kernel_set_finish(&kernels, context, out);
    if (!cost)
        return;

    host_ns = rule_per_step(context, host_ns);
    out->involved_ns = MAX(out->involved_ns, host_ns);
    out->title = "The optimizer is not fused";
    out->evidence =
        rule_printf(context, "It %s: %s, and the host takes %s to launch them.",
                    loops ? "launches kernels for each parameter" : "makes a pass over its state for each operation",
                    cost, units_duration(host_ns).text);
    set_fixes(context, window->events.ops.items[*array_last(&update->ops)].call.origin, loops, out);
    out->numerics = "Only rounding changes.";
    out->expect = "The optimizer phase is a few kernels.";
}

static void check(const struct rule_context *context, struct proposal *out) {
    struct update update = find_update(context->window);
    bool loops = update.loop_launches >= MIN_LOOP_LAUNCHES;
    if (!update.fused &&
        (loops || (platform_uses(&context->platform, FRAMEWORK_PYTORCH) && update.passes >= MIN_PASSES)))
        propose(context, &update, loops, out);
    array_free(&update.ops);
}

const struct rule rule_slow_optimizer = {.id = "slow-optimizer", .check = check, .explains = LAUNCH_CATEGORIES};
