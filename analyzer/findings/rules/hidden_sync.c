/* The host keeps stopping for the GPU: to read a few bytes, to finish a small upload, by an explicit sync or in a
 * polling loop. The cost is not the wait but the empty queue that it leaves. */
#include "base/text.h"
#include "findings/rule.h"

enum {
    MIN_WAITS_WITHOUT_STEPS = 10,
    MAX_UPLOADS_A_STEP = 16, /* the tiny-copies rule reports more than this */
};

enum cause { CAUSE_READ, CAUSE_UPLOAD, CAUSE_EXPLICIT, CAUSE_POLL, CAUSE_COUNT, CAUSE_NEEDED = CAUSE_COUNT };

struct host_wait {
    uint32_t call;
    enum cause cause;
    int64_t idle_ns; /* before the next op */
};

typedef ARRAY(struct host_wait) wait_list;

/* The rules on copies report large ones, so this rule leaves them alone. */
static enum cause cause_of_copy(const struct window *window, uint32_t call) {
    const struct call *copy = &window->events.calls.items[call];
    if (window->call_facts[call].roles & ROLE_DOWNLOAD)
        return copy->bytes < BATCH_BYTES ? CAUSE_READ : CAUSE_NEEDED;
    return copy->bytes < BATCH_BYTES || copy->host_memory == HOST_MEMORY_PINNED ? CAUSE_UPLOAD : CAUSE_NEEDED;
}

static bool is_host_copy(const struct window *window, uint32_t call) {
    return call != NO_INDEX && window->call_facts[call].roles & (ROLE_UPLOAD | ROLE_DOWNLOAD);
}

static enum cause cause_of(const struct graph *graph, uint32_t call) {
    const struct window *window = graph->window;
    if (window->call_facts[call].roles & ROLE_SYNC) {
        uint32_t before = graph->calls[call].previous;
        bool polls = text_ends_with(trace_text(window->trace, window->events.calls.items[call].name), POLLING_SUFFIX);
        return is_host_copy(window, before) ? cause_of_copy(window, before) : polls ? CAUSE_POLL : CAUSE_EXPLICIT;
    }
    return graph->calls[call].blocking == BLOCKS_ON_OWN && is_host_copy(window, call) ? cause_of_copy(window, call)
                                                                                      : CAUSE_NEEDED;
}

/* A step that generates text needs its token on the host, and a server needs its answer. */
static bool needs_result(const struct window *window, uint32_t call) {
    const struct call_facts *facts = &window->call_facts[call];
    const struct step *step = facts->step == NO_INDEX ? NULL : &window->steps.items[facts->step].step;
    uint32_t roles = facts->roles | (step ? step->roles : 0);
    return roles & (ROLE_GENERATION | ROLE_SERVER) ||
           (step && step->kind == STEP_OTHER && step_is_autoregressive(step));
}

/* Lists the avoidable waits, last first. Of several waits in a row, the last is charged with the idle time. */
static wait_list find_waits(const struct graph *graph) {
    const struct window *window = graph->window;
    wait_list waits = {0};
    size_t next = window->events.ops.count;
    int64_t idle_ns = 0;
    uint32_t step_with_read = NO_INDEX - 1; /* the step whose last read was found to be needed */
    bool is_needed = false;                 /* the current waits belong to that read */
    for (uint32_t i = (uint32_t)window->events.calls.count; i-- > 0;) {
        for (; next > 0 && window->op_facts[window->launch_order[next - 1]].calls_before > i + 1; next--) {
            const struct op_facts *op = &window->op_facts[window->launch_order[next - 1]];
            idle_ns = op->idle_ns;
            is_needed &= !op->kernel;
        }
        enum cause cause = cause_of(graph, i);
        if (cause == CAUSE_NEEDED)
            continue;
        if (cause != CAUSE_UPLOAD && step_with_read != window->call_facts[i].step && needs_result(window, i)) {
            step_with_read = window->call_facts[i].step;
            is_needed = true;
        }
        if (!is_needed)
            array_push(&waits, (struct host_wait){i, cause, idle_ns});
        idle_ns = 0;
    }
    return waits;
}

/* A blocking copy and the sync after it count as one wait. */
static bool is_counted(const struct graph *graph, const struct host_wait *wait) {
    uint32_t before = graph->calls[wait->call].previous;
    bool follows_copy = graph->window->call_facts[wait->call].roles & ROLE_SYNC && before != NO_INDEX &&
                        graph->calls[before].blocking == BLOCKS_ON_OWN;
    return graph->window->call_facts[wait->call].counted && !follows_copy;
}

/* The fix is to read only every so often, so it leaves a line that does that already. */
static void keep_frequent_waits(const struct graph *graph, wait_list *waits) {
    const struct window *window = graph->window;
    struct idmap counts = {0}; /* by site */
    array_each(wait, waits) {
        *idmap_slot(&counts, window->call_facts[wait->call].site->id) += is_counted(graph, wait);
    }
    array_keep_if(wait, waits,
                  4 * (int64_t)idmap_get(&counts, window->call_facts[wait->call].site->id) >
                      window->counted_steps.count);
    idmap_free(&counts);
}

static void add_fix(const struct rule_context *context, struct fix *fix, struct fix more) {
    text_append(context->arena, &fix->advice, " ", "%s", more.advice);
    if (more.code)
        text_append(context->arena, &fix->code, "\n", "%s", more.code);
}

/* Any wait that is left empties the queue, so the fix covers each kind that the step has, the main one first. */
static void set_fixes(const struct rule_context *context, struct proposal *out, enum cause main,
                      const int64_t *counts) {
    static const struct fix cuda[CAUSE_COUNT] = {
        [CAUSE_READ] = {"Keep the value on the GPU, and let the next kernel read it there. If the host must see it, "
                        "copy it to pinned memory and look only every few rounds. A loop that ends on that value then "
                        "runs a few rounds more.",
                        "cudaMemcpyAsync(pinned, value, size, cudaMemcpyDeviceToHost, stream);\n"
                        "if (round % 16 == 0) cudaStreamSynchronize(stream);"},
        [CAUSE_UPLOAD] = {"Pass small values as kernel arguments, or upload from pinned memory without waiting. Do not "
                          "write to that memory again until the copy has run.",
                          "cudaMemcpyAsync(value, pinned, size, cudaMemcpyHostToDevice, stream);"},
        [CAUSE_EXPLICIT] =
            {"Remove the syncs, but for those after which the host reads a result or refills a buffer: a "
             "stream runs its work in order without them. Order two streams with "
             "cudaStreamWaitEvent, and check a launch with cudaGetLastError.",
             NULL},
        [CAUSE_POLL] =
            {"Launch the next work without polling first, unless the loop orders two streams or the host then "
             "reads a result or refills a buffer. If the host must wait, cudaEventSynchronize returns sooner "
             "than a loop that sleeps, but saves less.",
             NULL},
    };
    static const struct fix pytorch[CAUSE_COUNT] = {
        [CAUSE_READ] =
            {"Keep values on the GPU, and read them every so often. item(), print(), `if tensor`, nonzero() "
             "and indexing by a mask all wait; torch.where() does not. A value that decides what to launch next "
             "must stay, and then the saving is smaller.",
             "total += loss.detach().double()  # not loss.item()\n"
             "if step % 100 == 0: print(total.item())\n"
             "torch.cuda.set_sync_debug_mode(\"warn\")  # to find the rest"},
        [CAUSE_UPLOAD] = {"An upload waits for the whole queue unless it is told not to. Make constants once, or on "
                          "the GPU with torch.full(). If x is pinned, do not write to it again until the copy has run.",
                          "x = x.to(device, non_blocking=True)"},
        [CAUSE_EXPLICIT] = {"Remove torch.cuda.synchronize() from the loop, unless it orders two streams or finishes a "
                            "non-blocking copy. Time with events, and read them later.",
                            "start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))"},
        [CAUSE_POLL] =
            {"Launch the next work without polling first, unless the loop orders two streams or the host then "
             "reads a result or refills a buffer. If the host must wait, event.synchronize() returns sooner "
             "than a loop that sleeps, but saves less.",
             NULL},
    };
    static const char *const trainer[CAUSE_COUNT] = {
        [CAUSE_READ] =
            "Unless told not to, Trainer reads the loss at every step to filter NaNs. It also does whenever it logs. "
            "Without the filter, a NaN shows in the logged loss. If you raise logging_steps, set eval_steps, "
            "which follows it by default. Look too for item() and print() in the model and its callbacks.",
        [CAUSE_UPLOAD] = "Have Trainer upload batches without waiting.",
    };
    for (int i = 0; i < CAUSE_COUNT; i++) {
        enum cause cause = (main + i) % CAUSE_COUNT;
        if (!counts[cause])
            continue;
        add_fix(context, &out->cuda, cuda[cause]);
        add_fix(context, &out->pytorch, pytorch[cause]);
        add_fix(context, &out->trainer, trainer[cause] ? (struct fix){trainer[cause], NULL} : pytorch[cause]);
    }
    if (counts[CAUSE_READ] || counts[CAUSE_UPLOAD])
        text_append(context->arena, &out->trainer.code, "\n", "TrainingArguments(...%s%s)",
                    counts[CAUSE_READ] ? ", logging_nan_inf_filter=False" : "",
                    counts[CAUSE_UPLOAD] ? ", accelerator_config={\"non_blocking\": True}" : "");
}

static const char *counts_in_words(const struct rule_context *context, const int64_t *counts) {
    static const char *const words[CAUSE_COUNT] = {"to read a few bytes", "to finish an upload", "at an explicit sync",
                                                   "in a polling loop"};
    const char *text = NULL;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
        double times = (double)counts[cause] / (double)MAX(context->window->counted_steps.count, 1);
        if (counts[cause])
            text_append(context->arena, &text, ", ", "%s %s",
                        times == 1    ? "once"
                        : times == 2  ? "twice"
                        : times < 0.5 ? rule_printf(context, "once in %.0f steps", 1 / times)
                                      : rule_printf(context, "%.*f times", times < 10 && times != (int)times, times),
                        words[cause]);
    }
    return text;
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    if (context->graph->launches_block)
        return;
    wait_list waits = find_waits(context->graph);
    if (window->steps.count)
        keep_frequent_waits(context->graph, &waits);
    int64_t counts[CAUSE_COUNT] = {0}, idle_ns[CAUSE_COUNT] = {0}, all_idle_ns = 0;
    array_each(wait, &waits) {
        counts[wait->cause] += is_counted(context->graph, wait);
    }
    if (window->steps.count && window_per_step(window, counts[CAUSE_UPLOAD]) > MAX_UPLOADS_A_STEP)
        counts[CAUSE_UPLOAD] = 0;

    struct site_tally sites = {0};
    enum cause main = CAUSE_READ;
    array_each(wait, &waits) {
        const struct call_facts *call = &window->call_facts[wait->call];
        if (!counts[wait->cause])
            continue;
        edit(&out->edits, call->roles & ROLE_SYNC ? EDIT_DROP_CALL : EDIT_UNBLOCK, wait->call);
        site_tally_add(&sites, call->site, wait->idle_ns);
        accumulate(&idle_ns[wait->cause], call->counted ? wait->idle_ns : 0);
        accumulate(&all_idle_ns, call->counted ? wait->idle_ns : 0);
        main = idle_ns[wait->cause] > idle_ns[main] ? wait->cause : main;
    }
    array_free(&waits);
    out->site = site_tally_finish(&sites);
    int64_t count = counts[CAUSE_READ] + counts[CAUSE_UPLOAD] + counts[CAUSE_EXPLICIT] + counts[CAUSE_POLL];
    if (!all_idle_ns || !count ||
        count < (window->steps.count ? window->counted_steps.count / 2 : MIN_WAITS_WITHOUT_STEPS))
        return;

    out->title = "The host keeps stopping to wait for the GPU";
    out->involved_ns =
        MIN(rule_per_step(context, all_idle_ns), breakdown_sum(&context->step.breakdown, IDLE_CATEGORIES));
    out->evidence = rule_printf(context,
                                "%s host waits %s. That empties the queue, and the GPU "
                                "then sits idle for %s %s.",
                                window->steps.count ? "In a step the" : "The", counts_in_words(context, counts),
                                units_duration(out->involved_ns).text, rule_period_in_words(context));
    out->unblocks_host = true;
    set_fixes(context, out, main, counts);
    out->expect = "Fewer syncs, less idle time from refills, and a deeper queue.";
}

const struct rule rule_hidden_sync = {
    .id = "hidden-sync", .check = check, .explains = CATEGORY_BIT(IDLE_REFILL) | LAUNCH_CATEGORIES};
