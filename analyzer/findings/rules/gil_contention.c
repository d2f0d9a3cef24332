/* The GPU is idle while the thread that launches waits for the GIL, which another thread holds. */
#include "findings/shared/host_lines.h"

static void propose(const struct rule_context *context, struct host_lines *lines, struct proposal *out) {
    host_lines_blame(lines, out);
    host_lines_remove(context, lines, SCALE(0, 0, 0.3), out);
    const struct host_line *first = array_find(line, &lines->list, line->is_chosen);
    const struct activity *activity = first->largest->activity;
    out->title = "Another thread keeps the GIL from the one that launches";
    out->evidence = rule_printf(
        context, "The GPU is idle for %s %s while the thread that launches waits for the GIL. %s",
        units_duration(out->involved_ns).text, rule_period_in_words(context),
        activity->other.name ? rule_printf(context, "For %s of that, the holder is seen: %s.",
                                           units_duration(first->ns).text, host_line_in_words(context, first))
                             : "The trace does not show which thread held it, so the line is the one that waited.");
    out->cuda.advice =
        "Make that thread's work cheaper or rarer, or move it to another process. If it polls, have it sleep or block instead. Each operator "
        "gives the GIL up, and may then wait 5 ms to get it back from a thread that runs Python.";
    out->expect = "Idle time from GIL waits falls to about nothing.";
}

/* A thread that is busy in Python sets off collections too, and they go with its work. */
static void choose_with_collections(const struct host_lines *waits, struct host_lines *lines) {
    const char *holder = waits->list.items->largest->activity->other.name;
    array_each(line, &lines->list) {
        const char *collector = line->largest->activity->other.name;
        line->is_chosen = line->cause == IDLE_GIL ||
                          (holder && collector && strcmp(holder, collector) == 0 && line->ns / 3 < waits->total_ns);
    }
}

static void check(const struct rule_context *context, struct proposal *out) {
    struct host_lines waits = host_lines_of(&context->step, CATEGORY_BIT(IDLE_GIL));
    if (host_lines_choose_all(&context->step, &waits)) {
        struct host_lines lines = host_lines_of(&context->step, CATEGORY_BIT(IDLE_GIL) | CATEGORY_BIT(IDLE_GARBAGE));
        choose_with_collections(&waits, &lines);
        propose(context, &lines, out);
        host_lines_free(&lines);
    }
    host_lines_free(&waits);
}

const struct rule rule_gil_contention = {.id = "gil-contention",
                                         .check = check,
                                         .removes_host_work = true,
                                         .checks_outside_steps = true,
                                         .explains = CATEGORY_BIT(IDLE_GIL)};
