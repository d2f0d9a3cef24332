/* The GPU is idle while the host gets the next batch ready. analysis/time/idle.c says which time that is. */
#include "findings/shared/host_lines.h"
#include "findings/shared/pauses.h"
#include "findings/shared/workers.h"
#include "knowledge/frame_trait.h"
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

/* What is known of the loader, for choosing a fix. */
struct loading {
    int64_t host_ns;
    bool has_workers, may_be_data_loader;
    enum { USE_UNKNOWN, USE_COMPUTES, USE_WAITS } use; /* of its time */
};

/* A trace does not show what the dataset is, so the code is the command that finds out. */
static struct fix workers_fix(const struct rule_context *context, const char *cheaper, const char *setting,
                              const char *count) {
    return (struct fix){
        rule_printf(
            context,
            "%s, or load in more worker processes: %s should be about %s. "
            "Each worker has its own copy of the dataset, which can repeat the data of an IterableDataset, or spoil "
            "that of one with its own generator or open file. A trace cannot rule that out, so let this check the "
            "dataset and give the settings:",
            cheaper, setting, count),
        "zernel optimize data-pipeline train.py  # your script and its arguments"};
}

static void set_fixes(const struct rule_context *context, struct proposal *out, struct loading loading) {
    static const char *const cheaper[] = {
        [USE_UNKNOWN] = "Make a sample cheaper to read and decode",
        [USE_COMPUTES] = "Make that code cheaper, as by doing it once and caching the result",
        [USE_WAITS] = "Read from faster or nearer storage, in fewer and larger pieces",
    };
    out->cuda.advice = rule_printf(context, "%s, or prepare %s while the GPU works on this one.", cheaper[loading.use],
                                   loading.has_workers ? "more batches at once, in further threads or processes,"
                                   : loading.use == USE_COMPUTES ? "the next batch in another process"
                                                                 : "the next batch on another thread");
    out->expect = "Input wait falls to about nothing.";
    if (!loading.may_be_data_loader)
        return;

    int64_t workers = workers_needed(loading.host_ns, context->step.ns, MAX(loading.host_ns, out->involved_ns));
    int64_t cpus = count_cpus(context);
    if (cpus && workers > cpus && loading.use != USE_WAITS) {
        out->evidence = rule_printf(
            context, "%s The process may use only %ld CPU%s, so %sworkers alone cannot give the whole saving.",
            out->evidence, cpus, cpus == 1 ? "" : "s",
            loading.use == USE_UNKNOWN ? "if loading computes rather than waits, " : "");
        workers = cpus;
    }
    const char *count =
        loading.has_workers
            ? loading.use == USE_COMPUTES ? "twice what it is, if there are CPUs to spare" : "twice what it is"
            : rule_printf(context, "%ld", workers);
    out->pytorch = workers_fix(context, cheaper[loading.use], "num_workers", count);
    out->trainer = workers_fix(context, cheaper[loading.use], "dataloader_num_workers", count);
    if (platform_uses(&context->platform, FRAMEWORK_PYTORCH))
        out->numerics = "Each worker has its own random state, so random augmentations differ.";
}

static const char TITLE[] = "The GPU waits for its input";

/* This is for a trace without Python stacks, in which input wait comes from a loader's marks or from the uploads. */
static void check_unsampled(const struct rule_context *context, struct proposal *out) {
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
    out->title = TITLE;
    out->evidence = rule_printf(
        context, "The host spends %s %s %s, and the GPU is idle for %s of that.%s", units_duration(host_ns).text,
        rule_period_in_words(context), is_marked ? "in the DataLoader" : "away from CUDA before it uploads a batch",
        units_duration(out->involved_ns).text,
        is_marked
            ? " That is inferred from its marks: no stack shows the line."
            : " That this is loading is inferred from the upload: no stack tells it from other work, such as logging.");
    set_fixes(context, out, (struct loading){host_ns, loader.has_workers, true, USE_UNKNOWN});
}

static struct loading loading_of(const struct rule_context *context, const struct host_lines *lines) {
    int64_t computing_ns = 0, waiting_ns = 0;
    array_each(line, &lines->list) {
        /* A launching thread that waits for workers which were not seen tells nothing of what they do. */
        const struct activity *activity = line->largest->activity;
        bool is_hidden = !activity->other.name &&
                         (activity->own.state == STATE_WAITS_FOR_LOCK || activity->own.state == STATE_WAITS_FOR_PIPE);
        for (enum thread_state state = STATE_RUNNING; state < THREAD_STATE_COUNT && !is_hidden; state++)
            accumulate(state_computes(state) ? &computing_ns : &waiting_ns, line->state_ns[state]);
    }
    const struct activity *first = lines->list.items->largest->activity;
    return (struct loading){
        .has_workers =
            first->other.name || first->own.state == STATE_WAITS_FOR_LOCK || first->own.state == STATE_WAITS_FOR_PIPE,
        .may_be_data_loader = !context->window->trace || trace_has_trait(context->window->trace, FRAME_DATA_LOADER),
        .use = computing_ns > lines->total_ns / 2 ? USE_COMPUTES
               : waiting_ns > lines->total_ns / 2 ? USE_WAITS
                                                  : USE_UNKNOWN,
    };
}

static void advise_on_restarts(const struct rule_context *context, struct proposal *out) {
    int64_t ns = whole_ns(array_sum_real(part, &mean_step_parts(&context->step)->by_site,
                                         part->activity && part->activity->work == WORK_RESTARTING ? part->ns : 0));
    if (ns < out->involved_ns / 4)
        return;
    out->evidence = rule_printf(
        context,
        "%s The workers are started again for each epoch, and that and the first batch take %s of the idle time.",
        out->evidence, units_duration(ns).text);
    out->pytorch = out->trainer = (struct fix){
        PERSISTENT_WORKERS_ADVICE " If every batch is as slow as the first, make that line cheaper too.", NULL};
    out->numerics = NULL;
}

static void propose_sampled(const struct rule_context *context, struct host_lines *lines, struct proposal *out) {
    static const char *const uses[] = {[USE_UNKNOWN] = "",
                                       [USE_COMPUTES] = " Loading mostly computes.",
                                       [USE_WAITS] = " Loading mostly waits, as for storage, rather than computes."};
    host_lines_blame(lines, out);
    struct loading loading = loading_of(context, lines);
    loading.host_ns = host_lines_remove(context, lines, EXACTLY(0), out);
    if (out->edits.list.count)
        edit_scale(&out->edits, EDIT_SCALE_HOST, 0, CONTENTION);
    const struct host_line *first = lines->list.items;
    out->title = TITLE;
    out->evidence = rule_printf(
        context, "The host spends %s %s %s, and the GPU is idle for %s of that. For %s of that, %s.%s",
        units_duration(loading.host_ns).text, rule_period_in_words(context),
        loading.has_workers ? "waiting for batches" : "loading batches", units_duration(out->involved_ns).text,
        units_duration(first->ns).text, host_line_in_words(context, first), uses[loading.use]);
    set_fixes(context, out, loading);
    advise_on_restarts(context, out);
}

/* Rare stalls at regular intervals are the starts of epochs, which periodic-pause reports. */
static bool is_periodic_pause(const struct rule_context *context, const struct host_lines *lines) {
    struct periodic_pauses periodic = pauses_find_periodic(context);
    array_free(&periodic.list);
    return periodic.slowest && periodic.slowest->category == IDLE_INPUT &&
           periodic.period > context->window->counted_steps.count / 2 &&
           periodic.idle_ns / context->step.group->count > lines->total_ns / 3 * 2;
}

static void check(const struct rule_context *context, struct proposal *out) {
    struct host_lines lines = host_lines_of(&context->step, CATEGORY_BIT(IDLE_INPUT));
    if (lines.total_ns <= context->step.breakdown.category_ns[IDLE_INPUT] / 2)
        check_unsampled(context, out);
    else if (host_lines_choose_all(&context->step, &lines) && !is_periodic_pause(context, &lines))
        propose_sampled(context, &lines, out);
    host_lines_free(&lines);
}

const struct rule rule_input_stall = {.id = "input-stall",
                                      .check = check,
                                      .removes_host_work = true,
                                      .checks_outside_steps = true,
                                      .explains = CATEGORY_BIT(IDLE_INPUT)};
