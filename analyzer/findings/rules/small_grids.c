/* The GPU is busy, but with kernels that have too few blocks to reach most of its multiprocessors. */
#include <math.h>

#include "findings/shared/kernel_set.h"

enum { MIN_KERNEL_NS = 10000 };         /* a shorter one is mostly latency, whatever its grid */
static const double MAX_SM_SHARE = 0.5; /* a persistent kernel has about a block for each multiprocessor */
static const double MIN_STEP_SHARE = 0.3, MAX_MEMORY = 0.5;

/* The share of the multiprocessors that a kernel can reach, or NAN. */
static double sm_share_of(const struct op *op, int64_t sm_count) {
    return op->grid[0] ? (double)op->grid[0] * op->grid[1] * op->grid[2] / (double)sm_count : NAN;
}

/* A job that must answer quickly uses small batches on purpose. */
static bool latency_is_the_goal(const struct rule_context *context) {
    uint32_t roles = 0;
    for (size_t i = 0; i < context->window->events.ops.count; i++)
        roles |= context->window->op_facts[i].roles;
    roles |= array_find(step, &context->window->steps, step->step.kind >= STEP_PREFILL) ? ROLE_GENERATION : 0;
    return platform_uses(&context->platform, FRAMEWORK_VLLM) ||
           (roles & (ROLE_GENERATION | ROLE_SERVER) && !(roles & ROLE_BACKWARD));
}

/* Ops are in order of their starts, so one that shares the device for long overlaps an earlier one or the next. */
static bool runs_alone(const struct window *window, size_t index, int64_t busy_until_ns) {
    const struct op *op = &window->events.ops.items[index], *end = window->events.ops.items + window->events.ops.count;
    int64_t middle_ns = op->start_ns + op_duration_ns(window, index) / 2;
    for (const struct op *next = op + 1; next < end && next->start_ns < middle_ns; next++)
        if (next->kind == OP_KERNEL && next->device == op->device)
            return false;
    return busy_until_ns < middle_ns;
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    const struct device_summary *device = context->platform.device;
    double memory = memory_in_use(context);
    if (!device || device->sm_count <= 0 || memory > MAX_MEMORY || latency_is_the_goal(context))
        return;

    struct kernel_set small = {0};
    double weighted_ns = 0;
    int64_t busy_until_ns = 0;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        if (op->kind != OP_KERNEL || op->device != device->id)
            continue;
        double sm_share = sm_share_of(op, device->sm_count);
        if (sm_share <= MAX_SM_SHARE && op_duration_ns(window, i) >= MIN_KERNEL_NS &&
            !(window->op_facts[i].roles & (ROLE_COMMUNICATION | ROLE_OPTIMIZER)) &&
            runs_alone(window, i, busy_until_ns)) {
            kernel_set_add(&small, window, i);
            weighted_ns += window->op_facts[i].counted ? sm_share * (double)op_duration_ns(window, i) : 0;
            /* Twice the work in the same time is likely; a full device is the ceiling. */
            edit_work(&out->edits, window, i, SCALE(sm_share, 0.5, 1));
        }
        busy_until_ns = MAX(busy_until_ns, op->end_ns);
    }
    const char *cost = kernel_set_finish(&small, context, out);
    if (!cost || (double)out->involved_ns < MIN_STEP_SHARE * (double)context->step.ns)
        return;

    out->title = "Kernels are too small to fill the GPU";
    out->evidence =
        rule_printf(context,
                    "%s, with blocks for only %s of the %s multiprocessors on average. Peak memory use is %s. "
                    "The saving is for the same work in fewer, larger kernels.",
                    cost, units_share(weighted_ns / (double)small.total_ns).text, units_count(device->sm_count).text,
                    units_share(memory).text);
    out->cuda.advice = "Give each launch more blocks: split the work more finely, batch independent problems, or run "
                       "them on several streams.";
    out->pytorch.advice =
        "If gradients are accumulated, double the batch of each forward pass and halve the number of "
        "passes. Otherwise a larger batch changes training, and the learning rate needs tuning again.";
    out->trainer = (struct fix){out->pytorch.advice, "if args.gradient_accumulation_steps % 2 == 0:\n"
                                                     "    args.per_device_train_batch_size *= 2\n"
                                                     "    args.gradient_accumulation_steps //= 2"};
    out->numerics = "A larger micro-batch changes batch normalisation, and any loss that compares samples.";
    out->expect = "Grids are larger, and each sample takes less time.";
}

const struct rule rule_small_grids = {.id = "small-grids", .check = check};
