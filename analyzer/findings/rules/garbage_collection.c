/* The GPU is idle while Python collects garbage, on the thread that launches or on one that holds the GIL. */
#include "findings/shared/host_lines.h"

static const double MIN_ONE_LINE_SHARE = 0.8;

static void propose(const struct rule_context *context, struct host_lines *lines, struct proposal *out) {
    host_lines_blame(lines, out);
    host_lines_remove(context, lines, SCALE(0, 0.02, 0.5), out);
    const struct host_line *first = lines->list.items;
    const struct thread_status *collector = host_line_culprit(first);
    bool is_at_one_line = (double)first->ns >= MIN_ONE_LINE_SHARE * (double)lines->total_ns;
    out->title = "The GPU waits while Python collects garbage";
    out->evidence = rule_printf(context, "Collections leave the GPU idle for %s %s. %s on thread %s at %s, %s.",
                                units_duration(out->involved_ns).text, rule_period_in_words(context),
                                is_at_one_line ? "They run" : "They start at several lines, most often",
                                collector->name, out->site->brief,
                                is_at_one_line ? "where either a call to gc.collect() or new objects set them off"
                                               : "wherever enough objects have been made");
    out->cuda = (struct fix){
        "If the loop calls gc.collect(), take that out. A full collection visits every object, so also exempt those that "
        "set-up made. If the loop itself keeps making objects, raise gc.set_threshold().",
        "gc.freeze()  # once, after building the model and the dataset"};
    out->expect = "Collections are short, and idle time from them falls to about nothing.";
}

static void check(const struct rule_context *context, struct proposal *out) {
    struct host_lines lines = host_lines_of(&context->step, CATEGORY_BIT(IDLE_GARBAGE));
    if (host_lines_choose_all(&context->step, &lines))
        propose(context, &lines, out);
    host_lines_free(&lines);
}

const struct rule rule_garbage_collection = {.id = "garbage-collection",
                                             .check = check,
                                             .removes_host_work = true,
                                             .checks_outside_steps = true,
                                             .explains = CATEGORY_BIT(IDLE_GARBAGE)};
