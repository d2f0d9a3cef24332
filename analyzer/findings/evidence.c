/* Opens a evaluation: what the process runs on, how noisy its steps are, and whether its replay can be trusted. */
#include <math.h>
#include <stdio.h>

#include "findings/rule_evaluation.h"

static const double MAX_ERROR = 0.05, MAX_UNKNOWN_SHARE = 0.1;

static const struct device_summary *busiest_device(const struct evidence *evidence) {
    const struct device_summary *busiest = NULL;
    array_each(device, &evidence->summary->devices) {
        if (device->process == evidence->process && (!busiest || device->busy_ns > busiest->busy_ns))
            busiest = device;
    }
    return busiest;
}

static struct platform find_platform(const struct evidence *evidence) {
    struct platform platform = {.device = busiest_device(evidence)};
    if (platform.device)
        platform.capability = gpu_capability(platform.device->compute_major, platform.device->compute_minor);
    array_each(version, &evidence->process->versions) {
        if (!version->name || strcmp(version->name, "pytorch") != 0)
            continue;
        platform.frameworks |= FRAMEWORK_PYTORCH;
        platform.pytorch_version = version_number(version->value);
    }
    platform.frameworks |= frameworks_in(&evidence->process->kept.trace.strings);
    return platform;
}

static const struct device_timeline *find_timeline(const struct evidence *evidence) {
    const struct device_timeline *found = NULL;
    const struct device_summary *device = evidence->platform.device;
    array_each(timeline, &evidence->summary->timing.timelines) {
        if (timeline->process == evidence->process && (!found || (device && timeline->device == device->id)))
            found = timeline;
    }
    return found;
}

/* The median distance from the median step; or, with many steps, how far that leaves the median itself in doubt. */
static int64_t measure_noise(const struct device_timeline *timeline) {
    static const double DOUBT =
        3.6; /* median distances to the root of the count: a 95% interval, if steps are normal */
    const struct step_group *main = NULL;
    array_each(group, &timeline->groups) {
        if (!group->warm_up && (!main || group->total_ns > main->total_ns))
            main = group;
    }
    if (!main)
        return 0;
    struct histogram distances = {0};
    array_each(step, &timeline->steps) {
        if (step->kind == main->kind && !step->warm_up)
            histogram_add(&distances, llabs(step->duration_ns - main->p50_ns));
    }
    double distance_ns = (double)MAX(histogram_percentile(&distances, 50), 0);
    histogram_free(&distances);
    return whole_ns(distance_ns * MIN(1, DOUBT / sqrt((double)MAX(main->count, 1))));
}

static double error_of(int64_t replayed_ns, int64_t measured_ns) {
    return fabs((double)replayed_ns / (double)MAX(measured_ns, 1) - 1);
}

static const char *why_declined(const struct rule_evaluation *evaluation) {
    const struct evidence *evidence = &evaluation->evidence;
    if (evidence->process->no_device_times)
        return "the trace has no device times";
    if (!evidence->window->trace)
        return "the events of earlier processes took all the room";
    if (evaluation->measured.mean_ns <= 0 || !evidence->window->events.calls.count)
        return "there is no GPU work with its calls to replay";
    if (evidence->window->has_holes)
        return "records of that time were lost, or are not selected";
    double unknown = (double)evidence->breakdown.category_ns[IDLE_UNKNOWN] /
                     (double)MAX(breakdown_sum(&evidence->breakdown, 0, TIME_CATEGORY_COUNT), 1);
    if (unknown > MAX_UNKNOWN_SHARE)
        return PHRASE(evidence, "the GPU seems idle for no known reason for %s of the time, so records may be missing",
                      units_share(unknown).text);
    double error = MAX(error_of(evaluation->replayed.median_ns, evaluation->measured.median_ns),
                       error_of(evaluation->replayed.mean_ns, evaluation->measured.mean_ns));
    if (error > MAX_ERROR)
        return PHRASE(evidence, "with nothing changed it misses the measured time by %s", units_share(error).text);
    return NULL;
}

void rule_evaluation_begin(struct rule_evaluation *evaluation, struct summary *summary,
                           const struct process_summary *process) {
    struct evidence *evidence = &evaluation->evidence;
    *evidence = (struct evidence){
        .summary = summary,
        .process = process,
        .window = &process->kept.windows[WINDOW_TYPICAL],
        .graph = &evaluation->graph,
        .arena = &summary->arena,
    };
    evidence->platform = find_platform(evidence);
    const struct device_timeline *timeline = evidence->timeline = find_timeline(evidence);
    if (timeline) {
        evidence->breakdown = breakdown_sum(&timeline->steady, 0, TIME_CATEGORY_COUNT)
                                  ? timeline_usual_breakdown(timeline)
                                  : timeline->whole;
        evaluation->noise_ns = measure_noise(timeline);
    }

    graph_build(&evaluation->graph, evidence->window, process->kept.early_launch_ns);
    struct schedule measured = schedule_measured(&evaluation->graph);
    evaluation->measured = schedule_step_times(&measured);
    schedule_free(&measured);
    evaluation->replayed = replay_step_times(&evaluation->graph, NULL, 0, SCENARIO_LIKELY);
    evaluation->declined = why_declined(evaluation);
    evidence->trusted = !evaluation->declined;
    evidence->step_ns = MAX(evaluation->measured.mean_ns, 0);
}
