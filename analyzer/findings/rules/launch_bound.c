/* The GPU finishes each kernel before the host has launched the next. A graph launches them all at once. */
#include "findings/rule.h"

enum {
    MIN_LAUNCHES = 50,
    LONG_NS = 1000000,    /* such a gap is other work than launching, which a graph may not remove */
    GRAPH_NODE_NS = 1500, /* the host's cost for each op of a large graph */
};
static const double MIN_IDLE_SHARE = 0.05;

/* At worst half of the host's work cannot be captured. */
static const double UNCAPTURED = 0.5;

/* A graph cannot hold what makes the host wait, and should not hold the copies that feed it. A very slow
 * launch is loading its kernel or holds a pause. */
static bool can_be_captured(const struct rule_context *context, size_t index) {
    const struct call *call = &context->window->events.calls.items[index];
    return context->graph->calls[index].blocking == BLOCKS_NOT && !(call->flags & CALL_LOADED_MODULE) &&
           !(context->window->call_facts[index].roles & (ROLE_UPLOAD | ROLE_DOWNLOAD | ROLE_GRAPH)) &&
           call->kind != CALL_ALLOCATE && call->kind != CALL_MODULE_LOAD && call->kind != CALL_QUERY &&
           call->kind != CALL_HOST_RUN && context->graph->calls[index].own_ns < LONG_NS;
}

/* Whether samples show that most of the gap before a call is work at another line than the call's, such as a hook. */
static bool is_other_work(const struct rule_context *context, size_t index) {
    const struct window *window = context->window;
    int64_t other_ns = 0;
    for (size_t i = partition_point(at, window->activities.count, window->activities.items[at].call < index);
         i < window->activities.count && window->activities.items[i].call == index; i++) {
        const struct thread_status *own = &window->activities.items[i].activity->own;
        bool is_dispatch = (!own->site || own->site == window->call_facts[index].site) && own->state <= STATE_RUNNING;
        other_ns += is_dispatch ? 0 : window->activities.items[i].ns;
    }
    return other_ns > context->graph->calls[index].gap_ns / 2;
}

/* Whether the gap before a call lies within one pass of the model. A graph runs none of that code, however slow. */
static bool is_inside_model(const struct rule_context *context, size_t index) {
    uint32_t previous = context->graph->calls[index].previous;
    if (previous == NO_INDEX)
        return false;
    const struct call_facts *call = &context->window->call_facts[index],
                            *before = &context->window->call_facts[previous];
    return call->step != NO_INDEX && call->step == before->step && call->op_count && before->op_count &&
           (call->roles & before->roles & ROLE_BACKWARD ||
            (call->site == before->site && strcmp(call->site->kind, "python") == 0));
}

/* Each wait ends a graph, and the next graph costs a launch. A compiled model does not capture the optimizer. */
static const struct site *capture(const struct rule_context *context, struct edits *edits) {
    const struct window *window = context->window;
    struct site_tally sites = {0};
    bool in_graph = false;
    for (size_t i = 0; i < window->events.calls.count; i++) {
        const struct call_node *node = &context->graph->calls[i];
        const struct call_facts *call = &window->call_facts[i];
        if (!in_graph || !can_be_captured(context, i)) {
            in_graph = node->blocking == BLOCKS_NOT && (in_graph || call->op_count);
            continue;
        }
        double gap = call->roles & ROLE_OPTIMIZER ? 1 : 0;
        double own = MAX(gap, call->op_count ? MIN(GRAPH_NODE_NS / (double)MAX(node->own_ns, 1), 1) : 0);
        edit_scale(edits, EDIT_SCALE_CALL, i, SCALE(0, own, MAX(own, UNCAPTURED)));
        if (node->gap_ns >= LONG_NS && (!is_inside_model(context, i) || is_other_work(context, i)))
            continue;
        edit_scale(edits, EDIT_SCALE_GAP, i, SCALE(0, gap, MAX(gap, UNCAPTURED)));
        if (call->op_count)
            site_tally_add(&sites, call->site, MIN(window->op_facts[call->op].idle_ns, LONG_NS));
    }
    return site_tally_finish(&sites);
}

static void set_fixes(const struct rule_context *context, struct proposal *out) {
    const struct platform *platform = &context->platform;
    out->cuda = (struct fix){"Capture the launches in a CUDA graph once, and launch the graph instead.",
                             "cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);\n"
                             "step(stream);\n"
                             "cudaStreamEndCapture(stream, &graph);\n"
                             "cudaGraphInstantiateWithFlags(&exec, graph, 0);\n"
                             "cudaGraphLaunch(exec, stream);  // for each step"};
    if (!platform_uses(platform, FRAMEWORK_VLLM))
        out->numerics = "A graph repeats the arguments and branches that it captured, so keep what varies, such as a "
                        "learning rate, in GPU memory.";
    out->vllm =
        (struct fix){"Let vLLM use CUDA graphs: drop --enforce-eager. Batches with more tokens than the largest "
                     "captured size still run eagerly, so raise that to cover what you serve. It takes some memory.",
                     "vllm serve ... --max-cudagraph-capture-size 2048"};
    if (pytorch_before(context, PYTORCH_WITH_COMPILE) ||
        (platform->capability && platform->capability < FIRST_WITH_TRITON)) {
        out->pytorch =
            (struct fix){advice_since(context, PYTORCH_WITH_GRAPHS,
                                      "Capture the step in a CUDA graph, after a few runs on a side stream. That needs "
                                      "fixed shapes and no syncs, and takes some memory."),
                         "graph = torch.cuda.CUDAGraph()\n"
                         "with torch.cuda.graph(graph): step(static_input)\n"
                         "static_input.copy_(batch); graph.replay()  # for each step"};
        return;
    }
    out->pytorch =
        (struct fix){advice_since(context, PYTORCH_WITH_COMPILE,
                                  "Run the model as CUDA graphs, or capture the whole step, optimizer and all, with "
                                  "torch.cuda.graph. Both need stable shapes and no syncs, and take some memory."),
                     "model = torch.compile(model, mode=\"reduce-overhead\")"};
    out->trainer =
        (struct fix){"Run the model as CUDA graphs. That needs stable shapes, so pad batches to a few lengths.",
                     "TrainingArguments(..., torch_compile=True, torch_compile_mode=\"reduce-overhead\")"};
    if (platform_uses(platform, FRAMEWORK_PYTORCH) && !platform_uses(platform, FRAMEWORK_VLLM))
        out->numerics = rule_printf(context, "%s %s", COMPILED_NUMERICS, out->numerics);
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    int64_t idle_ns = breakdown_sum(&context->step.breakdown, LAUNCH_CATEGORIES);
    /* A host that launched faster would hide its input wait too, but that has a far easier fix. */
    if ((double)idle_ns <= MIN_IDLE_SHARE * (double)context->step.ns ||
        idle_ns < context->step.breakdown.category_ns[IDLE_INPUT] || context->graph->launches_block)
        return;

    struct histogram kernels = {0};
    int64_t graph_ops = 0;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        if (window->op_facts[i].counted && op->call.kind == CALL_LAUNCH)
            histogram_add(&kernels, op->end_ns - op->start_ns);
        graph_ops += window->op_facts[i].counted && op->call.kind == CALL_GRAPH_LAUNCH;
    }
    int64_t launches = kernels.count, median_ns = histogram_percentile(&kernels, 50);
    histogram_free(&kernels);
    if (launches < MIN_LAUNCHES || graph_ops > launches)
        return;

    out->title = "The GPU runs kernels faster than the host can launch them";
    out->site = capture(context, &out->edits);
    out->involved_ns = idle_ns;
    out->evidence =
        rule_printf(context,
                    "The host launches %s kernels %s, one by one, and the median one runs for %s. The GPU is idle "
                    "for %s, in short waits for the next launch.",
                    units_count(window_per_step(window, launches)).text, rule_period_in_words(context),
                    units_duration(median_ns).text, rule_share_in_words(context, idle_ns));
    out->unblocks_host = true;
    out->may_be_symptom_of = "hidden-sync";
    set_fixes(context, out);
    out->expect =
        "A few graph launches take the place of the kernel launches, and idle time from dispatch and launch falls.";
}

const struct rule rule_launch_bound = {
    .id = "launch-bound", .check = check, .explains = LAUNCH_CATEGORIES | CATEGORY_BIT(IDLE_REFILL)};
