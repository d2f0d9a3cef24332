#include "findings/shared/repeats.h"

#include "findings/shared/kernel_set.h"

enum { RUN_LENGTH = 4 }; /* shorter runs match by chance */

static pass_launches list_passes(const struct window *window) {
    pass_launches launches = {0};
    struct phase_tracker tracker = {0};
    for (size_t at = 0; at < window->events.ops.count; at++) {
        uint32_t op = window->launch_order[at];
        enum phase phase = launch_phase(window, at, &tracker);
        if (window->op_facts[op].kernel && phase >= PHASE_COMPUTE && phase <= PHASE_BACKWARD)
            array_push(&launches, (struct pass_launch){.op = op, .backward = phase == PHASE_BACKWARD});
    }
    return launches;
}

/* Identifies the run that starts here. It is 0 if the run spans two passes, or is all one kernel. */
static uint64_t run_key(const struct window *window, const struct pass_launch *run) {
    uint64_t key = 0;
    bool varied = false;
    for (size_t i = 0; i < RUN_LENGTH; i++) {
        const struct op *op = &window->events.ops.items[run[i].op];
        if (run[i].backward != run->backward)
            return 0;
        varied |= window->op_facts[run[i].op].kernel != window->op_facts[run->op].kernel;
        key = hash_step(hash_step(hash_step(hash_step(key, op->name), op->grid[0]), op->grid[1]), op->grid[2]);
    }
    return varied ? key : 0;
}

/* Only a run with a matmul, convolution or attention counts, since both passes have similar elementwise runs. */
static void keep_runs_with_model_kernels(const struct window *window, pass_launches *launches) {
    for (size_t start = 0, end; start < launches->count; start = end + 1) {
        uint32_t roles = 0;
        for (end = start; end < launches->count && launches->items[end].repeated; end++)
            roles |= window->op_facts[launches->items[end].op].roles;
        for (size_t i = start; i < end; i++)
            launches->items[i].repeated = roles & ROLE_MODEL;
    }
}

/* Forward runs come only from counted steps, since a window can begin in a backward pass and misread it as forward. */
static void mark_repeats(const struct window *window, pass_launches *launches) {
    struct idmap forward_runs = {0};
    for (size_t at = 0; at + RUN_LENGTH <= launches->count; at++) {
        const struct pass_launch *run = &launches->items[at];
        uint64_t key = !run->backward && window->op_facts[run->op].counted ? run_key(window, run) : 0;
        if (key)
            *idmap_slot(&forward_runs, key) = 1;
    }
    for (size_t at = 0; at + RUN_LENGTH <= launches->count; at++) {
        struct pass_launch *run = &launches->items[at];
        uint64_t key = run->backward ? run_key(window, run) : 0;
        if (key && idmap_get(&forward_runs, key))
            for (size_t i = 0; i < RUN_LENGTH; i++)
                run[i].repeated = true;
    }
    idmap_free(&forward_runs);
    keep_runs_with_model_kernels(window, launches);
}

pass_launches repeats_find(const struct window *window) {
    pass_launches launches = list_passes(window);
    mark_repeats(window, &launches);
    return launches;
}
