#include "analysis/steps/tokens.h"

#include "base/symbol_name.h"
#include "knowledge/kernel_category.h"

enum {
    SYMBOL_SYNC = 1,
    SYMBOL_GRAPH,
    SYMBOL_MEMSET,
    SYMBOL_BATCH,
    SYMBOL_COPY,                                     /* plus the direction */
    SYMBOL_CATEGORY = SYMBOL_COPY + DIRECTION_COUNT, /* plus the category */
    SYMBOL_KERNEL = SYMBOL_CATEGORY + CATEGORY_COUNT,
};

/* Libraries choose these kernels by shape, so their names vary when the input's padding does. */
static bool is_picked_by_shape(enum kernel_category category) {
    return category == CATEGORY_MATMUL || category == CATEGORY_CONVOLUTION || category == CATEGORY_ATTENTION ||
           category == CATEGORY_SOFTMAX || category == CATEGORY_LAYOUT || category == CATEGORY_REDUCTION ||
           category == CATEGORY_INDEXING || category == CATEGORY_SORT || category == CATEGORY_EMBEDDING;
}

static void name_kernel(struct tokenizer *tokenizer, const struct trace *trace, uint32_t name, struct token *token) {
    struct token *known = array_at(&tokenizer->of_kernel, name);
    if (!known->symbol) {
        struct arena arena = {0};
        enum kernel_category category = category_of(symbol_demangle(&arena, trace_text(trace, name)));
        arena_free(&arena);
        known->symbol = (uint16_t)MIN(SYMBOL_KERNEL + tokenizer->kernels, SYMBOL_LIMIT - 1);
        known->family = is_picked_by_shape(category) ? (uint16_t)(SYMBOL_CATEGORY + category) : known->symbol;
        tokenizer->kernels++;
        token->roles |= ROLE_FIRST_LAUNCH;
    }
    token->symbol = known->symbol;
    token->family = known->family;
}

static void name_other(const struct call *call, struct token *token) {
    token->family = call->kind == CALL_SYNC           ? SYMBOL_SYNC
                    : call->kind == CALL_GRAPH_LAUNCH ? SYMBOL_GRAPH
                    : call->kind == CALL_MEMSET       ? SYMBOL_MEMSET
                                                      : SYMBOL_COPY + call->direction;
    token->symbol = token->roles & ROLE_BATCH ? SYMBOL_BATCH : token->family;
}

/* Returns the roles that a launch has because of the launches before it. */
static uint32_t follow_launch(struct tokenizer *tokenizer, uint32_t roles, uint32_t thread) {
    uint32_t added = tokenizer->last_thread && thread != tokenizer->last_thread ? ROLE_THREAD_SWITCH : 0;
    tokenizer->last_thread = thread;
    tokenizer->seen_backward |= (roles & ROLE_BACKWARD) != 0;
    if (roles & ROLE_OPTIMIZER) {
        added |= tokenizer->update_due ? ROLE_FIRST_UPDATE : 0;
        tokenizer->update_due = false;
    } else if (roles & (ROLE_BACKWARD | ROLE_GRAPH) || (roles & ROLE_MODEL && !tokenizer->seen_backward)) {
        tokenizer->update_due = true;
    }
    if (roles & ROLE_SAMPLER) {
        added |= tokenizer->sampler_due ? ROLE_FIRST_SAMPLER : 0;
        tokenizer->sampler_due = false;
    } else if (roles & ROLE_MODEL) {
        tokenizer->sampler_due = true;
    }
    return added;
}

bool tokenize(struct tokenizer *tokenizer, const struct trace *trace, const struct call *call, struct token *token) {
    if (call->kind == CALL_ALLOCATE)
        tokenizer->cold_roles |= ROLE_COLD;
    if (call->kind == CALL_MODULE_LOAD || call->flags & CALL_LOADED_MODULE)
        tokenizer->cold_roles |= ROLE_COLD | ROLE_AFTER_CODE_LOAD;
    if (!call_submits_work(call) && !call_syncs(call))
        return false;

    uint32_t roles = roles_of_call(&tokenizer->roles, trace, call);
    /* An autotuner repeats a kernel hundreds of times, which would pass for the job's own loop. */
    if (roles & ROLE_TUNING) {
        tokenizer->cold_roles |= ROLE_COLD;
        return false;
    }
    if (roles & (ROLE_KERNEL | ROLE_GRAPH))
        roles |= follow_launch(tokenizer, roles, call->thread);
    else if (roles & ROLE_DOWNLOAD || (roles & ROLE_SYNC && !(tokenizer->last_roles & ROLE_UPLOAD)))
        roles |= ROLE_WAIT;
    if (roles & ROLE_DOWNLOAD)
        tokenizer->download_bytes = call->bytes;
    if (roles & ROLE_UPLOAD && (roles & ROLE_BATCH || call->bytes <= 0 || call->bytes > tokenizer->download_bytes))
        roles |= ROLE_NEW_INPUT;
    if (roles & ROLE_FIRST_UPDATE && call->origin.python) {
        roles |= call->origin.python == tokenizer->update_stack ? ROLE_SAME_LINE : 0;
        tokenizer->update_stack = call->origin.python;
    }
    *token = (struct token){call->start_ns, call->end_ns, .roles = roles | tokenizer->cold_roles};
    if (call->kind == CALL_LAUNCH)
        name_kernel(tokenizer, trace, call->kernel, token);
    else
        name_other(call, token);
    tokenizer->last_roles = roles;
    tokenizer->cold_roles = 0;
    return true;
}

void tokenizer_free(struct tokenizer *tokenizer) {
    roles_free(&tokenizer->roles);
    array_free(&tokenizer->of_kernel);
}

uint32_t span_roles(struct token_span span) {
    uint32_t roles = 0;
    array_each(token, &span) {
        roles |= token->roles;
    }
    return roles;
}

size_t span_count(struct token_span span, uint32_t roles) {
    return array_count_if(token, &span, (token->roles & roles) != 0);
}
