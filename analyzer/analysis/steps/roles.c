#include "analysis/steps/roles.h"

#include <ctype.h>

#include "base/symbol_name.h"
#include "base/text.h"
#include "knowledge/code_owner.h"
#include "knowledge/kernel_category.h"

/* Set in every cached entry, so that 0 means "not read yet". */
static const uint32_t KNOWN = 1U << 31;

struct clue {
    uint32_t roles;
    const char *words;
};

/* Lower case. `dgrad` is no sign of backward, since a transposed convolution runs it forward. */
static const struct clue kernel_clues[] = {
    {ROLE_BACKWARD, "backward wgrad bwd"},
    {ROLE_OPTIMIZER, "adamw fusedadam adam_ _adam sgd_ _sgd optimizer"},
    {ROLE_SAMPLER, "argmax multinomial sampling sample_token gumbel"},
    {ROLE_GENERATION, "kv_cache kvcache"},
    {ROLE_GENERATION | ROLE_PAGED, "reshape_and_cache concat_and_cache paged"},
    {ROLE_GENERATION | ROLE_PREFILL, "prefill context_attention"},
    {ROLE_GENERATION | ROLE_DECODE, "batchdecode singledecode paged_attention_v decode_att masked_multihead"},
};

static const struct clue file_clues[] = {
    {ROLE_OPTIMIZER, "torch/optim/ torch/nn/utils/clip_grad"},
    {ROLE_GENERATION, "transformers/generation/"},
    {ROLE_GENERATION | ROLE_PAGED, "vllm/ sglang/ tensorrt_llm/"},
    {ROLE_SERVER, "socketserver.py uvicorn/ starlette/ flask/ grpc/ aiohttp/ tornado/"},
};

static uint32_t follow_clues(const char *text, const struct clue *clues, size_t count) {
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++)
        found |= text_contains_any(text, clues[i].words) ? clues[i].roles : 0;
    return found;
}

static uint32_t read_name(const char *kernel) {
    static const uint32_t of_category[CATEGORY_COUNT] = {
        [CATEGORY_COMMUNICATION] = ROLE_COMMUNICATION,
        [CATEGORY_ATTENTION] = ROLE_MODEL,
        [CATEGORY_CONVOLUTION] = ROLE_MODEL,
        [CATEGORY_MATMUL] = ROLE_MODEL,
        [CATEGORY_NORM] = ROLE_NORM,
        [CATEGORY_ELEMENTWISE] = ROLE_POINTWISE,
        [CATEGORY_OPTIMIZER] = ROLE_OPTIMIZER,
    };
    struct arena arena = {0};
    char *name = arena_strdup(&arena, symbol_demangle(&arena, kernel));
    uint32_t found = of_category[category_of(name)];
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    found |= follow_clues(name, kernel_clues, COUNT_OF(kernel_clues));
    /* Copying or clearing a list of tensors takes the optimizers' kernel too. */
    if (text_contains_any(name, "copyfunctor ::copy< zerofunctor"))
        found &= ~ROLE_OPTIMIZER;
    arena_free(&arena);
    return found;
}

static uint32_t read_python(uint32_t outer, const char *file, const char *function) {
    uint32_t found = outer | follow_clues(file, file_clues, COUNT_OF(file_clues));
    if (strstr(file, "torch/autograd/__init__.py") && text_is_among(function, strlen(function), "backward grad"))
        found |= ROLE_BACKWARD;
    /* An optimizer may run the whole step as its closure, and that is not the optimizer's work. */
    bool left_optimizer = strchr(file, '.') && !text_contains_any(file, "torch/ optim");
    if (left_optimizer || strcmp(function, "zero_grad") == 0)
        found &= ~ROLE_OPTIMIZER;
    return found;
}

static uint32_t read_location(const struct trace *trace, uint32_t outer, const struct location *location) {
    const char *function = trace_text(trace, location->function);
    if (location->kind == LOCATION_PYTHON)
        return read_python(outer, path_within_environment(trace_text(trace, location->file)), function);
    if (text_starts_with(function, "Optimizer.step"))
        return outer | ROLE_OPTIMIZER;
    if (location->kind == LOCATION_OPERATOR && text_contains_any(function, "autograd::engine Backward AccumulateGrad"))
        return outer | ROLE_BACKWARD;
    return outer;
}

/* A parent's id is below its child's, so reading frames in order needs no recursion. */
static void read_frames(struct roles *roles, const struct trace *trace, uint32_t last) {
    for (uint32_t frame = (uint32_t)roles->of_frame.count; frame <= last; frame++) {
        uint32_t outer = frame ? roles->of_frame.items[stacks_parent(&trace->stacks, frame)] : 0;
        array_push(&roles->of_frame, frame ? read_location(trace, outer, stacks_location(&trace->stacks, frame)) : 0);
    }
}

static uint32_t of_frame(struct roles *roles, const struct trace *trace, uint32_t frame) {
    if (frame >= roles->of_frame.count)
        read_frames(roles, trace, frame);
    return roles->of_frame.items[frame];
}

static uint32_t of_kernel(struct roles *roles, const struct trace *trace, uint32_t name) {
    uint32_t *known = array_at(&roles->of_name, name);
    if (!*known)
        *known = KNOWN | ROLE_KERNEL | read_name(trace_text(trace, name));
    return *known & ~KNOWN;
}

static uint32_t of_copy(enum direction direction, int64_t bytes) {
    if (direction == DIRECTION_HTOD || direction == DIRECTION_HTOA)
        return ROLE_UPLOAD | (bytes >= BATCH_BYTES ? ROLE_BATCH : 0) |
               (bytes <= 0 || bytes > SCALAR_BYTES ? ROLE_DATA : 0);
    return direction == DIRECTION_DTOH || direction == DIRECTION_ATOH ? ROLE_DOWNLOAD : 0;
}

static uint32_t with_origin(struct roles *roles, const struct trace *trace, uint32_t own, struct origin origin,
                            uint8_t call_flags) {
    uint32_t scope = of_frame(roles, trace, origin.scope);
    /* A range cannot show that the optimizer has called back into the model. */
    if (origin.python || own & ROLE_MODEL)
        scope &= ~ROLE_OPTIMIZER;
    uint32_t found = own | scope | of_frame(roles, trace, origin.python);
    if (call_flags & CALL_INHERITED_STACK)
        found |= ROLE_BACKWARD;
    return found & ROLE_BACKWARD ? found & ~ROLE_OPTIMIZER : found;
}

uint32_t roles_of_call(struct roles *roles, const struct trace *trace, const struct call *call) {
    uint32_t own = call->kind == CALL_LAUNCH         ? of_kernel(roles, trace, call->kernel)
                   : call->kind == CALL_GRAPH_LAUNCH ? ROLE_GRAPH | ROLE_MODEL
                   : call->kind == CALL_COPY         ? of_copy(call->direction, call->bytes)
                   : call->kind == CALL_SYNC         ? ROLE_SYNC
                                                     : 0;
    return with_origin(roles, trace, own, call->origin, call->flags);
}

uint32_t roles_of_op(struct roles *roles, const struct trace *trace, const struct op *op) {
    uint32_t own = op->kind == OP_KERNEL ? of_kernel(roles, trace, op->name)
                   : op->kind == OP_COPY ? of_copy(op->direction, op->bytes)
                                         : 0;
    return op->flags & OP_HAS_CALL ? with_origin(roles, trace, own, op->call.origin, op->call.flags) : own;
}

void roles_free(struct roles *roles) {
    array_free(&roles->of_name);
    array_free(&roles->of_frame);
}
