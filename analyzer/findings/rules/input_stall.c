/* The GPU is idle while the host gets the next batch ready. analysis/time/idle.c says which time that is. */
#include "findings/rule.h"
#include "findings/shared/workers.h"
#include "knowledge/operator_name.h"

enum {
    MIN_STALL_NS = 1000000,
    MIN_STALLS_WITHOUT_STEPS = 3,
    MAX_CHANCE_STALLS = 3,
};
static const double MIN_IDLE_SHARE = 0.02, MAX_CHANCE_SHARE = 0.2;

/* Workers compete with the main thread for cores and caches, which can slow it by a fifth. */
static const struct scale CONTENTION = {1, 1, 1.2F};

struct stalls {
    int64_t count, host_ns, idle_ns; /* in the counted steps */
    struct site_tally sites;
};

/* PyTorch's profiler marks the time in a DataLoader. */
struct loader {
    ARRAY(struct interval) times; /* in order */
    size_t passed;
    bool has_workers;
};

static struct loader find_loader(const struct window *window) {
    struct loader loader = {0};
    array_each(range, &window->events.ranges) {
        enum loader_range kind = loader_range_of(trace_text(window->trace, range->name));
        if (kind != LOADER_NONE) {
            array_push(&loader.times, (struct interval){range->start_ns, range->end_ns});
            loader.has_workers |= kind == LOADER_WITH_WORKERS;
        }
    }
    return loader;
}

/* Without marks, all of the time is taken to be loading. Ask in order of time. */
static int64_t loading_in(struct loader *loader, struct interval time) {
    if (!loader->times.count)
        return time.end_ns - time.start_ns;
    while (loader->passed < loader->times.count && loader->times.items[loader->passed].end_ns <= time.start_ns)
        loader->passed++;
    int64_t ns = 0;
    for (size_t i = loader->passed; i < loader->times.count && loader->times.items[i].start_ns < time.end_ns; i++)
        accumulate(&ns, MIN(loader->times.items[i].end_ns, time.end_ns) -
                            MAX(loader->times.items[i].start_ns, time.start_ns));
    return MIN(ns, time.end_ns - time.start_ns);
}

/* Queries and allocations may come between the wait and the upload. Returns the call that ends the longest gap. */
static uint32_t end_of_wait(const struct rule_context *context, uint32_t upload) {
    enum { MAX_CALLS_BETWEEN = 64 };
    const struct call_node *nodes = context->graph->calls;
    uint32_t longest = upload, call = nodes[upload].predecessor;
    for (int i = 0; i < MAX_CALLS_BETWEEN && call != NO_INDEX; i++, call = nodes[call].predecessor) {
        if (context->window->call_facts[call].op_count || context->window->call_facts[call].roles & ROLE_SYNC)
            break;
        longest = nodes[call].gap_ns > nodes[longest].gap_ns ? call : longest;
    }
    return longest;
}

static struct stalls remove_stalls(const struct rule_context *context, struct loader *loader, struct edits *edits) {
    const struct window *window = context->window;
    struct stalls stalls = {0};
    for (const struct op_facts *upload = window->op_facts; upload < window->op_facts + window->events.ops.count;
         upload++) {
        if (!upload->input_wait_ns || upload->call == NO_INDEX)
            continue;
        uint32_t waiter = end_of_wait(context, upload->call);
        int64_t gap_ns = context->graph->calls[waiter].gap_ns, end_ns = window->events.calls.items[waiter].start_ns;
        int64_t ns = gap_ns < MIN_STALL_NS ? 0 : loading_in(loader, (struct interval){end_ns - gap_ns, end_ns});
        if (ns < MIN_STALL_NS)
            continue;
        edit_scale(edits, EDIT_SCALE_GAP, waiter, EXACTLY(1 - (double)ns / (double)gap_ns));
        site_tally_add(&stalls.sites, upload->site, ns);
        if (upload->counted) {
            stalls.count++;
            accumulate(&stalls.host_ns, ns);
            accumulate(&stalls.idle_ns, upload->input_wait_ns);
        }
    }
    return stalls;
}

/* A busy machine holds up a step now and then. So a few stalls among many steps must be long, or be confirmed by as
 * much input wait in the rest of the run. */
static bool may_be_chance(const struct rule_context *context, const struct stalls *stalls) {
    int64_t steps = context->window->counted_steps.count;
    return stalls->count <= MAX_CHANCE_STALLS && stalls->count * 4 < steps &&
           (double)stalls->idle_ns < MAX_CHANCE_SHARE * (double)steps * (double)context->step.ns &&
           (!context->step.timeline || context->step.timeline->whole.category_ns[IDLE_INPUT] / 2 < stalls->idle_ns);
}

/* Returns 0 if the trace does not say. */
static int64_t count_cpus(const struct rule_context *context) {
    const struct host_telemetry *host = host_of(context->summary, context->process);
    double cpus = host ? usable_cpus(host->allowed_cpus, reading_max(&host->stats, HOST_QUOTA_CPUS)) : NAN;
    return isnan(cpus) ? 0 : (int64_t)fmin(fmax(cpus, 1), INT32_MAX);
}

/* A trace does not show what the dataset is, so the code is the command that finds out. */
static struct fix workers_fix(const struct rule_context *context, const char *setting, const char *count) {
    return (struct fix){
        rule_printf(
            context,
            "Make a sample cheaper to read and decode, or load in more worker processes: %s should be about %s. "
            "Each worker has its own copy of the dataset, which can repeat the data of an IterableDataset, or spoil "
            "that of one with its own generator or open file. A trace cannot rule that out, so let this check the "
            "dataset and give the settings:",
            setting, count),
        "zernel optimize data-pipeline train.py  # your script and its arguments"};
}

static void set_fixes(const struct rule_context *context, struct proposal *out, int64_t host_ns, bool has_workers) {
    int64_t workers = workers_needed(host_ns, context->step.ns, MAX(host_ns, out->involved_ns));
    int64_t cpus = count_cpus(context);
    if (cpus && workers > cpus) {
        out->evidence = rule_printf(
            context,
            "%s The process may use only %ld CPU%s: if loading computes rather than waits, it needs more for the whole saving.",
            out->evidence, cpus, cpus == 1 ? "" : "s");
        workers = cpus;
    }
    const char *count = has_workers ? "twice what it is" : rule_printf(context, "%ld", workers);
    out->cuda.advice = "Prepare the next batch on another thread while the GPU works on this one.";
    out->pytorch = workers_fix(context, "num_workers", count);
    out->trainer = workers_fix(context, "dataloader_num_workers", count);
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct loader loader = find_loader(window);
    struct stalls stalls = remove_stalls(context, &loader, &out->edits);
    bool is_marked = loader.times.count;
    array_free(&loader.times);
    out->site = site_tally_finish(&stalls.sites);
    out->involved_ns = context->step.breakdown.category_ns[IDLE_INPUT];
    int64_t enough = window->steps.count ? (int64_t)MIN(window->counted_steps.count, 2)
                     : is_marked         ? 1
                                         : MIN_STALLS_WITHOUT_STEPS;
    if (stalls.count < enough || may_be_chance(context, &stalls) ||
        (double)out->involved_ns <= MIN_IDLE_SHARE * (double)context->step.ns)
        return;

    edit_scale(&out->edits, EDIT_SCALE_HOST, 0, CONTENTION);
    int64_t host_ns = MAX(rule_per_step(context, stalls.host_ns), out->involved_ns);
    out->title = "The GPU waits for its input";
    out->evidence = rule_printf(
        context, "The host spends %s %s %s before it uploads a batch, and the GPU is idle for %s of that.%s",
        units_duration(host_ns).text, rule_period_in_words(context), is_marked ? "in the DataLoader" : "away from CUDA",
        units_duration(out->involved_ns).text,
        is_marked ? "" : " The trace cannot tell loading from other work done then, such as logging.");
    set_fixes(context, out, host_ns, loader.has_workers);
    out->numerics = platform_uses(&context->platform, FRAMEWORK_PYTORCH)
                        ? "Each worker has its own random state, so random augmentations differ."
                        : NULL;
    out->expect = "Input wait falls to about nothing.";
}

const struct rule rule_input_stall = {.id = "input-stall", .check = check, .explains = CATEGORY_BIT(IDLE_INPUT)};
