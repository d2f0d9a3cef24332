#include "knowledge/kernel_trait.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/symbol_name.h"
#include "base/text.h"
#include "knowledge/kernel_name.h"
#include "knowledge/role.h"

static const struct trait_pattern {
    enum kernel_trait trait;
    const char *words;
    enum { IN_NAME, IN_SHORT_NAME, AT_START } where;
} trait_patterns[] = {
    {KERNEL_ATEN, "at::native::", IN_NAME},
    {KERNEL_INDUCTOR, "triton_", AT_START},
    {KERNEL_MULTI_TENSOR, "multi_tensor", IN_NAME},
    {KERNEL_FUSED_UPDATE, "Fused triton_", IN_NAME},
    {KERNEL_CHECKS_GRADIENTS, "LpNorm lpnorm amp_", IN_NAME},
    {KERNEL_LOSS_SCALER, "amp_update_scale non_finite_check_and_unscale ScaleFunctor<", IN_NAME},
    {KERNEL_RECURRENT_CELL, "RNN_ LSTM_ GRU_ RNNcell", IN_NAME},
    {KERNEL_TANH, "tanh", IN_NAME},
    {KERNEL_NO_TENSOR_CORES, "sgemm simt ffma", IN_SHORT_NAME},
    {KERNEL_MEMORY_BOUND_MATMUL, "gemv splitKreduce epilogue", IN_SHORT_NAME},
    {KERNEL_MOVES_CHANNELS, "nchwToNhwc nhwcToNchw ncdhwToNdhwc ndhwcToNcdhw", IN_NAME},
    {KERNEL_3D, "dhw", IN_NAME},
    {KERNEL_EXCHANGES, "SendRecv Broadcast AllToAll deep_ep", IN_NAME},
    {KERNEL_ALL_GATHER, "AllGather", IN_NAME},
    {KERNEL_REDUCE_SCATTER, "ReduceScatter", IN_NAME},
};

/* These are searched for in lower case, in order. `dgrad` does not show backward, since a transposed convolution runs
 * it forward. */
static const struct {
    const char *words;
    uint32_t adds, removes;
} role_patterns[] = {
    {"backward wgrad bwd", .adds = ROLE_BACKWARD},
    {"adamw fusedadam adam_ _adam sgd_ _sgd optimizer", .adds = ROLE_OPTIMIZER},
    {"copyfunctor ::copy< zerofunctor", .removes = ROLE_OPTIMIZER}, /* they share the optimizers' kernel */
    {"argmax multinomial sampling sample_token gumbel", .adds = ROLE_SAMPLER},
    {"kv_cache kvcache", .adds = ROLE_GENERATION},
    {"reshape_and_cache concat_and_cache paged", .adds = ROLE_GENERATION | ROLE_PAGED},
    {"prefill context_attention", .adds = ROLE_GENERATION | ROLE_PREFILL},
    {"batchdecode singledecode paged_attention_v decode_att masked_multihead", .adds = ROLE_GENERATION | ROLE_DECODE},
};

static uint32_t traits_of(const char *name, const char *short_name) {
    uint32_t found = 0;
    for (size_t i = 0; i < COUNT_OF(trait_patterns); i++) {
        const struct trait_pattern *row = &trait_patterns[i];
        const char *text = row->where == IN_SHORT_NAME ? short_name : name;
        if (row->where == AT_START ? text_starts_with_any(text, row->words) : text_contains_any(text, row->words))
            found |= row->trait;
    }
    /* Unlike PyTorch's, the multi-tensor kernels of Apex and similar libraries do a whole update. */
    if (found & KERNEL_MULTI_TENSOR && !(found & KERNEL_ATEN))
        found |= KERNEL_FUSED_UPDATE;
    const char *tag = strstr(name, "_align");
    unsigned long elements = tag ? strtoul(tag + strlen("_align"), NULL, 10) : 0;
    return found | (elements == 1 || elements == 2 ? KERNEL_MISALIGNED : 0);
}

const struct kernel_facts *kernel_facts_of(struct arena *arena, const char *name) {
    const char *short_name = symbol_short_name(arena, name);
    struct kernel_facts facts = {name, short_name, category_of(name), precision_of(name), traits_of(name, short_name)};
    return arena_copy(arena, &facts, sizeof facts);
}

uint32_t kernel_roles(const char *name) {
    struct arena arena = {0};
    char *text = arena_strdup(&arena, symbol_demangle(&arena, name));
    uint32_t found = category_roles(category_of(text));
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    for (size_t i = 0; i < COUNT_OF(role_patterns); i++)
        if (text_contains_any(text, role_patterns[i].words))
            found = (found | role_patterns[i].adds) & ~role_patterns[i].removes;
    arena_free(&arena);
    return found;
}
