/* A setting for debugging was left on. It fires however little it costs, since it distorts the rest of the report. */
#include <strings.h>

#include "base/text.h"
#include "findings/shared/op_set.h"

enum {
    LONG_KERNEL_NS = 50000, /* a shorter one may end before its launch returns by chance */
    MIN_LONG_KERNELS = 3,
    MIN_CHECKS_A_STEP = 5,
    MAX_KERNELS_A_CHECK = 10,
    KERNELS_IN_CHECK = 2, /* isnan and any */
};

static bool is_set(const struct rule_context *context, const char *name, const char *value) {
    return strcasecmp(job_variable(context, name) ?: "", value) == 0;
}

/* Only Zernel's traces record variables, but any trace shows launches that last until their kernels end. */
static bool launches_wait(const struct rule_context *context) {
    int count = (int)array_count_if(op, &context->window->events.ops,
                                    op->kind == OP_KERNEL && op->end_ns - op->start_ns >= LONG_KERNEL_NS &&
                                        op->end_ns <= op->call.end_ns);
    return context->graph->launches_block && count >= MIN_LONG_KERNELS;
}

/* Each of these returns its evidence if the setting is on, and adds the edits that would turn it off. */

static const char *blocking_launches(const struct rule_context *context, struct proposal *out) {
    bool by_variable = is_set(context, "CUDA_LAUNCH_BLOCKING", "1");
    if (!by_variable && !launches_wait(context))
        return NULL;
    for (size_t i = 0; i < context->window->events.calls.count; i++)
        if (context->window->events.calls.items[i].kind == CALL_LAUNCH && context->graph->launches_block)
            edit(&out->edits, EDIT_UNBLOCK, i);
    return by_variable ? "CUDA_LAUNCH_BLOCKING=1 makes every launch wait for its kernel."
                       : "Launches return only after their kernels end, as under CUDA_LAUNCH_BLOCKING=1.";
}

static bool reads_flag_in_backward(const struct window *window, uint32_t op) {
    const uint32_t roles = ROLE_BACKWARD | ROLE_DOWNLOAD;
    return (window->op_facts[op].roles & roles) == roles && window->events.ops.items[op].bytes == 1 &&
           window->op_facts[op].call != NO_INDEX;
}

/* Autograd reads back one byte for each gradient: whether any of it is NaN. */
static const char *anomaly_detection(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    int64_t checks = 0, kernels = 0;
    for (uint32_t op = 0; op < window->events.ops.count; op++) {
        checks += window->op_facts[op].counted && reads_flag_in_backward(window, op);
        kernels +=
            window->op_facts[op].counted && window->op_facts[op].kernel && window->op_facts[op].roles & ROLE_BACKWARD;
    }
    if (window_per_step(window, checks) < MIN_CHECKS_A_STEP || kernels > MAX_KERNELS_A_CHECK * checks)
        return NULL;
    for (size_t i = KERNELS_IN_CHECK; i < window->events.ops.count; i++) {
        const struct op_facts *flag = &window->op_facts[window->launch_order[i]];
        if (!reads_flag_in_backward(window, window->launch_order[i]))
            continue;
        out->site = flag->site;
        drop_with_sync(context, flag->call, &out->edits);
        for (size_t back = 1; back <= KERNELS_IN_CHECK; back++) {
            const struct op_facts *before = &window->op_facts[window->launch_order[i - back]];
            if (before->call != NO_INDEX && !(before->roles & ROLE_MODEL))
                edit(&out->edits, EDIT_DROP_CALL, before->call);
        }
    }
    return rule_printf(context, "Backward waits for a one-byte flag %s times %s, as anomaly detection does.",
                       units_count(window_per_step(window, checks)).text, rule_period_in_words(context));
}

static const char *no_caching(const struct rule_context *context, struct proposal *out) {
    if (!is_set(context, "PYTORCH_NO_CUDA_MEMORY_CACHING", "1"))
        return NULL;
    for (size_t i = 0; i < context->window->events.calls.count; i++) {
        enum call_kind kind = context->window->events.calls.items[i].kind;
        if (kind == CALL_ALLOCATE || kind == CALL_FREE)
            edit(&out->edits, EDIT_DROP_CALL, i);
    }
    return "PYTORCH_NO_CUDA_MEMORY_CACHING=1 makes every tensor a cudaMalloc and a cudaFree.";
}

static const char *checked_collectives(const struct rule_context *context,
                                       struct proposal *out __attribute__((unused))) {
    bool is_on = is_set(context, "TORCH_DISTRIBUTED_DEBUG", "DETAIL") && context->process->world_size > 1;
    return is_on ? "TORCH_DISTRIBUTED_DEBUG=DETAIL puts a barrier and a check before every collective." : NULL;
}

static const struct {
    const char *(*find)(const struct rule_context *context, struct proposal *out);
    const char *code;
} settings[] = {
    {blocking_launches, "unset CUDA_LAUNCH_BLOCKING"},
    {anomaly_detection, "torch.autograd.set_detect_anomaly(False)"},
    {no_caching, "unset PYTORCH_NO_CUDA_MEMORY_CACHING"},
    {checked_collectives, "unset TORCH_DISTRIBUTED_DEBUG"},
};

static void check(const struct rule_context *context, struct proposal *out) {
    const char *found = "", *code = NULL;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *sentence = settings[i].find(context, out);
        if (!sentence)
            continue;
        found = rule_printf(context, "%s%s ", found, sentence);
        text_append(context->arena, &code, "\n", "%s", settings[i].code);
    }
    if (!code)
        return;

    out->title = "A debugging setting is on";
    out->fires_if_small = true;
    /* With these settings the host and the GPU take turns, so all idle time is at stake. */
    out->involved_ns = out->edits.list.count ? breakdown_sum(&context->step.breakdown, IDLE_CATEGORIES) : 0;
    out->evidence = rule_printf(context, "%sThat distorts every other figure and finding here.", found);
    out->cuda = (struct fix){"Turn it off, and trace again before acting on anything else.", code};
    out->expect = "The host runs ahead of the GPU, and other findings may go or change.";
}

const struct rule rule_debug_settings = {.id = "debug-settings", .check = check, .explains = IDLE_CATEGORIES};
