/* The training loop: forward, backward, the optimiser's step, and zero_grad. */
#include "base/numbers.h"
#include "tune/sizing/operators.h"

enum { STEPS = 3 }; /* the first makes the optimiser's state, and the allocator's cache has settled by the third */

/* cuBLAS has a workspace on each thread that calls it. This is PyTorch's default before Hopper; from then on it is 32
 * MiB. */
enum { CUBLAS_WORKSPACE_BYTES = 4096 * 1024 * 2 + 16 * 1024 * 8 };

static const struct optimizer optimizers[] = {
    {"adamw", .states = 2, .copies_all = true},
    {"adam", .states = 2, .copies_all = true},
    {"adamw-fused", .states = 2},
    {"adamw-8bit", .states = 2, .state_size = 1},
    {"adafactor", .factored = true},
    {"sgd", .states = 0},
    {"sgd-momentum", .states = 1},
};

const struct optimizer *optimizer_named(const char *name) {
    return array_find(optimizer, array_of(optimizers), strcasecmp(optimizer->name, name) == 0);
}

int64_t model_setup_blocks(const struct model_setup *setup) {
    const struct model_config *config = setup->config;
    if (config->kind != MODEL_RESNET)
        return config->layers + config->decoder_layers;
    int64_t blocks = 0;
    for (int stage = 0; stage < RESNET_STAGES; stage++)
        blocks += config->depths[stage];
    return blocks;
}

static tensor new_input(struct tape *tape) {
    const struct model_config *config = tape->setup->config;
    if (!model_takes_images(config))
        return tape_new(tape, tape->batch * tape->setup->seq_len, LONG, PART_ACTIVATIONS);
    return tape_new(tape, tape->batch * config->channels * config->image_size * config->image_size, weight_size(tape),
                    PART_ACTIVATIONS);
}

/* Returns the loss, or 0 in inference. */
static tensor forward(struct tape *tape, tensor input) {
    const struct model_config *config = tape->setup->config;
    tape->next_parameter = 0, tape->blocks_called = 0;
    tape_share(tape, input);
    tensor logits = config->kind == MODEL_RESNET ? resnet_forward(tape, input) : transformer_forward(tape, input);
    array_push(&tape->outputs, logits);
    if (tape->setup->inference)
        return 0;
    tape_share(tape, logits);
    return op_cross_entropy(tape, config->kind == MODEL_DECODER ? op_cast(tape, logits, FLOAT) : logits);
}

static void update(struct tape *tape, bool is_first) {
    const struct optimizer *optimizer = tape->setup->optimizer;
    tensor_list trained = {0}, temporaries = {0};
    array_each(parameter, &tape->parameters) {
        if (info_of(tape, *parameter)->gradient)
            array_push(&trained, *parameter);
    }
    array_each(parameter, &trained) {
        struct tensor_info like = *info_of(tape, *parameter);
        for (int i = 0; is_first && i < optimizer->states; i++)
            tape_new(tape, like.elements, optimizer->state_size ?: like.size, PART_OPTIMIZER);
        tape->footprint.trained_parameters += is_first ? like.elements : 0;
    }
    array_each(parameter, &trained) {
        struct tensor_info like = *info_of(tape, *parameter);
        if (optimizer->copies_all)
            array_push(&temporaries, tape_new(tape, like.elements, like.size, PART_TEMPORARIES));
        if (optimizer->factored)
            tape_drop(tape, tape_new(tape, 3 * like.elements, FLOAT, PART_TEMPORARIES));
    }
    tape_drop_all(tape, &temporaries);

    array_each(parameter, &trained) {
        if (tape->setup->keeps_outputs)
            break;
        tape_drop(tape, info_of(tape, *parameter)->gradient);
        info_of(tape, *parameter)->gradient = 0;
    }
    array_free(&trained);
}

static void step(struct tape *tape, tensor input, bool is_first) {
    tensor_list earlier = tape->outputs;
    tape->outputs = (tensor_list){0};
    tape_new(tape, is_first ? CUBLAS_WORKSPACE_BYTES : 0, 1, PART_TEMPORARIES);
    tensor loss = forward(tape, input);
    tape_drop_all(tape, &earlier);
    if (!tape->setup->keeps_outputs)
        tape_drop_all(tape, &tape->outputs);
    tape_drop_all(tape, &tape->casts);
    if (!loss)
        return;
    tape_new(tape, is_first ? CUBLAS_WORKSPACE_BYTES : 0, 1, PART_TEMPORARIES);
    tape_backward(tape, loss);
    update(tape, is_first);
}

struct footprint footprint_of(const struct model_setup *setup, int64_t batch, int64_t capacity_bytes) {
    struct tape tape = {.setup = setup, .batch = batch, .building = true};
    forward(&tape, new_input(&tape));
    tape_drop_all(&tape, &tape.outputs);
    tape_drop_all(&tape, &tape.casts);

    tape.building = false, tape.recording = !setup->inference, tape.flops = 0;
    tensor input = new_input(&tape);
    for (int i = 0; i < STEPS; i++)
        step(&tape, input, i == 0);

    struct footprint footprint = tape.footprint;
    footprint.reserved_bytes = allocator_peak(&tape.log, capacity_bytes - CONTEXT_BYTES);
    footprint.needed_bytes = footprint.reserved_bytes + CONTEXT_BYTES;
    footprint.recomputed_share = tape.recomputed_flops / tape.flops;
    tape_free(&tape);
    return footprint;
}
