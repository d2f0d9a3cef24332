/* The answer in a few sentences. Each only restates a table below. */
#include "report/timing.h"

static const char *device_brief(struct report *report, const struct summary *summary,
                                const struct process_summary *process, int32_t device) {
    const char *owner = process_brief(report, summary, process);
    return arena_printf(&report->arena, "GPU %d%s%s", device, owner ? " of " : "", owner ?: "");
}

static double busy_share(const struct device_summary *device) {
    return share_of(device->busy_ns, device->span_ns);
}

static void say_host_side(struct report *report, const struct summary *summary) {
    int64_t calls = 0, launches = summary->launch.kernel_calls.count + summary->launch.graph_calls.count;
    array_each(process, &summary->processes) {
        calls += (*process)->calls;
    }
    bool ran_nothing = has_device_records(summary) && !summary->devices.count && !launches;
    if (ran_nothing)
        SAY(report, "This trace holds no GPU work, and %s CUDA call%s.", calls ? units_count(calls).text : "no",
            calls == 1 ? "" : "s");
    else
        SAY(report, "How busy the GPU was is unknown. The trace holds %s CUDA call%s, with %s launch%s.",
            units_count(calls).text, calls == 1 ? "" : "s", units_count(launches).text, launches == 1 ? "" : "es");
}

/* A long start-up can make a busy job look idle. */
static const char *steps_busy_in_words(struct report *report, const struct summary *summary) {
    static const double WORTH_SAYING = 0.05;

    struct time_breakdown whole = {0}, steady = {0};
    array_each(timeline, &summary->timing.timelines) {
        struct time_breakdown usual = timeline_usual_breakdown(timeline);
        breakdown_add(&whole, &timeline->whole);
        breakdown_add(&steady, &usual);
    }
    if (!(fabs(breakdown_busy_share(&steady) - breakdown_busy_share(&whole)) >= WORTH_SAYING))
        return "";
    return arena_printf(&report->arena, " (%s in the steps after warm-up)",
                        units_share(breakdown_busy_share(&steady)).text);
}

static void say_devices(struct report *report, const struct summary *summary) {
    const struct device_summary *idlest = NULL, *busiest = NULL;
    int count = 0;
    array_each(device, &summary->devices) {
        if (isnan(busy_share(device)))
            continue;
        count++;
        idlest = !idlest || busy_share(device) < busy_share(idlest) ? device : idlest;
        busiest = !busiest || busy_share(device) > busy_share(busiest) ? device : busiest;
    }
    if (!count) {
        say_host_side(report, summary);
        return;
    }
    const char *name = device_brief(report, summary, idlest->process, idlest->id);
    const char *in_steps = steps_busy_in_words(report, summary);
    const char *least = arena_printf(&report->arena, "%s", units_share(busy_share(idlest)).text);
    const char *most = arena_printf(&report->arena, "%s", units_share(busy_share(busiest)).text);
    const char *range = strcmp(least, most) ? arena_printf(&report->arena, "%s to %s", least, most) : least;
    if (count == 1)
        SAY(report, "%s was busy for %s of %s%s, and idle for %s.", name, range, units_duration(idlest->span_ns).text,
            in_steps, units_duration(idlest->idle_ns).text);
    else
        SAY(report, "The %d GPUs were busy for %s of the time%s. The idlest, %s, waited for %s of %s.", count, range,
            in_steps, name, units_duration(idlest->idle_ns).text, units_duration(idlest->span_ns).text);
}

/* "12 prefill steps of 31.0 ms and 500 decode steps of 4.20 ms" */
static const char *groups_in_words(struct report *report, const struct device_timeline *timeline) {
    const char *text = NULL;
    array_each(group, &timeline->groups) {
        if (group_is_set_apart(timeline, group))
            continue;
        bool is_plain = group->kind == STEP_OTHER;
        text = arena_printf(&report->arena, "%s%s%s %s%sstep%s of %s", text ?: "",
                            !text                                    ? ""
                            : group == array_last(&timeline->groups) ? " and "
                                                                     : ", ",
                            units_count(group->count).text, is_plain ? "" : step_kind_name(group->kind),
                            is_plain ? "" : " ", group->count == 1 ? "" : "s", units_duration(group->p50_ns).text);
    }
    return text;
}

static const char *lead_in_words(struct report *report, const struct device_timeline *timeline) {
    int64_t warm_up_steps = 0, lead_ns = MAX(timeline->start_up_ns, 0);
    array_each(group, &timeline->groups) {
        warm_up_steps += group_is_set_apart(timeline, group) ? group->count : 0;
    }
    const char *warm_up =
        arena_printf(&report->arena, "%ld warm-up step%s", warm_up_steps, warm_up_steps == 1 ? "" : "s");
    /* Less than a step is only the recording starting in the middle of one. */
    if (lead_ns <= array_last(&timeline->groups)->p50_ns)
        return warm_up_steps ? arena_printf(&report->arena, ", after %s", warm_up) : "";
    return arena_printf(&report->arena, ", after %s of start-up%s%s", units_duration(lead_ns).text,
                        warm_up_steps ? " and " : "", warm_up_steps ? warm_up : "");
}

static void say_steps(struct report *report, const struct summary *summary) {
    const struct device_timeline *timeline = timeline_in_focus(summary), *any = summary->timing.timelines.items;
    if (timeline)
        SAY(report, "%s ran %s%s%s.", summary->timing.timelines.count > 1 ? "The idlest GPU" : "The job",
            groups_in_words(report, timeline), timeline->steps.count > 1 ? " (median)" : "",
            lead_in_words(report, timeline));
    else if (any && selection_filters_events(&summary->selection))
        SAY(report, "The selection holds no whole step, so this covers all of it.");
    else if (any && any->source == STEP_SOURCE_MARKS)
        SAY(report, "No range marks a step, so this covers the whole window.");
    else if (any && any->block_repeats)
        SAY(report, "No steps were found, only a block that repeats %s times, so this covers the whole window.",
            units_count(any->block_repeats).text);
    else if (any)
        SAY(report, "No steps were found, so this covers the whole window.");
}

void report_headline(struct report *report, const struct summary *summary) {
    bool is_urgent = summary_emergency(summary);
    if (is_urgent)
        say_findings(report, summary);
    const char *limit = limit_in_words(report, summary);
    if (limit)
        array_push(&report->headline, limit);
    say_what_if(report, summary);
    if (!is_urgent)
        say_findings(report, summary);
    say_devices(report, summary);
    say_steps(report, summary);
    say_slowest_step(report, summary);
    say_categories(report, summary);
    say_site(report, summary);
    say_memory(report, summary);
}
