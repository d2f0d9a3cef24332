/* Judges from a trace whether a job uses or needs activation checkpointing, and what that saves and costs. */
#include "findings/rule_evaluation.h"
#include "findings/shared/kernel_set.h"
#include "findings/shared/repeats.h"
#include "knowledge/frame_trait.h"
#include "report/sections.h"
#include "tune/checkpoint/forward_pass.h"
#include "tune/checkpoint/report.h"
#include "tune/memory/allocator_choice.h"

/* Checkpointing keeps a block's input. This is its share of all that the block saves, which is lowest in a transformer
 * with unfused attention and highest in a ResNet. */
static const double LEAST_KEPT = 0.02, USUAL_KEPT = 0.07, MOST_KEPT = 0.25;

/* If the first pass grew by less than this share of the peak, the cache was warm already and hides the activations. */
static const double MIN_GROWTH = 0.01;

struct pass_times {
    struct mean_step step;
    int64_t forward_ns, repeated_ns; /* of kernels, in that step */
    bool trains, calls_checkpoint;
};

static struct pass_times time_passes(const struct run_result *run, const struct process_summary *process,
                                     struct arena *arena) {
    struct rule_evaluation evaluation = {0};
    rule_evaluation_begin(&evaluation, run_rule_context(run, arena), process);
    const struct window *window = evaluation.context.window;
    struct pass_times times = {.step = evaluation.context.step};
    pass_launches launches = repeats_find(window);
    array_each(launch, &launches) {
        const struct op_facts *op = &window->op_facts[launch->op];
        times.trains |= launch->backward;
        if (!times.calls_checkpoint && op->roles & ROLE_MODEL)
            times.calls_checkpoint = origin_has_trait(window->trace, window->events.ops.items[launch->op].call.origin,
                                                      FRAME_ACTIVATION_CHECKPOINT);
        if (op->counted && (launch->repeated || !launch->backward))
            accumulate(launch->repeated ? &times.repeated_ns : &times.forward_ns, op_duration_ns(window, launch->op));
    }
    array_free(&launches);
    times.forward_ns = rule_per_step(&evaluation.context, times.forward_ns);
    times.repeated_ns = rule_per_step(&evaluation.context, times.repeated_ns);
    rule_evaluation_free(&evaluation);
    return times;
}

/* Recomputing repeats the host's work too, so the forward pass counts with its idle time. */
static void headline_cost(struct report *report, struct checkpoint_verdict *verdict, struct pass_times times) {
    const struct mean_step *step = &times.step;
    if (!step->group || step->group->kind != STEP_TRAIN || step->group->warm_up)
        return;
    int64_t forward_ns = step->breakdown.busy_ns[PHASE_FORWARD];
    accumulate(&forward_ns, step->breakdown.idle_ns[PHASE_FORWARD]);
    int64_t cost_ns = verdict->in_use == true ? times.repeated_ns : forward_ns;
    if (cost_ns <= 0)
        return;
    verdict->cost_ns = cost_ns;
    verdict->cost_share = share_of(cost_ns, verdict->in_use == true ? step->ns - cost_ns : step->ns);
    HEADLINE(report,
             verdict->in_use == true ? "The repeated kernels take %s a step, which adds %s to the step."
                                     : "It would cost up to one more forward pass: %s a step, or %s of the step.",
             units_duration(cost_ns).text, units_share(verdict->cost_share).text);
}

static double activation_bytes(const struct forward_pass *pass) {
    return (double)pass->held_bytes[AT_BLOCKS_END] - (double)pass->held_bytes[AT_PASS_START];
}

/* With checkpointing, each block's input is kept, and one block's activations exist at a time. The peak also cannot
 * fall below the optimizer's step, which holds the weights, what was allocated after the forward pass, and `copies`
 * more of the weights. */
static int64_t gain_bytes(const struct forward_pass *pass, int64_t peak_bytes, double kept, double blocks,
                          double copies) {
    double weights = (double)pass->held_bytes[AT_PASS_START];
    double later = fmax((double)peak_bytes - (double)pass->held_bytes[AT_PASS_END], 0);
    double gain = fmin(activation_bytes(pass) * (1 - kept) * (1 - 1 / blocks),
                       (double)peak_bytes - weights - later - copies * fmin(weights, later / 2));
    return (int64_t)fmin(fmax(gain, 0), 0x1p62);
}

static void headline_gain(struct report *report, struct checkpoint_verdict *verdict,
                          const struct memory_summary *memory, const struct forward_pass *pass) {
    if (!pass || activation_bytes(pass) <= MIN_GROWTH * (double)memory->peak_bytes) {
        HEADLINE(report,
                 "What it would save is unknown, as the trace shows no forward pass taking memory block by block. "
                 "Trace the job from its start, or name its MODEL.");
        return;
    }
    verdict->blocks = pass->blocks;
    verdict->gain_bytes = gain_bytes(pass, memory->peak_bytes, USUAL_KEPT, (double)pass->blocks, 1.5);
    verdict->gain_low_bytes = gain_bytes(pass, memory->peak_bytes, MOST_KEPT, (double)pass->blocks, 3);
    verdict->gain_high_bytes = gain_bytes(pass, memory->peak_bytes, LEAST_KEPT, INFINITY, 0);
    HEADLINE(
        report,
        "Its first forward pass took %s in %ld or more repeated blocks%s. Checkpointing them would save about %s (%s to %s).",
        units_bytes((int64_t)fmin(activation_bytes(pass), 0x1p62)).text, pass->blocks,
        pass->ended ? "" : ", and did not end", units_bytes(verdict->gain_bytes).text,
        units_bytes(verdict->gain_low_bytes).text, units_bytes(verdict->gain_high_bytes).text);

    if (memory->out_of_memory) {
        HEADLINE(report, "The job never reached its peak, so only a rerun can show whether that is enough.");
    } else if (verdict->needed != UNKNOWN) {
        verdict->reaches_target = verdict->peak_bytes - verdict->gain_bytes <= verdict->target_bytes;
        if (verdict->needed)
            HEADLINE(report, "That %s the target%s.", verdict->reaches_target ? "should reach" : "would not reach",
                     verdict->reaches_target ? "" : ", so lower the batch size too");
    }
}

static void headline_need(struct report *report, const struct checkpoint_verdict *verdict,
                          const struct memory_summary *memory, double target) {
    static const char *const openings[2][2] = {{"not in use, and not needed", "not in use, and is needed"},
                                               {"in use, and the target is met", "in use, but is not enough"}};
    if (verdict->needed == UNKNOWN) {
        HEADLINE(report, "Checkpointing is %s. Whether it is needed is unknown, as the trace does not give %s.",
                 verdict->in_use == UNKNOWN ? "not seen"
                 : verdict->in_use          ? "in use"
                                            : "not in use",
                 memory ? "the GPU's capacity" : "the memory used (torch.profiler needs profile_memory=True)");
        return;
    }
    HEADLINE(report, "Checkpointing is %s: the job %s %s, %s of the GPU's memory, and the target is %s.",
             verdict->in_use == UNKNOWN ? (verdict->needed ? "needed" : "not needed")
                                        : openings[verdict->in_use][verdict->needed],
             memory->out_of_memory ? "ran out of memory holding" : "peaks at", units_bytes(verdict->peak_bytes).text,
             units_share(share_of(verdict->peak_bytes, verdict->capacity_bytes)).text, units_share(target).text);
}

static void report_checkpoint_job(struct report *report, const struct run_result *run, const forward_pass_list *passes,
                                  double target) {
    const struct summary *summary = &run->summary;
    const struct memory_summary *memory = fullest_pool(summary);
    const struct process_summary *process = memory ? memory->process : run->tree.step.process;
    struct pass_times times = time_passes(run, process, &report->arena);
    bool repeats = (double)times.repeated_ns > MIN_REPEATED_SHARE * (double)times.forward_ns;
    bool has_capacity = memory && memory->capacity_bytes > 0, ran_out = memory && memory->out_of_memory;
    struct checkpoint_verdict verdict = {
        .in_use = times.calls_checkpoint || repeats ? true
                  : times.trains                    ? false
                                                    : UNKNOWN,
        .needed = UNKNOWN,
        .reaches_target = UNKNOWN,
        .capacity_bytes = has_capacity ? memory->capacity_bytes : UNKNOWN,
        .target_bytes = has_capacity ? (int64_t)fmin(target * (double)memory->capacity_bytes, 0x1p62) : UNKNOWN,
        .peak_bytes = memory ? pool_held_bytes(memory) : UNKNOWN,
        .gain_bytes = UNKNOWN,
        .gain_low_bytes = UNKNOWN,
        .gain_high_bytes = UNKNOWN,
        .cost_share = NAN,
        .cost_ns = UNKNOWN,
        .blocks = UNKNOWN,
    };
    if (has_capacity || ran_out)
        verdict.needed = ran_out || verdict.peak_bytes > verdict.target_bytes;
    report_cautions(report, run);
    if (summary->processes.count > 1)
        CAUTION(report, "Of %zu processes, this is about %s%s.", summary->processes.count,
                process_brief(report, summary, process), memory ? ", which is the shortest of memory" : "");

    if (!times.trains && !ran_out) {
        HEADLINE(report, "No backward pass was recognised on the GPU, and checkpointing helps only in training.");
        verdict.needed = UNKNOWN;
        report_checkpoint_verdict(report, &verdict);
        return;
    }
    headline_need(report, &verdict, memory, target);
    if (verdict.in_use != true)
        headline_gain(report, &verdict, memory, memory ? forward_pass_of(passes, memory) : NULL);
    headline_cost(report, &verdict, times);
    if (verdict.in_use == true && verdict.needed != UNKNOWN)
        HEADLINE(report, verdict.needed ? "Checkpoint more blocks if any are left, or lower the batch size."
                                        : "With room to spare, checkpointing fewer blocks would be faster.");
    report_checkpoint_verdict(report, &verdict);
    if (verdict.in_use != true)
        report_checkpoint_code(report, 0);
}

int optimize_checkpoint(struct job *job, double target, struct report *report, struct error *err) {
    forward_pass_list passes = {0};
    struct run_options options = {.steps = job->launch.step_options,
                                  .optional = {&forward_pass_analysis, .result = &passes}};
    const struct run_result *run = job_analyze_allowing_oom(job, &options, err);
    if (run)
        report_checkpoint_job(report, run, &passes, target);
    array_free(&passes);
    return run ? 0 : -1;
}
