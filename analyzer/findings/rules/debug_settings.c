/* A setting for debugging was left on. It fires however little it costs, since it distorts the rest of the report. */
#include <strings.h>

#include "findings/shared/op_set.h"

enum {
    LONG_KERNEL_NS = 50000, /* a shorter one may end before its launch returns by chance */
    MIN_LONG_KERNELS = 3,
    MIN_CHECKS_A_STEP = 5,
    MAX_KERNELS_A_CHECK = 10,
    KERNELS_IN_CHECK = 2, /* isnan and any */
};

static bool is_set(const struct evidence *evidence, const char *name, const char *value) {
    return strcasecmp(evidence_variable(evidence, name) ?: "", value) == 0;
}

/* Only Zernel's traces record variables, but any trace shows launches that last until their kernels end. */
static bool launches_wait(const struct evidence *evidence) {
    int count = (int)array_count_if(op, &evidence->window->events.ops,
                                    op->kind == OP_KERNEL && op->end_ns - op->start_ns >= LONG_KERNEL_NS &&
                                        op->end_ns <= op->call.end_ns);
    return evidence->graph->launches_block && count >= MIN_LONG_KERNELS;
}

/* Each of these returns its evidence if the setting is on, and adds the edits that would turn it off. */

static const char *blocking_launches(const struct evidence *evidence, struct proposal *out) {
    bool by_variable = is_set(evidence, "CUDA_LAUNCH_BLOCKING", "1");
    if (!by_variable && !launches_wait(evidence))
        return NULL;
    for (size_t i = 0; i < evidence->window->events.calls.count; i++)
        if (evidence->window->events.calls.items[i].kind == CALL_LAUNCH && evidence->graph->launches_block)
            edit(&out->edits, EDIT_UNBLOCK, i);
    return by_variable ? "CUDA_LAUNCH_BLOCKING=1 makes every launch wait for its kernel."
                       : "Launches return only after their kernels end, as under CUDA_LAUNCH_BLOCKING=1.";
}

static bool reads_flag_in_backward(const struct window *window, uint32_t op) {
    const uint32_t roles = ROLE_BACKWARD | ROLE_DOWNLOAD;
    return (window->ops[op].roles & roles) == roles && window->events.ops.items[op].bytes == 1 &&
           window->ops[op].call != NO_INDEX;
}

/* Autograd reads back one byte for each gradient: whether any of it is NaN. */
static const char *anomaly_detection(const struct evidence *evidence, struct proposal *out) {
    const struct window *window = evidence->window;
    int64_t checks = 0, kernels = 0;
    for (uint32_t op = 0; op < window->events.ops.count; op++) {
        checks += window->ops[op].counted && reads_flag_in_backward(window, op);
        kernels += window->ops[op].counted && window->ops[op].kernel && window->ops[op].roles & ROLE_BACKWARD;
    }
    if (window_per_step(window, checks) < MIN_CHECKS_A_STEP || kernels > MAX_KERNELS_A_CHECK * checks)
        return NULL;
    for (size_t i = KERNELS_IN_CHECK; i < window->events.ops.count; i++) {
        const struct op_facts *flag = &window->ops[window->launch_order[i]];
        if (!reads_flag_in_backward(window, window->launch_order[i]))
            continue;
        out->site = flag->site;
        drop_with_sync(evidence, flag->call, &out->edits);
        for (size_t back = 1; back <= KERNELS_IN_CHECK; back++) {
            const struct op_facts *before = &window->ops[window->launch_order[i - back]];
            if (before->call != NO_INDEX && !(before->roles & ROLE_MODEL))
                edit(&out->edits, EDIT_DROP_CALL, before->call);
        }
    }
    return PHRASE(evidence, "Backward waits for a one-byte flag %s times %s, as anomaly detection does.",
                  units_count(window_per_step(window, checks)).text, evidence_period(evidence));
}

static const char *no_caching(const struct evidence *evidence, struct proposal *out) {
    if (!is_set(evidence, "PYTORCH_NO_CUDA_MEMORY_CACHING", "1"))
        return NULL;
    for (size_t i = 0; i < evidence->window->events.calls.count; i++) {
        enum call_kind kind = evidence->window->events.calls.items[i].kind;
        if (kind == CALL_ALLOCATE || kind == CALL_FREE)
            edit(&out->edits, EDIT_DROP_CALL, i);
    }
    return "PYTORCH_NO_CUDA_MEMORY_CACHING=1 makes every tensor a cudaMalloc and a cudaFree.";
}

static const char *checked_collectives(const struct evidence *evidence, struct proposal *out __attribute__((unused))) {
    bool is_on = is_set(evidence, "TORCH_DISTRIBUTED_DEBUG", "DETAIL") && evidence->process->world_size > 1;
    return is_on ? "TORCH_DISTRIBUTED_DEBUG=DETAIL puts a barrier and a check before every collective." : NULL;
}

static const struct {
    const char *(*find)(const struct evidence *evidence, struct proposal *out);
    const char *code;
} settings[] = {
    {blocking_launches, "unset CUDA_LAUNCH_BLOCKING"},
    {anomaly_detection, "torch.autograd.set_detect_anomaly(False)"},
    {no_caching, "unset PYTORCH_NO_CUDA_MEMORY_CACHING"},
    {checked_collectives, "unset TORCH_DISTRIBUTED_DEBUG"},
};

static void check(const struct evidence *evidence, struct proposal *out) {
    const char *found = "", *code = NULL;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *sentence = settings[i].find(evidence, out);
        if (!sentence)
            continue;
        found = PHRASE(evidence, "%s%s ", found, sentence);
        code = code ? PHRASE(evidence, "%s\n%s", code, settings[i].code) : settings[i].code;
    }
    if (!code)
        return;

    out->title = "A debugging setting is on";
    out->always = true;
    /* With these settings the host and the GPU take turns, so all idle time is at stake. */
    out->involved_ns = out->edits.list.count ? breakdown_sum(&evidence->step.breakdown, IDLE_CATEGORIES) : 0;
    out->evidence = PHRASE(evidence, "%sThat distorts every other figure and finding here.", found);
    out->cuda = (struct fix){"Turn it off, and trace again before acting on anything else.", code};
    out->next = "The host runs ahead of the GPU, and other findings may go or change.";
}

const struct rule rule_debug_settings = {.id = "debug-settings", .check = check, .explains = IDLE_CATEGORIES};
