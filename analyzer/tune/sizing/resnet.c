/* The forward pass of a ResNet, as transformers' modeling_resnet.py runs it. */
#include "base/numbers.h"
#include "tune/sizing/operators.h"

static int64_t halved(int64_t side, int times) {
    return howmany(side, INT64_C(1) << times);
}

/* A convolution and the batch norm that follows it. `side` is the output's. */
static tensor convolve(struct tape *tape, tensor x, int64_t in, int64_t out, int64_t kernel, int64_t side) {
    int64_t elements = tape->batch * out * side * side;
    double flops = 2.0 * (double)elements * (double)(in * kernel * kernel);
    tensor weight = op_autocast(tape, op_weight(tape, in * out * kernel * kernel), HALF);
    x = op_autocast(tape, x, HALF);
    x = tape_run(tape, (struct operation){
                           {x, weight}, elements, .saves = {true, true}, .flops = flops, .backward_flops = 2 * flops});
    return tape_run(tape, (struct operation){{x, op_weight(tape, 2 * out)}, .saves = {true}});
}

static tensor relu(struct tape *tape, tensor x) {
    return op_activate(tape, x, ACTIVATION_KEEPS_OUTPUT);
}

/* The first block of each stage after the first halves the image, in its 3x3 convolution. */
static tensor block(struct tape *tape, tensor input, int64_t index) {
    const struct model_config *config = tape->setup->config;
    int stage = 0;
    while (index >= config->depths[stage])
        index -= config->depths[stage++];
    bool halves = stage && !index;
    int64_t out = config->widths[stage], in = index ? out : stage ? config->widths[stage - 1] : config->hidden;
    int64_t side = halved(config->image_size, 2 + stage), inner = MAX(out / 4, 1);

    tensor x = tape_share(tape, input);
    if (config->bottleneck) {
        x = relu(tape, convolve(tape, x, in, inner, 1, halved(config->image_size, 2 + stage - halves)));
        x = convolve(tape, relu(tape, convolve(tape, x, inner, inner, 3, side)), inner, out, 1, side);
    } else {
        x = convolve(tape, relu(tape, convolve(tape, x, in, out, 3, side)), out, out, 3, side);
    }
    tensor shortcut = tape_share(tape, input);
    shortcut = halves || in != out ? convolve(tape, shortcut, in, out, 1, side) : shortcut;
    x = tape_run(tape, (struct operation){{x, tape_share(tape, shortcut)}, .is_view = true, .passes_gradient = true});
    x = relu(tape, x);
    tape_drop(tape, shortcut);
    tape_drop(tape, input);
    return x;
}

tensor resnet_forward(struct tape *tape, tensor input) {
    const struct model_config *config = tape->setup->config;
    int64_t side = halved(config->image_size, 2), pooled = tape->batch * config->hidden * side * side;
    tensor x = relu(tape, convolve(tape, input, config->channels, config->hidden, 7, halved(config->image_size, 1)));
    tensor stem = tape_run(tape, (struct operation){{x}, pooled, .saves = {true}, .saved_bytes = pooled * LONG});

    x = tape_share(tape, stem);
    for (int64_t index = 0; index < model_setup_blocks(tape->setup); index++)
        x = tape_call(tape, block, x, index);
    tape_drop(tape, stem);

    int64_t width = config->widths[RESNET_STAGES - 1];
    x = tape_run(tape, (struct operation){{x}, .elements = tape->batch * width});
    return op_matmul(tape, x, op_weight(tape, width * config->labels), width, config->labels, true);
}
