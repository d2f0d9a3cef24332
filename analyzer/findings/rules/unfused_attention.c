/* Attention runs as separate kernels: a matmul writes every score to memory, a softmax and other kernels pass over
 * them, and a second matmul reads them back. The backward pass has the same shape. */
#include "findings/shared/kernel_set.h"
#include "knowledge/frame_trait.h"

enum { MAX_BETWEEN = 16 }; /* scaling, masking, casts, dropout and copies */

/* A fused kernel does that work in registers, but computes the scores again for backward. */
static const struct scale FUSED_PASSES = {0, 0.1F, 0.5F}, FUSED_PRODUCTS = {0.7F, 1, 1.3F};

static enum kernel_category category_at(const struct window *window, size_t position) {
    const struct kernel_facts *kernel = window->op_facts[window->launch_order[position]].kernel;
    return kernel ? kernel->category : CATEGORY_COPY;
}

/* cuBLAS's 16-bit kernels for Hopper have one block for each SM whatever the batch, so a grid may not tell. */
static bool is_batched(const struct window *window, size_t position) {
    uint32_t index = window->launch_order[position];
    const struct op *op = &window->events.ops.items[index];
    return window->op_facts[index].is_batched_matmul || op->grid[2] > 1 ||
           origin_has_trait(window->trace, op->call.origin, FRAME_BATCHED_MATMUL);
}

/* Returns the second matmul's position in launch order if attention begins at `first`, or else 0. A classifier's
 * softmax is followed by a loss or a sampler instead, and a router's by a sort. */
static size_t attention_end(const struct window *window, size_t first) {
    int softmaxes = 0;
    for (size_t at = first + 1; at < window->events.ops.count && at <= first + MAX_BETWEEN + 1; at++) {
        uint32_t op = window->launch_order[at];
        enum kernel_category category = category_at(window, at);
        if (!ops_share_queue(window, op, window->launch_order[first]) ||
            window->op_facts[op].roles & (ROLE_SAMPLER | ROLE_DOWNLOAD))
            return 0;
        if (category == CATEGORY_MATMUL)
            return softmaxes == 1 ? at : 0;
        softmaxes += category == CATEGORY_SOFTMAX;
        if (category != CATEGORY_SOFTMAX && category != CATEGORY_ELEMENTWISE && category != CATEGORY_COPY &&
            category != CATEGORY_REDUCTION)
            return 0;
    }
    return 0;
}

static void fuse(const struct rule_context *context, size_t first, size_t last, struct kernel_set *passes,
                 struct edits *edits) {
    const struct window *window = context->window;
    edit_work(edits, window, window->launch_order[first], FUSED_PRODUCTS);
    edit_work(edits, window, window->launch_order[last], FUSED_PRODUCTS);
    for (size_t at = first + 1; at < last; at++) {
        uint32_t op = window->launch_order[at];
        if (!window->op_facts[op].kernel)
            continue;
        kernel_set_add(passes, window, op);
        edit_scale(edits, EDIT_SCALE_OP, op, FUSED_PASSES);
        edit_dispatch(edits, context, op, FUSED_PASSES);
    }
}

/* Soft capping, as in Gemma 2, passes the scores through tanh. */
static void set_fixes(const struct rule_context *context, bool caps_scores, struct proposal *out) {
    out->cuda.advice = "Use a fused kernel, such as cuDNN's scaled dot-product attention or FlashAttention.";
    if (caps_scores) {
        out->pytorch.advice = advice_since(context, PYTORCH_WITH_FLEX_ATTENTION,
                                           "The scores pass through tanh, which scaled_dot_product_attention would "
                                           "leave out. Use flex_attention, with that cap as its score_mod.");
        return;
    }
    out->pytorch = (struct fix){
        advice_since(context, PYTORCH_WITH_ATTENTION_SCALE,
                     "Use fused attention with the model's own mask, dropout and scale, if it does nothing else to the "
                     "scores. A bias is a mask of floats. nn.MultiheadAttention needs need_weights=False."),
        "out = torch.nn.functional.scaled_dot_product_attention(query, key, value,\n"
        "    attn_mask=may_attend,  # True where a score is kept; or is_causal=True\n"
        "    dropout_p=dropout if self.training else 0.0, scale=scale)"};
    out->trainer = (struct fix){"Load the model with fused attention, and do not ask for output_attentions.",
                                "from_pretrained(..., attn_implementation=\"sdpa\")"};
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct kernel_set passes = {0};
    int64_t found = 0;
    for (size_t first = 0; first < window->events.ops.count; first++) {
        size_t last = category_at(window, first) == CATEGORY_MATMUL ? attention_end(window, first) : 0;
        if (!last || !(is_batched(window, first) || is_batched(window, last)))
            continue;
        fuse(context, first, last, &passes, &out->edits);
        found += window->op_facts[window->launch_order[first]].counted;
    }
    const char *cost = kernel_set_finish(&passes, context, out);
    if (!cost)
        return;

    out->title = "Attention is not fused";
    out->evidence =
        rule_printf(context, "A softmax lies between batched matmuls %s times %s. Between them, %s.",
                    units_count(MAX(window_per_step(window, found), 1)).text, rule_period_in_words(context), cost);
    set_fixes(context, passes.traits & KERNEL_TANH, out);
    out->numerics =
        "Rounding changes, dropout draws other random numbers, and the attention weights are no longer at hand.";
    out->expect = "Kernels of the category attention take the place of the softmaxes.";
}

const struct rule rule_unfused_attention = {.id = "unfused-attention", .check = check};
