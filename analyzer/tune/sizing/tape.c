#include "tune/sizing/tape.h"

#include "base/numbers.h"

/* Far past any GPU, and small enough that sums cannot overflow. */
static const int64_t MAX_TENSOR_BYTES = INT64_C(1) << 46;

struct node {
    struct operation operation;
    tensor out, saved[MAX_INPUTS + 2];

    /* These are set only for a checkpointed block. */
    block_function *block;
    int64_t index;
    size_t first_parameter;
};

static void record_memory_change(struct tape *tape, tensor owner, int64_t bytes) {
    struct footprint *footprint = &tape->footprint;
    enum memory_part part = info_of(tape, owner)->part;
    if (!bytes)
        return;
    array_push(&tape->log, (struct block_event){owner, bytes});
    tape->held_bytes[part] += bytes;
    footprint->largest_tensor_bytes = MAX(footprint->largest_tensor_bytes, bytes);
    footprint->most_bytes[part] = MAX(footprint->most_bytes[part], tape->held_bytes[part]);

    int64_t total = 0;
    for (int i = 0; i < PART_COUNT; i++)
        total += tape->held_bytes[i];
    if (total > footprint->allocated_bytes) {
        footprint->allocated_bytes = total;
        memcpy(footprint->at_peak_bytes, tape->held_bytes, sizeof tape->held_bytes);
    }
}

tensor tape_new(struct tape *tape, int64_t elements, int size, enum memory_part part) {
    if (!elements)
        return 0;
    tensor x = (tensor)MAX(tape->tensors.count, 1);
    int64_t bytes = tape->building && part != PART_WEIGHTS ? 0 : MIN(elements * size, MAX_TENSOR_BYTES);
    *array_at(&tape->tensors, x) = (struct tensor_info){
        elements, size, .owner = x, .references = 1, .part = part, .bytes = roundup(bytes, MIN_BLOCK_BYTES)};
    record_memory_change(tape, x, info_of(tape, x)->bytes);
    return x;
}

static struct tensor_info *storage(const struct tape *tape, tensor x) {
    return info_of(tape, info_of(tape, x)->owner);
}

tensor tape_share(struct tape *tape, tensor x) {
    if (x)
        storage(tape, x)->references++;
    return x;
}

void tape_drop(struct tape *tape, tensor x) {
    if (x && --storage(tape, x)->references == 0)
        record_memory_change(tape, info_of(tape, x)->owner, -storage(tape, x)->bytes);
}

void tape_drop_all(struct tape *tape, tensor_list *list) {
    array_each(x, list) {
        tape_drop(tape, *x);
    }
    array_free(list);
}

tensor tape_parameter(struct tape *tape, int64_t elements, int size, bool trained) {
    if (tape->next_parameter == tape->parameters.count) {
        tensor parameter = tape_new(tape, elements, size, PART_WEIGHTS);
        info_of(tape, parameter)->is_parameter = true;
        info_of(tape, parameter)->needs_gradient = trained;
        array_push(&tape->parameters, parameter);
    }
    return tape_share(tape, tape->parameters.items[tape->next_parameter++]);
}

static tensor new_view(struct tape *tape, tensor of, int64_t elements) {
    array_push(&tape->tensors,
               (struct tensor_info){elements, info_of(tape, of)->size, .owner = info_of(tape, of)->owner});
    return tape_share(tape, (tensor)tape->tensors.count - 1);
}

tensor tape_run(struct tape *tape, struct operation operation) {
    const tensor *in = operation.in;
    int64_t elements = operation.elements ?: info_of(tape, in[0])->elements;
    tensor scratch = tape_new(tape, operation.forward_bytes, 1, PART_ACTIVATIONS);
    bool copies_weight = info_of(tape, in[0])->is_parameter && !operation.elements;
    enum memory_part part = copies_weight ? PART_TEMPORARIES : PART_ACTIVATIONS;
    tensor out = operation.is_view ? new_view(tape, in[0], elements)
                                   : tape_new(tape, elements, operation.size ?: info_of(tape, in[0])->size, part);
    tape_drop(tape, scratch);
    tape->flops += operation.flops;

    for (int i = 0; i < MAX_INPUTS; i++)
        info_of(tape, out)->needs_gradient |= tape->recording && info_of(tape, in[i])->needs_gradient;
    if (info_of(tape, out)->needs_gradient) {
        struct node node = {.operation = operation, .out = out};
        for (int i = 0; i < MAX_INPUTS; i++)
            node.saved[i] = operation.saves[i] ? tape_share(tape, in[i]) : 0;
        node.saved[MAX_INPUTS] = operation.saves_output ? tape_share(tape, out) : 0;
        node.saved[MAX_INPUTS + 1] = tape_new(tape, operation.saved_bytes, 1, PART_ACTIVATIONS);
        array_push(&tape->nodes, node);
    }
    for (int i = 0; i < MAX_INPUTS; i++)
        tape_drop(tape, in[i]);
    return out;
}

tensor tape_call(struct tape *tape, block_function *block, tensor x, int64_t index) {
    if (!tape->recording || tape->blocks_called++ >= tape->setup->checkpointed)
        return block(tape, x, index);

    struct node node = {
        .saved = {tape_share(tape, x), tape_share(tape, tape->encoded), tape_share(tape, tape->bias)},
        .block = block,
        .index = index,
        .first_parameter = tape->next_parameter,
    };
    tape->recording = false;
    node.out = block(tape, x, index);
    tape->recording = info_of(tape, node.out)->needs_gradient = true;
    array_push(&tape->nodes, node);
    return node.out;
}

/* A sum is made in place if either term has no other owner. */
static void add_gradient(struct tape *tape, tensor x, tensor gradient) {
    tensor earlier = info_of(tape, x)->gradient, sum = gradient;
    if (earlier) {
        sum = storage(tape, earlier)->references == 1 ? tape_share(tape, earlier)
              : storage(tape, gradient)->references == 1
                  ? tape_share(tape, gradient)
                  : tape_new(tape, info_of(tape, x)->elements, info_of(tape, x)->size, PART_ACTIVATIONS);
        tape_drop(tape, earlier);
        tape_drop(tape, gradient);
    }
    info_of(tape, x)->gradient = sum;
}

static void differentiate(struct tape *tape, const struct operation *operation, tensor out_gradient) {
    struct tensor_info out = *info_of(tape, out_gradient);
    tensor scratch = tape_new(tape, operation->backward_bytes, 1, PART_ACTIVATIONS), gradients[MAX_INPUTS] = {0};
    for (int i = 0; i < MAX_INPUTS; i++) {
        struct tensor_info in = *info_of(tape, operation->in[i]);
        if (!in.needs_gradient)
            continue;
        bool passes =
            operation->passes_gradient && !in.is_parameter && in.elements == out.elements && in.size == out.size;
        enum memory_part part = !in.is_parameter ? PART_ACTIVATIONS : in.gradient ? PART_TEMPORARIES : PART_GRADIENTS;
        gradients[i] = passes ? tape_share(tape, out_gradient) : tape_new(tape, in.elements, in.size, part);
    }
    tape_drop(tape, scratch);
    tape_drop(tape, out_gradient);
    for (int i = 0; i < MAX_INPUTS; i++)
        if (gradients[i])
            add_gradient(tape, operation->in[i], gradients[i]);
    tape->flops += operation->backward_flops;
}

/* Puts the block's own nodes on the tape, to be unwound next. */
static void recompute(struct tape *tape, const struct node *node, tensor out_gradient) {
    double flops = tape->flops;
    tape->next_parameter = node->first_parameter;
    tape->encoded = node->saved[1], tape->bias = node->saved[2];
    tensor out = node->block(tape, tape_share(tape, node->saved[0]), node->index);
    tape->encoded = tape->bias = 0;
    tape_drop_all(tape, &tape->casts);
    info_of(tape, out)->gradient = out_gradient;
    tape_drop(tape, out);
    tape->recomputed_flops += tape->flops - flops;
    tape->flops = flops;
}

/* Autograd runs the newest node first. */
void tape_backward(struct tape *tape, tensor loss) {
    add_gradient(tape, loss, tape_new(tape, 1, FLOAT, PART_ACTIVATIONS));
    tape_drop(tape, loss);
    while (tape->nodes.count) {
        struct node node = tape->nodes.items[--tape->nodes.count];
        tensor gradient = info_of(tape, node.out)->gradient;
        if (gradient && node.block)
            recompute(tape, &node, gradient);
        else if (gradient)
            differentiate(tape, &node.operation, gradient);
        for (size_t i = 0; i < COUNT_OF(node.saved); i++)
            tape_drop(tape, node.saved[i]);
    }
}

void tape_free(struct tape *tape) {
    array_free(&tape->parameters);
    array_free(&tape->outputs);
    array_free(&tape->tensors);
    array_free(&tape->nodes);
    array_free(&tape->log);
}
