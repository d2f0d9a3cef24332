/* The launches that CUDA refused, by error, kernel and stack. A program that does not check carries on without them. */
#include "analysis/analysis.h"

struct key {
    uint32_t name, kernel, stack;
    int32_t status;
};

struct state {
    struct strtab keys;
    ARRAY(int64_t) counts; /* by a key's id */
};

static void take_slice(void *user_data, struct analysis_context *context __attribute__((unused)),
                       const struct slice *slice) {
    struct state *state = user_data;
    array_each(call, &slice->calls) {
        if (!call->status || (call->kind != CALL_LAUNCH && call->kind != CALL_GRAPH_LAUNCH) ||
            call->flags & CALL_NESTED)
            continue;
        struct key key = {call->name, call->kernel, site_stack(call->origin), call->status};
        ++*array_at(&state->counts, strtab_intern(&state->keys, (const char *)&key, sizeof key));
    }
}

static void finish(void *user_data, struct analysis_context *context) {
    const struct state *state = user_data;
    for (uint32_t id = 1; id < state->counts.count; id++) {
        struct key key;
        memcpy(&key, strtab_text(&state->keys, id), sizeof key);
        array_push(&context->summary->failed_launches,
                   (struct failed_launch){
                       .call = context_text(context, key.name) ?: "",
                       .kernel = key.kernel ? context_kernel(context, key.kernel)->short_name : NULL,
                       .site = site_of(context, key.stack),
                       .status = key.status,
                       .count = state->counts.items[id],
                   });
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    strtab_free(&state->keys);
    array_free(&state->counts);
}

const struct analysis failed_launches_analysis = {sizeof(struct state), take_slice, finish, release};
