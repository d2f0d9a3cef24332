#include "export/wall_time.h"

/* These are a process's own ids. The struct has no padding, so it can be interned. */
struct tally_key {
    uint32_t stack, name, child, state;
};

struct tally {
    struct tally_key key;
    int64_t ns;
};

struct state {
    struct strtab keys;
    ARRAY(struct tally) tallies; /* by the key's id - 1 */
};

static void take_slice(void *user_data, struct analysis_context *context __attribute__((unused)),
                       const struct slice *slice) {
    struct state *state = user_data;
    array_each(sample, &slice->stack_samples) {
        struct tally_key key = {site_stack(sample->origin), sample->name, sample->child, sample->state};
        struct tally *tally = array_at(&state->tallies, strtab_intern(&state->keys, (char *)&key, sizeof key) - 1);
        tally->key = key;
        accumulate(&tally->ns, sample->end_ns - sample->start_ns);
    }
}

static void finish(void *user_data, struct analysis_context *context) {
    const struct state *state = user_data;
    wall_time_list *list = context->optional_result;
    array_each(tally, &state->tallies) {
        struct tally_key key = tally->key;
        const char *name = key.name ? trace_text(context->trace, key.name) : "(unnamed)";
        /* Without a frame, the time would be in a profile's total but in none of its views. */
        uint32_t frame = flame_graph_frame(context, key.stack, key.stack ? NULL : site_of(context, 0)->label);
        array_push(list, (struct wall_time){frame, strtab_id(&context->summary->flame_graph.strings, name), key.child,
                                            key.state, context->process->rank, tally->ns});
    }
}

static void release(void *user_data) {
    struct state *state = user_data;
    strtab_free(&state->keys);
    array_free(&state->tallies);
}

struct optional_analysis wall_time_analysis(wall_time_list *list) {
    static const struct analysis analysis = {sizeof(struct state), take_slice, finish, release};
    return (struct optional_analysis){&analysis, list, NULL};
}
