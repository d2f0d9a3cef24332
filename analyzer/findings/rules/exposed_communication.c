/* Gradients are reduced, or parameters gathered, with no compute beside them. Collectives whose result the next kernel
 * needs, as in tensor parallelism, cannot be hidden and are left alone. */
#include "findings/shared/autocast.h"
#include "findings/shared/op_set.h"

static const double MIN_EXPOSED_SHARE = 0.05; /* of the step */
static const double SERIAL_SHARE = 0.8;       /* if this much of their time is exposed, the job attempts no overlap */
static const double LAST_BUCKET = 0.1;        /* the share of their time that is ready too late to hide */

enum { MANY_A_STEP = 50, SMALL_NS = 500000, BUCKET = 16 };

/* What is left of a collective's launch, and of the host's work before it, once it is part of a bucket. */
static const struct scale BUCKETED = {0, 0.2F, 0.6F};

static bool is_collective(const struct op *op __attribute__((unused)), const struct op_facts *facts) {
    return facts->kernel && facts->kernel->category == CATEGORY_COMMUNICATION &&
           !(facts->kernel->traits & KERNEL_EXCHANGES);
}

/* A collective that follows some backward work in its step. */
struct reduction {
    uint32_t op, step, micro_batch;
    uint32_t model_kernels;    /* how many of backward's matmuls and convolutions came before it */
    int64_t backward_ns;       /* how long those had taken, with the gaps between them */
    bool after_backward;       /* no more of them come after it */
    bool is_last, is_repeated; /* the last of its micro-batch; in a micro-batch before the step's last */
};

struct reductions {
    ARRAY(struct reduction) list;
    int64_t counted, repeated, total_ns;
    bool shards, in_forward; /* the job shards, as FSDP does; it reduces in forward, as tensor parallelism does */
};

/* Fills in what depends on the reductions that follow. */
static void compare_with_next(const struct window *window, struct reductions *found) {
    const struct reduction *next = NULL;
    for (size_t i = found->list.count; found->list.items && i-- > 0; next = &found->list.items[i]) {
        struct reduction *own = &found->list.items[i];
        bool same_step = next && next->step == own->step;
        own->is_last = !same_step || next->micro_batch != own->micro_batch;
        own->is_repeated = same_step && window->steps.count && (own->is_last || next->is_repeated);
        own->after_backward = own->is_last || (next->after_backward && next->model_kernels == own->model_kernels);
        const struct op *op = &window->events.ops.items[own->op];
        if (window->op_facts[own->op].counted) {
            found->counted++;
            found->repeated += own->is_repeated;
            accumulate(&found->total_ns, op->end_ns - op->start_ns);
        }
    }
}

static struct reductions find_reductions(const struct window *window) {
    struct reductions found = {0};
    struct reduction at = {.step = NO_INDEX};
    int64_t forward_count = 0, backward_start_ns = 0;
    bool in_backward = false;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        at.op = window->launch_order[i];
        const struct op_facts *facts = &window->op_facts[at.op];
        const struct op *op = &window->events.ops.items[at.op];
        in_backward &= facts->step == at.step;
        at.step = facts->step;
        if (facts->roles & ROLE_BACKWARD) {
            backward_start_ns = in_backward ? backward_start_ns : op->start_ns;
            in_backward = true;
            if (facts->roles & ROLE_MODEL) {
                at.model_kernels++;
                at.backward_ns = op->end_ns - backward_start_ns;
            }
        } else if (in_backward && facts->roles & ROLE_MODEL && !(facts->roles & ROLE_OPTIMIZER)) {
            in_backward = false;
            at.micro_batch++;
        }
        if (!is_collective(op, facts))
            continue;
        bool shards = facts->kernel->traits & (KERNEL_ALL_GATHER | KERNEL_REDUCE_SCATTER);
        found.shards |= shards && in_backward;
        forward_count += !in_backward && !shards;
        if (in_backward)
            array_push(&found.list, at);
    }
    found.in_forward = 2 * forward_count >= (int64_t)found.list.count;
    compare_with_next(window, &found);
    return found;
}

#define DDP_AVERAGES " It takes the place of any reduction of your own, and averages over all ranks rather than sums."

/* Each of these makes a fix's edits, gives its advice, and returns what more there is to say of the evidence. */

static const char *skip_repeats(const struct rule_context *context, const struct reductions *found,
                                struct proposal *out) {
    array_each(reduction, &found->list) {
        if (reduction->is_repeated && !(context->window->op_facts[reduction->op].kernel->traits & KERNEL_ALL_GATHER))
            edit(&out->edits, EDIT_DROP_OP, reduction->op);
    }
    out->cuda.advice = "Add up the micro-batches' gradients locally, and reduce them once a step.";
    out->pytorch.advice = found->shards ? "Reduce only after the last micro-batch. Until then, gradients are held "
                                          "unsharded, which takes memory."
                                        : "Reduce only after the last micro-batch.";
    out->pytorch.code = found->shards && !platform_uses(&context->platform, FRAMEWORK_FSDP1)
                            ? "model.set_requires_gradient_sync(is_last_micro_batch)"
                            : "with model.no_sync():  # for all but the last\n"
                              "    loss = ...  # the forward pass, as now\n"
                              "    loss.backward()";
    if (found->shards && platform_uses(&context->platform, FRAMEWORK_FSDP1))
        out->numerics = "Sums are taken in another order, and under mixed precision in the parameters' 16-bit type.";
    return "Gradients are reduced after every micro-batch, though only the last needs it.";
}

/* The optimizer must wait for the last reduction in any case. Replay cannot launch the reductions after backward any
 * earlier, so it shrinks them to the part that backward would not have hidden. */
static void overlap(const struct window *window, const struct reductions *found, struct edits *edits) {
    double all_ns = (double)MAX(window_per_step(window, found->total_ns), 1);
    array_each(reduction, &found->list) {
        double left = MAX(MIN(1 - (double)reduction->backward_ns / all_ns, 1), 0);
        if (reduction->is_last)
            continue;
        if (reduction->after_backward)
            edit_scale(edits, EDIT_SCALE_OP, reduction->op, SCALE(left, MAX(left, LAST_BUCKET), (1 + left) / 2));
        else
            edit(edits, EDIT_OVERLAP_OP, reduction->op);
    }
}

static const char *use_buckets(const struct rule_context *context, const struct reductions *found,
                               struct proposal *out) {
    const struct window *window = context->window;
    overlap(context->window, found, &out->edits);
    for (size_t i = 0; i < found->list.count; i++) {
        const struct reduction *reduction = &found->list.items[i];
        const struct op *op = &window->events.ops.items[reduction->op];
        uint32_t call = window->op_facts[reduction->op].call;
        if (i % BUCKET == 0 || reduction->is_last || call == NO_INDEX || op->call.kind != CALL_LAUNCH)
            continue;
        /* Scale its launch, and the events and waits that led up to it. */
        do {
            edit_scale(&out->edits, EDIT_SCALE_CALL, call, BUCKETED);
            edit_scale(&out->edits, EDIT_SCALE_GAP, call, BUCKETED);
            call = context->graph->calls[call].previous;
        } while (call != NO_INDEX && !window->call_facts[call].op_count);
    }
    out->cuda.advice = "Reduce the gradients in a few large buffers, or between ncclGroupStart and ncclGroupEnd, on a "
                       "stream of their own.";
    out->pytorch =
        (struct fix){"Let DistributedDataParallel reduce the gradients in buckets, during backward." DDP_AVERAGES,
                     "model = DistributedDataParallel(model, ..., bucket_cap_mb=50, gradient_as_bucket_view=True)"};
    out->trainer =
        (struct fix){"Reduce the gradients in larger buckets.", "TrainingArguments(..., ddp_bucket_cap_mb=50)"};
    return "They are many and small, as if there were one for each tensor.";
}

static const char *use_overlap(const struct rule_context *context, const struct reductions *found,
                               struct proposal *out) {
    overlap(context->window, found, &out->edits);
    out->cuda.advice = "Reduce each layer's gradients on a second stream as soon as they are ready.";
    out->pytorch =
        found->shards
            ? (struct fix){"Shard each layer by itself, so that its neighbours' compute hides its collectives.",
                           platform_uses(&context->platform, FRAMEWORK_FSDP1)
                               ? "FullyShardedDataParallel(model, ..., auto_wrap_policy=ModuleWrapPolicy({Layer}))"
                               : "for layer in model.layers:\n    fully_shard(layer, ...)\nfully_shard(model, ...)"}
            : (struct fix){
                  "Let DistributedDataParallel reduce during backward, in buckets small enough that "
                  "the first is ready early." DDP_AVERAGES,
                  "model = DistributedDataParallel(model, ..., bucket_cap_mb=10, gradient_as_bucket_view=True)"};
    if (!found->shards)
        out->trainer = (struct fix){"Use buckets small enough that the first is ready early in backward.",
                                    "TrainingArguments(..., ddp_bucket_cap_mb=10)"};
    return "Almost none of it runs beside backward.";
}

static bool computes_in_16_bits(const struct window *window) {
    return array_find(op, array_view(window->op_facts, window->events.ops.count),
                      op->kernel && op->roles & ROLE_MODEL &&
                          (op->kernel->precision == PRECISION_BF16 || op->kernel->precision == PRECISION_FP16));
}

static struct fix bf16_reduction(const struct rule_context *context, bool shards) {
    if (!has_bf16(&context->platform))
        return (struct fix){"This GPU is not known to have BF16, and gradients that are sent in FP16 can overflow or "
                            "round to zero.",
                            NULL};
    if (!shards)
        return (struct fix){"Or, if the gradients are FP32, send them in BF16.",
                            "from torch.distributed.algorithms.ddp_comm_hooks import default_hooks\n"
                            "model.register_comm_hook(model.process_group, default_hooks.bf16_compress_hook)"};
    if (computes_in_16_bits(context->window))
        return (struct fix){"The model computes in 16 bits, so if its gradients are sent in FP32, the script probably "
                            "chose that with reduce_dtype.",
                            NULL};
    return (struct fix){
        "Or send the gradients in BF16.",
        platform_uses(&context->platform, FRAMEWORK_FSDP1)
            ? "FullyShardedDataParallel(model, ..., mixed_precision=MixedPrecision(..., reduce_dtype=torch.bfloat16))"
            : "fully_shard(layer, ..., mp_policy=MixedPrecisionPolicy(..., reduce_dtype=torch.bfloat16))"};
}

/* The kernels' names do not tell what type is sent, so there is nothing to replay. */
static const char *send_less(const struct rule_context *context, const struct reductions *found, struct proposal *out) {
    struct fix narrower = bf16_reduction(context, found->shards);
    out->cuda.advice = "Send the gradients in 16 bits, or do more work between reductions.";
    out->pytorch = (struct fix){
        rule_printf(context, "Accumulate more micro-batches between reductions. %s", narrower.advice), narrower.code};
    out->numerics = "More accumulation makes the global batch larger. In BF16, gradients keep 7 bits of mantissa.";
    return "They outlast the compute that could hide them.";
}

static void propose(const struct rule_context *context, const struct reductions *found, struct op_set all,
                    struct proposal *out) {
    const struct window *window = context->window;
    int64_t count = window_per_step(window, found->counted);
    bool is_serial = (double)all.exposed_ns >= SERIAL_SHARE * (double)all.total_ns && count > 1;
    bool are_small = count >= MANY_A_STEP && found->total_ns / found->counted <= SMALL_NS && !found->shards;
    out->numerics = "Sums are taken in another order.";
    const char *more = 3 * found->repeated >= found->counted ? skip_repeats(context, found, out)
                       : is_serial && are_small              ? use_buckets(context, found, out)
                       : is_serial                           ? use_overlap(context, found, out)
                                                             : send_less(context, found, out);
    out->title = "Communication is not hidden behind compute";
    out->site = all.site;
    out->involved_ns = rule_per_step(context, all.exposed_ns);
    out->evidence = rule_printf(context,
                                "Collectives: %s %s, taking %s, of which %s has no compute beside it. %s Their time "
                                "includes any wait for other ranks.",
                                units_count(window_per_step(window, all.count)).text, rule_period_in_words(context),
                                units_duration(rule_per_step(context, all.total_ns)).text,
                                units_duration(out->involved_ns).text, more);
    out->expect = "Exposed communication falls.";
}

static void check(const struct rule_context *context, struct proposal *out) {
    struct op_set all = op_set_of(context, is_collective);
    if ((double)rule_per_step(context, all.exposed_ns) <= MIN_EXPOSED_SHARE * (double)context->step.ns)
        return;
    struct reductions found = find_reductions(context->window);
    if (found.counted && !found.in_forward)
        propose(context, &found, all, out);
    array_free(&found.list);
}

const struct rule rule_exposed_communication = {
    .id = "exposed-communication", .check = check, .explains = CATEGORY_BIT(BUSY_COMMUNICATION)};
