/* Chains of simple kernels, each of which reads from memory what the one before it has just written. */
#include "findings/shared/kernel_set.h"

static const double MIN_KERNEL_SHARE = 0.2;

/* A fused chain takes at least as long as its longest kernel. This scales the others, of which some will prove to work
 * on other tensors. */
static const struct scale FUSED = {0, 0.3F, 0.7F};
static const struct scale FEWER_LAUNCHES = {0, 0.3F, 1};

/* The optimizer has a rule of its own. */
static bool can_fuse(const struct rule_context *context, uint32_t index) {
    const struct op_facts *op = &context->window->op_facts[index];
    if (!op->kernel || op->roles & ROLE_OPTIMIZER)
        return false;
    enum kernel_category category = op->kernel->category;
    return (category == CATEGORY_ELEMENTWISE || category == CATEGORY_COPY || category == CATEGORY_REDUCTION) &&
           (platform_uses(&context->platform, FRAMEWORK_PYTORCH) ? op->kernel->traits & KERNEL_ATEN
                                                                 : !(op->kernel->traits & KERNEL_INDUCTOR));
}

static size_t chain_length(const struct rule_context *context, const uint32_t *ops, size_t count) {
    size_t length = 0;
    while (length < count && can_fuse(context, ops[length]) && ops_share_queue(context->window, ops[0], ops[length]))
        length++;
    return length;
}

static void fuse(const struct rule_context *context, const uint32_t *ops, size_t length, struct kernel_set *fusible,
                 struct edits *edits) {
    const struct window *window = context->window;
    uint32_t longest = ops[0];
    for (size_t i = 1; i < length; i++)
        longest = op_duration_ns(window, ops[i]) > op_duration_ns(window, longest) ? ops[i] : longest;
    for (size_t i = 0; i < length; i++) {
        kernel_set_add(fusible, window, ops[i]);
        if (ops[i] == longest)
            continue;
        edit_scale(edits, EDIT_SCALE_OP, ops[i], FUSED);
        edit_dispatch(edits, context, ops[i], FEWER_LAUNCHES);
    }
}

static bool is_compiled(const struct window *window) {
    return array_find(op, array_view(window->op_facts, window->events.ops.count),
                      op->kernel && op->kernel->traits & KERNEL_INDUCTOR);
}

static void suggest(const struct rule_context *context, struct proposal *out) {
    out->numerics = platform_uses(&context->platform, FRAMEWORK_PYTORCH) ? COMPILED_NUMERICS : "Only rounding changes.";
    out->cuda.advice = "Merge each chain into one kernel, so that the values between its stages stay in registers.";
    if (is_compiled(context->window)) {
        out->pytorch = (struct fix){"Part of the job is compiled, but these kernels are not. Compile the rest, or find "
                                    "where the graph breaks.",
                                    "export TORCH_LOGS=graph_breaks"};
    } else if (context->platform.capability && context->platform.capability < FIRST_WITH_TRITON) {
        out->pytorch = (struct fix){"torch.compile does not support this GPU, so script the elementwise functions.",
                                    "function = torch.jit.script(function)"};
    } else {
        out->pytorch = (struct fix){
            rule_printf(
                context, "%s%s",
                advice_since(
                    context, PYTORCH_WITH_COMPILE,
                    "Compile the model, which takes a while at each start. Save and load through the original, "
                    "whose keys have no prefix."),
                context->platform.pytorch_version < PYTORCH_WITH_FUSED_RMS_NORM
                    ? ""
                    : " Or, if the chain is a hand-written norm, use nn.RMSNorm or nn.LayerNorm with the same eps."),
            "model = torch.compile(model)"};
        out->trainer = (struct fix){"Compile the model, which takes a while at each start.",
                                    "TrainingArguments(..., torch_compile=True)"};
        out->vllm.advice = "Let vLLM compile the model: remove --enforce-eager.";
    }
    out->expect = "There are fewer elementwise, copy and reduction kernels, and they take less time.";
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct kernel_set fusible = {0};
    int64_t chains = 0;
    for (size_t at = 0, length; at < window->events.ops.count; at += MAX(length, 1)) {
        const uint32_t *ops = window->launch_order + at;
        length = chain_length(context, ops, window->events.ops.count - at);
        if (length < 2)
            continue;
        fuse(context, ops, length, &fusible, &out->edits);
        chains += window->op_facts[*ops].counted;
    }
    const char *cost = kernel_set_finish(&fusible, context, out);
    if (!cost || (double)fusible.total_ns < MIN_KERNEL_SHARE * (double)window_kernel_ns(window))
        return;

    out->title = "Chains of elementwise kernels are not fused";
    out->evidence =
        rule_printf(context, "Elementwise, copy and reduction kernels run in chains of %.1f on average: %s.",
                    (double)fusible.count / (double)MAX(chains, 1), cost);
    suggest(context, out);
}

const struct rule rule_unfused_elementwise = {
    .id = "unfused-elementwise", .check = check, .explains = LAUNCH_CATEGORIES};
