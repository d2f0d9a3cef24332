/* Fills in the context of one process: its platform, the step that its window stands for, and whether to trust replay.
 */
#include <math.h>

#include "findings/rule_evaluation.h"

static const double MAX_ERROR = 0.05, MAX_UNKNOWN_SHARE = 0.1;

static const struct device_summary *main_device(const struct rule_context *context) {
    const struct device_timeline *timeline = context->process->main_timeline;
    return array_find(device, &context->summary->devices,
                      device->process == context->process &&
                          (!timeline || timeline->device == UNKNOWN || timeline->device == device->id));
}

static struct platform find_platform(const struct rule_context *context) {
    struct platform platform = {.device = main_device(context)};
    if (platform.device)
        platform.capability = gpu_capability(platform.device->compute_major, platform.device->compute_minor);
    const char *pytorch = named_text_find(&context->process->versions, "pytorch");
    platform.pytorch_version = pytorch ? version_number(pytorch) : 0;
    platform.frameworks = pytorch ? FRAMEWORK_PYTORCH : 0;
    platform.frameworks |= frameworks_in(&context->process->kept.trace.strings);
    return platform;
}

/* The window holds only some of the steps. If they are longer than the mean step, times shrink with them. If they are
 * shorter, times grow only as far as the mean step has more GPU work, since a pause elsewhere adds nothing to a saving.
 */
static double scale_of_steps(const struct rule_context *context) {
    double total_ns = 0, busy_ns = 0, count = 0;
    array_each(entry, &context->window->steps) {
        total_ns += entry->weight * (double)entry->duration_ns;
        busy_ns += entry->weight * (double)entry->busy_ns;
        count += entry->duration_ns ? entry->weight : 0;
    }
    if (total_ns <= 0)
        return 1;
    double more_work =
        busy_ns > 0 ? count * (double)breakdown_sum(&context->step.breakdown, BUSY_CATEGORIES) / busy_ns : 1;
    return MIN(count * (double)context->step.ns / total_ns, MAX(more_work, 1));
}

/* A window with no steps is the whole span, or else a part that stands for the whole. */
static double window_scale_of(const struct rule_context *context, int64_t window_ns) {
    if (context->window->steps.count)
        return scale_of_steps(context);
    double ratio = window_ns > 0 ? (double)context->step.ns / (double)window_ns : 1;
    return context->window->partial ? ratio : MIN(ratio, 1);
}

static double error_of(int64_t replayed_ns, int64_t measured_ns) {
    return fabs((double)replayed_ns / (double)MAX(measured_ns, 1) - 1);
}

static const char *why_declined(const struct rule_evaluation *evaluation) {
    const struct rule_context *context = &evaluation->context;
    if (context->process->no_device_times)
        return "the trace has no device times";
    if (!context->window->trace)
        return "the events of earlier processes took all the room";
    if (evaluation->measured.mean_ns <= 0 || !context->window->events.calls.count)
        return "there is no GPU work with its calls to replay";
    if (context->window->lacks_events)
        return "records of that time were lost, or are not selected";
    int64_t unknown_ns = context->step.breakdown.category_ns[IDLE_UNKNOWN];
    if ((double)unknown_ns > MAX_UNKNOWN_SHARE * (double)context->step.ns)
        return rule_printf(context, "the GPU seems idle for no known reason for %s, so records may be missing",
                           rule_share_in_words(context, unknown_ns));
    double error = MAX(error_of(evaluation->replayed.median_ns, evaluation->measured.median_ns),
                       error_of(evaluation->replayed.mean_ns, evaluation->measured.mean_ns));
    if (error > MAX_ERROR)
        return rule_printf(context, "with nothing changed it misses the measured time by %s", units_share(error).text);
    return NULL;
}

void rule_evaluation_begin(struct rule_evaluation *evaluation, struct rule_context run,
                           const struct process_summary *process) {
    struct rule_context *context = &evaluation->context;
    *context = run;
    context->process = process;
    context->window = &process->kept.windows[WINDOW_TYPICAL];
    context->graph = &evaluation->graph;
    context->platform = find_platform(context);
    struct main_steps counted = context->window->counted_steps;
    const struct step_group *group = counted.count && process->main_timeline
                                         ? timeline_group(process->main_timeline, counted.kind, counted.warm_up)
                                         : NULL;
    context->step = group ? mean_step_of(process, group) : mean_step_of_process(process);

    graph_build(&evaluation->graph, context->window, process->kept.early_launch_ns);
    struct schedule measured = schedule_measured(&evaluation->graph);
    evaluation->measured = schedule_step_times(&measured);
    schedule_free(&measured);
    evaluation->replayed = replay_step_times(&evaluation->graph, NULL, 0, SCENARIO_LIKELY);
    evaluation->declined = why_declined(evaluation);
    context->replay_trusted = !evaluation->declined;
    context->window_scale = window_scale_of(context, evaluation->measured.mean_ns);
}
