/* The GPU is idle while the host is inside a CUDA call that does not wait for it. */
#include "base/text.h"
#include "findings/rule.h"

enum { MIN_SLOW_CALLS = 3, MIN_HELD_UP_NS = 1000000 };
static const double MIN_IDLE_SHARE = 0.02;

/* The first row that has a word of the call's name applies. */
static const struct {
    const char *words;
    struct fix cuda, pytorch;
} fixes[] = {
    {"MemGetInfo",
     {"Ask for the free memory less often: the driver answers slowly, above all while the GPU is shared.", NULL},
     {"Ask for the free memory less often. torch.cuda.memory_allocated() and memory_reserved() make no call to CUDA.",
      NULL}},
    {"GetDeviceProperties GetAttribute", .cuda = {"Ask once before the loop, and keep the answer.", NULL}},
    {"Instantiate ExecUpdate GraphUpload",
     .cuda = {"Build the graph once and launch it again. Keep what varies in GPU memory.", NULL}},
    {"Create Destroy Register Unregister OpenMemHandle",
     .cuda = {"Make it once before the loop, and use it again in each step.", NULL}},
    {"Launch Memcpy Memset Record WaitEvent",
     .cuda = {"Such a call takes microseconds unless the driver holds it up. Look for another thread that allocates, "
              "loads code or waits inside CUDA at that time, and for a tool that intercepts calls.",
              NULL}},
};

/* All calls of one name from one site. */
struct call_group {
    const struct site *site;
    uint32_t name;
    int64_t calls, slow_calls, slow_ns; /* in the counted steps */
};

static bool is_candidate(const struct rule_context *context, size_t index) {
    const struct call *call = &context->window->events.calls.items[index];
    bool has_no_rule = call->kind == CALL_OTHER || call->kind == CALL_QUERY || call->kind == CALL_PREFETCH;
    return (has_no_rule || call_returns_at_once(call)) && context->graph->calls[index].blocking == BLOCKS_NOT &&
           !(call->flags & CALL_LOADED_MODULE);
}

static bool is_slow(const struct rule_context *context, size_t index) {
    const struct call *call = &context->window->events.calls.items[index];
    return call_returns_at_once(call) ? context->graph->calls[index].own_ns > MIN_HELD_UP_NS : call_is_slow(call);
}

/* A busy machine holds up a call now and then, at any line. So a call must be slow in at least every fourth of its
 * runs, and the GPU must have waited at its line. */
static struct call_group slowest_group(const struct rule_context *context) {
    const struct window *window = context->window;
    ARRAY(struct call_group) groups = {0};
    struct idmap rows = {0}, idle_sites = {0};
    array_each(part, &mean_step_parts(&context->step)->by_site) {
        if (part->category == IDLE_SLOW_CALL && part->site)
            *idmap_slot(&idle_sites, part->site->id) = true;
    }
    for (size_t i = 0; i < window->events.calls.count; i++) {
        const struct call_facts *facts = &window->call_facts[i];
        uint32_t name = window->events.calls.items[i].name;
        if (!facts->counted || !is_candidate(context, i) || !idmap_get(&idle_sites, facts->site->id))
            continue;
        struct call_group *group = array_at(&groups, idmap_row(&rows, idmap_pair(facts->site->id, name), groups.count));
        *group = (struct call_group){facts->site, name, group->calls + 1, group->slow_calls + is_slow(context, i),
                                     group->slow_ns};
        accumulate(&group->slow_ns, is_slow(context, i) ? context->graph->calls[i].own_ns : 0);
    }
    const struct call_group *slowest = array_max_by(
        group, &groups, group->slow_calls >= MIN_SLOW_CALLS && 4 * group->slow_calls >= group->calls, group->slow_ns);
    struct call_group found = slowest ? *slowest : (struct call_group){0};
    array_free(&groups);
    idmap_free(&rows);
    idmap_free(&idle_sites);
    return found;
}

static void set_fixes(const char *name, struct proposal *out) {
    const __auto_type row = array_find(fix, array_of(fixes), text_contains_any(name, fix->words));
    out->cuda = row ? row->cuda : (struct fix){"Make that call less often, or once before the loop.", NULL};
    out->pytorch = row ? row->pytorch : out->pytorch;
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    if ((double)context->step.breakdown.category_ns[IDLE_SLOW_CALL] <= MIN_IDLE_SHARE * (double)context->step.ns ||
        context->graph->launches_block)
        return;
    struct call_group group = slowest_group(context);
    if (!group.slow_calls)
        return;
    for (size_t i = 0; i < window->events.calls.count; i++)
        if (window->call_facts[i].site == group.site && window->events.calls.items[i].name == group.name &&
            is_candidate(context, i) && is_slow(context, i))
            edit_scale(&out->edits, EDIT_SCALE_CALL, i, SCALE(0, 0, 0.3));

    const char *name = trace_text(window->trace, group.name);
    int64_t host_ns = rule_per_step(context, group.slow_ns);
    double idle_ns = array_sum_real(part, &mean_step_parts(&context->step)->by_site,
                                    part->category == IDLE_SLOW_CALL && part->site == group.site ? part->ns : 0);
    out->title = rule_printf(context, "The GPU waits while the host is in %s", name);
    out->site = group.site;
    out->involved_ns = MIN(whole_ns(idle_ns), host_ns);
    out->evidence = rule_printf(
        context, "%s of %s such calls were slow, at %s each. They take %s %s, and the GPU is idle for %s of that.",
        units_count(group.slow_calls).text, units_count(group.calls).text,
        units_duration(group.slow_ns / group.slow_calls).text, units_duration(host_ns).text,
        rule_period_in_words(context), units_duration(out->involved_ns).text);
    set_fixes(name, out);
    out->expect = "Idle time from slow calls falls to about nothing.";
}

const struct rule rule_slow_call = {
    .id = "slow-call", .check = check, .removes_host_work = true, .explains = CATEGORY_BIT(IDLE_SLOW_CALL)};
