/* A large part of the time tree is avoidable, and no other finding accounts for it. This says what is known of it. */
#include "findings/registry.h"
#include "findings/shared/host_lines.h"

/* A fix seldom removes all of a part, so findings that are worth this share of it explain it. */
static const double MIN_EXPLAINED_SHARE = 1.0 / 3;
static const double MIN_SITE_SHARE = 0.25; /* of the part, for a site to be named */

/* A fix that lets the host run ahead can save more than its own categories hold, by hiding other idle time too. */
static int64_t time_explained_by(const struct finding *finding, const struct mean_step *step, uint32_t categories) {
    uint32_t own = finding_is_about(finding, step) ? rule_named(finding->id)->explains : 0;
    if (own & categories)
        return MAX(MAX(finding->saving.ns, finding->involved_ns), 0);
    if (!(own & IDLE_CATEGORIES) || !(categories & HOST_CATEGORIES))
        return 0;
    return MAX(MAX(finding->saving.ns, 0) - breakdown_sum(&step->breakdown, own), 0);
}

static bool is_explained(const struct rule_context *context, const struct limit_kind *kind) {
    int64_t explained_ns =
        array_sum(finding, context->found, time_explained_by(finding, &context->step, kind->categories));
    return (double)explained_ns >=
           MIN_EXPLAINED_SHARE * (double)breakdown_sum(&context->step.breakdown, kind->categories);
}

static const struct limit_kind *largest_unexplained(const struct rule_context *context) {
    const struct limit_kind *largest = NULL;
    for (const struct limit_kind *kind = limit_kinds + 1; kind < limit_kinds + limit_kind_count; kind++) {
        double share = limit_share(kind, &context->step);
        if ((share >= LARGE_SHARE || kind == context->tree->limit.kind) && !is_explained(context, kind) &&
            (!largest || share > limit_share(largest, &context->step)))
            largest = kind;
    }
    return largest;
}

static const char *advice_for(enum time_category category, bool has_line) {
    if (category == IDLE_UNKNOWN)
        return "See --section health for lost records, and check whether another process shares the GPU.";
    if (category == BUSY_COMMUNICATION)
        return "This time includes waiting for other ranks. See --section collectives for how much of it that is.";
    if (CATEGORY_BIT(category) & SAMPLED_CATEGORIES && has_line)
        return "It happened only once, or is spread over many lines. See them with --section time_tree, or in the flame "
               "graph of --format html.";
    if (CATEGORY_BIT(category) & SAMPLED_CATEGORIES)
        return "No stack shows what kind of work this is, only that it ran just before the call that ended the wait. "
               "Zernel's own traces sample Python stacks, and torch.profiler has them with with_stack=True.";
    return "See where this time lies with --section time_tree, and what surrounds it in the timeline of --format html.";
}

/* A rule may have seen the time and dropped its fix, because the saving was lost in the noise. */
static const char *noise_in_words(const struct rule_context *context, int64_t ns) {
    const struct mean_step *step = &context->step;
    if (!step->group || (double)step->noise_ns < MIN_EXPLAINED_SHARE * (double)ns)
        return "";
    return rule_printf(context, " Steps vary by %s, which may hide a saving, so a longer trace may tell more.",
                       units_duration(step->noise_ns).text);
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct limit_kind *kind = context->tree->limit.kind ? largest_unexplained(context) : NULL;
    const struct time_node *node = kind ? time_tree_largest(context->tree, NODE_TIME_CATEGORY, kind->categories) : NULL;
    if (!node)
        return;
    out->involved_ns = breakdown_sum(&context->step.breakdown, kind->categories);
    out->title = node->part.category == IDLE_UNKNOWN
                     ? "The GPU is idle for a reason that the trace does not show"
                     : rule_printf(context, "No rule explains the time that the GPU spends %s", kind->activity);
    out->evidence = rule_printf(context, "It comes to %s %s.", units_duration(out->involved_ns).text,
                                rule_period_in_words(context));

    const struct time_node *part = time_tree_largest(context->tree, NODE_PART, kind->categories);
    if (part && (double)part->ns >= MIN_SITE_SHARE * (double)out->involved_ns &&
        (part->part.op || (part->part.site && site_has_stack(part->part.site)))) {
        out->site = part->part.site;
        out->evidence = rule_printf(context, "%s Of that, %s is %s %s.", out->evidence, units_duration(part->ns).text,
                                    out->site ? time_part_preposition(&part->part) : "in", part->label);
        if (part->part.activity)
            out->evidence = rule_printf(context, "%s Meanwhile %s.", out->evidence,
                                        activity_in_words(context, part->part.category, part->part.activity));
    }
    out->evidence = rule_printf(context, "%s%s", out->evidence, noise_in_words(context, out->involved_ns));
    out->cuda.advice = advice_for(node->part.category, part && part->part.activity && part->part.activity->own.site);
    out->expect = "This part of the time tree shrinks, or another finding explains it.";
    out->fires_if_small = true;
}

const struct rule rule_unexplained = {.id = "unexplained", .check = check, .checks_whole_run = true};
