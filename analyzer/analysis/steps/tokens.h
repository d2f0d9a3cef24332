/* Turns calls into the sequence in which steps are searched for: one token for each launch, copy, memset and sync, in
 * the host's order, with all threads merged. Unlike the device's order, it does not depend on how streams interleave. A
 * zeroed tokenizer is ready for use. */
#pragma once

#include "analysis/steps/roles.h"
#include "model/slice.h"

struct token {
    int64_t start_ns, end_ns;
    uint32_t roles;
    uint16_t symbol; /* the same for the same kernel, or for copies of one direction */
    uint16_t family; /* the symbol, or one for the whole category if kernels are chosen by shape */
};

struct token_span {
    const struct token *items;
    size_t count;
};

enum { SYMBOL_LIMIT = 1 << 16 };

struct tokenizer {
    struct roles roles;
    ARRAY(struct token) of_kernel; /* by name; only the symbol and the family are set */
    uint32_t kernels;
    int64_t download_bytes; /* of the last download */
    uint32_t last_roles, last_thread, update_stack;
    uint32_t cold_roles; /* for the next token */
    bool seen_backward, update_due, sampler_due;
};

/* Takes every call in order, and returns whether it makes a token. */
bool tokenize(struct tokenizer *tokenizer, const struct trace *trace, const struct call *call, struct token *token);

void tokenizer_free(struct tokenizer *tokenizer);

static inline struct token_span span_part(struct token_span whole, size_t from, size_t to) {
    return (struct token_span){whole.items + from, to - from};
}

/* The union of its tokens' roles. */
uint32_t span_roles(struct token_span span);

/* How many of its tokens have any of these roles. */
size_t span_count(struct token_span span, uint32_t roles);

/* The host's time between a token and the one before it. */
static inline int64_t span_pause_ns(struct token_span span, size_t index) {
    return index ? span.items[index].start_ns - span.items[index - 1].end_ns : 0;
}
