/* Activation checkpointing runs the forward pass again during backward, to save memory that the GPU has to spare. */
#include "findings/shared/kernel_set.h"
#include "findings/shared/repeats.h"

static const double MAX_MEMORY = 0.5;

/* At worst there is room to keep only half of the activations. */
static const struct scale WITHOUT_RECOMPUTING = {0, 0, 0.5F};

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    double memory = memory_in_use(context);
    if (!(memory <= MAX_MEMORY))
        return;

    pass_launches launches = repeats_find(window);
    struct kernel_set repeats = {0};
    int64_t forward_ns = 0;
    array_each(launch, &launches) {
        if (!launch->backward && window->op_facts[launch->op].counted)
            accumulate(&forward_ns, op_duration_ns(window, launch->op));
        if (!launch->repeated)
            continue;
        kernel_set_add(&repeats, window, launch->op);
        edit_scale(&out->edits, EDIT_SCALE_OP, launch->op, WITHOUT_RECOMPUTING);
        edit_dispatch(&out->edits, context, launch->op, WITHOUT_RECOMPUTING);
    }
    array_free(&launches);
    const char *cost = kernel_set_finish(&repeats, context, out);
    if (!cost || (double)repeats.total_ns < MIN_REPEATED_SHARE * (double)forward_ns)
        return;

    out->title = "Activations are recomputed, with memory to spare";
    out->evidence =
        rule_printf(context, "The backward pass repeats the forward pass: %s. Memory peaks at %s of the GPU's.", cost,
                    units_share(memory).text);
    out->cuda.advice = "Keep the activations of more layers. Only a trial can show how many fit.";
    out->pytorch = (struct fix){"Checkpoint fewer blocks, or none. Only a trial can show how many fit.",
                                "for i, block in enumerate(blocks):\n"
                                "    x = checkpoint(block, x, use_reentrant=False) if i < checkpointed else block(x)"};
    out->trainer = (struct fix){"Turn checkpointing off. Only a trial can show whether the job then fits.",
                                "TrainingArguments(..., gradient_checkpointing=False)"};
    out->expect = "Backward is shorter, and memory peaks higher.";
}

const struct rule rule_recomputation = {.id = "recomputation", .check = check};
