/* The GPU is idle while the host works or waits at a line that stack samples show. */
#include "findings/shared/host_lines.h"
#include "findings/shared/pauses.h"

static const double MIN_SHARE_OF_FIRST = 0.1; /* for each further line */
enum { MIN_OCCURRENCES = 2, MIN_OCCURRENCES_WITHOUT_STEPS = 3 };

static bool recurs(const struct mean_step *step, const struct host_line *line) {
    return host_line_occurrences(step, line) + 0.5 >= (step->group ? MIN_OCCURRENCES : MIN_OCCURRENCES_WITHOUT_STEPS);
}

/* Chooses the lines that recur. Those that make up a periodic pause are left to that rule. */
static void choose_recurring(const struct rule_context *context, struct host_lines *lines) {
    struct periodic_pauses periodic = pauses_find_periodic(context);
    bool is_on_host = periodic.slowest && periodic.slowest->category == IDLE_HOST;
    int64_t paused_ns = is_on_host ? periodic.lost_ns / context->step.group->count : 0;
    const struct site *paused_at = is_on_host ? periodic.slowest->site : NULL;
    array_free(&periodic.list);
    array_each(line, &lines->list) {
        if ((host_line_is_rare(line) || line->largest->site == paused_at) && line->ns / 2 < paused_ns)
            paused_ns -= line->ns;
        else
            line->is_chosen = recurs(&context->step, line);
    }
}

/* Slow Python is often many cheap lines of one module. */
static bool are_in_one_file(const struct host_line *a, const struct host_line *b) {
    const char *file = a->largest->site->file, *other = b->largest->site->file;
    return file && other && strcmp(file, other) == 0 && !a->is_in_framework && !b->is_in_framework;
}

/* Returns the first chosen line, or NULL. */
static const struct host_line *choose_lines(const struct rule_context *context, struct host_lines *lines) {
    choose_recurring(context, lines);
    const struct host_line *first = array_max_by(line, &lines->list, line->is_chosen, host_line_own_ns(line));
    if (!first)
        return NULL;
    double file_ns = array_sum_real(line, &lines->list,
                                    line->is_chosen && are_in_one_file(line, first) ? host_line_own_ns(line) : 0);
    if (MAX(host_line_own_ns(first), file_ns / 2) < MIN_HOST_SHARE * (double)context->step.ns)
        return NULL;
    int count = 0;
    array_each(line, &lines->list) {
        line->is_chosen &=
            line == first || are_in_one_file(line, first) ||
            (host_line_own_ns(line) >= MIN_SHARE_OF_FIRST * host_line_own_ns(first) && count++ < MAX_OTHER_SITES);
    }
    return array_find(line, &lines->list, line->is_chosen);
}

static const char *title_for(const struct activity *activity) {
    if (activity->work == WORK_LOGGING)
        return "The GPU waits while the host logs";
    if (activity->work == WORK_SAVING)
        return "The GPU waits while the host saves";
    if (activity->work == WORK_COMMAND)
        return "The GPU waits while the host runs a command";
    if (activity->other.name)
        return activity->other.is_worker ? "The GPU is idle while the host waits for another process"
                                         : "The GPU is idle while the host waits for another thread";
    static const char *const waits[THREAD_STATE_COUNT] = {
        [STATE_WAITS_FOR_FILE] = "The GPU is idle while the host waits for a file",
        [STATE_WAITS_FOR_SOCKET] = "The GPU is idle while the host waits for a socket",
        [STATE_WAITS_FOR_CHILD] = "The GPU is idle while the host waits for another process",
    };
    return waits[activity->own.state] ?: "The GPU waits for other work on the host";
}

static void propose(const struct rule_context *context, struct host_lines *lines, const struct host_line *first,
                    struct proposal *out) {
    host_lines_blame(lines, out);
    int64_t host_ns = host_lines_remove(context, lines, SCALE(0, 0, 0.4), out);
    out->title = title_for(first->largest->activity);
    out->evidence = rule_printf(context, "For %s %s, the GPU is idle while %s.", units_duration(first->ns).text,
                                rule_period_in_words(context), host_line_in_words(context, first));
    int64_t rest_ns = out->involved_ns - first->ns;
    array_each(line, &lines->list) {
        if (!line->is_chosen || line == first || !array_find(site, &out->other_sites, *site == line->largest->site))
            continue;
        out->evidence = rule_printf(context, "%s For %s more, %s.", out->evidence, units_duration(line->ns).text,
                                    host_line_in_words(context, line));
        rest_ns -= line->ns;
    }
    if (rest_ns > out->involved_ns / 10)
        out->evidence = rule_printf(context, "%s Smaller lines add %s.", out->evidence, units_duration(rest_ns).text);
    if (host_ns - out->involved_ns > out->involved_ns / 10)
        out->evidence = rule_printf(context, "%s That work takes %s %s, and the GPU's own work hides the rest.",
                                    out->evidence, units_duration(host_ns).text, rule_period_in_words(context));
    out->cuda.advice = activity_advice(context, first->largest->activity);
    if (first->largest->activity->work == WORK_SAVING)
        out->trainer.advice = "Save less often, by raising save_steps. A crash then loses more work.";
    out->expect = "Idle time from host work falls.";
}

static void check(const struct rule_context *context, struct proposal *out) {
    struct host_lines lines = host_lines_of(&context->step, CATEGORY_BIT(IDLE_HOST));
    const struct host_line *first = lines.list.count ? choose_lines(context, &lines) : NULL;
    if (first)
        propose(context, &lines, first, out);
    host_lines_free(&lines);
}

const struct rule rule_host_work = {.id = "host-work",
                                    .check = check,
                                    .removes_host_work = true,
                                    .checks_outside_steps = true,
                                    .explains = CATEGORY_BIT(IDLE_HOST)};
