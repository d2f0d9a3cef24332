/* After warm-up, steps still stop to compile kernels, or to time cuDNN's algorithms on a new shape. */
#include "findings/shared/host_lines.h"
#include "findings/shared/pauses.h"

enum {
    MIN_EVENTS = 2,
    MIN_COMPILE_NS = 20000000, /* less is CUDA loading a library's kernel at its first use */
};

/* Whether cuDNN is tuning: the slowest step has many convolutions that are each followed by a sync to time them. */
static bool times_convolutions(const struct window *worst) {
    enum { MIN_TRIALS = 5 };
    int trials = 0;
    bool convolved = false;
    for (size_t i = 0; i < worst->events.calls.count; i++) {
        const struct call_facts *call = &worst->call_facts[i];
        const struct kernel_facts *kernel = call->op_count ? worst->op_facts[call->op].kernel : NULL;
        trials += convolved && call->roles & ROLE_SYNC;
        convolved = !(call->roles & ROLE_SYNC) && (convolved || (kernel && kernel->category == CATEGORY_CONVOLUTION));
    }
    return trials >= MIN_TRIALS * (int)MAX(worst->steps.count, 1);
}

static void advise_on_tuning(struct proposal *out) {
    out->title = "cuDNN keeps tuning on new shapes";
    out->cuda.advice = "Keep the chosen algorithm for each shape, pad to a few shapes, or pick by heuristics.";
    out->pytorch = (struct fix){
        "Pad inputs to a few shapes, if the model masks padding, or let cuDNN pick by heuristics, which may be slower.",
        "torch.backends.cudnn.benchmark = False"};
    out->numerics = "Another algorithm may round differently.";
}

static void advise_on_compiling(struct proposal *out) {
    out->title = "Kernels are still compiled after warm-up";
    out->cuda.advice = "Compile and load every variant before the loop, or pass what varies as a kernel argument.";
    out->pytorch = (struct fix){
        "Run once with TORCH_LOGS=recompiles to see what changes. If it is a size, mark it as "
        "dynamic, or pad inputs to a few sizes and mask the padding. If it is a Python number, keep it in a tensor; keep any other value that changes out of the compiled code.",
        "torch._dynamo.mark_dynamic(batch, 1)  # if a dimension varies"};
    out->trainer = (struct fix){"Have your collator pad batches to a few lengths, if the model masks padding. "
                                "TORCH_LOGS=recompiles shows what else changes.",
                                "data_collator.pad_to_multiple_of = 256"};
    out->vllm.advice = "Warm the server up with requests of every size, and keep VLLM_CACHE_ROOT and TRITON_CACHE_DIR "
                       "between starts.";
}

/* The steady steps that stopped to compile or to tune. */
struct stops {
    int64_t count, lost_ns;
    const struct step_summary *last;
    const struct site *site;
};

static struct stops find_pauses(const struct rule_context *context, bool tunes) {
    pause_list pauses = pauses_find(context);
    struct stops stops = {0};
    array_each(pause, &pauses) {
        bool compiles = pause->loads_code && pause->idle_excess_ns >= MAX(MIN_COMPILE_NS, pause->excess_ns / 2);
        if (!compiles && !(tunes && pause->tries_kernels))
            continue;
        const struct slow_step *slow = pause_detail(context, pause);
        stops.site = stops.site ?: slow ? slow->site : NULL;
        stops.count++;
        accumulate(&stops.lost_ns, pause->excess_ns);
        stops.last = pause->step;
    }
    array_free(&pauses);
    return stops;
}

/* Stacks show a compiler even where most steps run it, so that none stands out. */
static struct stops find_sampled(const struct rule_context *context) {
    const struct mean_step *step = &context->step;
    double idle_ns = (double)step->breakdown.category_ns[IDLE_COMPILATION];
    struct stops stops = {.lost_ns = whole_ns(idle_ns * (double)step->group->count)};
    array_each(each, &step->timeline->steps) {
        if (each->kind == step->group->kind && !each->warm_up && each->main_idle_cause == IDLE_COMPILATION) {
            stops.count++;
            stops.last = each;
        }
    }
    struct host_lines lines = host_lines_of(step, CATEGORY_BIT(IDLE_COMPILATION));
    stops.site = lines.list.count ? lines.list.items->largest->site : NULL;
    host_lines_free(&lines);
    return stops;
}

static void check(const struct rule_context *context, struct proposal *out) {
    if (!context->step.group)
        return;
    struct stops stops = find_sampled(context);
    bool is_seen = stops.count >= MIN_EVENTS;
    bool tunes = !is_seen && times_convolutions(&context->process->kept.windows[WINDOW_WORST]);
    stops = is_seen ? stops : find_pauses(context, tunes);
    /* Compiling that ends within the first third of the steps is start-up. */
    if (stops.count < MIN_EVENTS ||
        (size_t)(stops.last - context->step.timeline->steps.items) < context->step.timeline->steps.count / 3)
        return;

    (tunes ? advise_on_tuning : advise_on_compiling)(out);
    out->site = stops.site;
    out->involved_ns = stops.lost_ns / context->step.group->count;
    if (context->replay_trusted) /* padding and dynamic shapes make every step a little slower */
        out->saving = (struct saving){out->involved_ns, out->involved_ns / 2, out->involved_ns};
    struct figure each = units_duration(stops.lost_ns / stops.count);
    const char *what = is_seen ? rule_printf(context, "ran a compiler, while the GPU was idle for %s", each.text)
                               : rule_printf(context, "%s, and took %s longer than the usual %s",
                                             tunes ? "timed one convolution after another" : "loaded new kernels",
                                             each.text, units_duration(context->step.group->p50_ns).text);
    out->evidence = rule_printf(context, "%s steps %s on average. The last was step %u.", units_count(stops.count).text,
                                what, stops.last->index);
    out->expect = "Only the first few steps are slow.";
}

const struct rule rule_recompilation = {.id = "recompilation",
                                        .check = check,
                                        .removes_host_work = true,
                                        .explains = CATEGORY_BIT(IDLE_HOST) | CATEGORY_BIT(IDLE_MODULE_LOAD) |
                                                    CATEGORY_BIT(IDLE_COMPILATION)};
