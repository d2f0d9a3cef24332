/* Each upload costs some microseconds of calls, and often a sync, however few bytes it moves. A round trip, in which
 * data goes down to the host and comes back at the same size, also stops the GPU while the host works on it. */
#include "findings/shared/op_set.h"

enum {
    MIN_UPLOADS_A_STEP = 24,
    MIN_UPLOADS_WITHOUT_STEPS = 200,
    MIN_ROUND_TRIPS = 3,
    MAX_OPS_IN_TRIP = 4,
    MIN_TRIP_BYTES = 64, /* a smaller value is probably one that the host needs for a decision */
    MAX_OVERHEAD_NS = 50000,
};

/* Between two such uploads the host does little but get ready for the next. */
static const struct scale OVERHEAD = {0, 0.1F, 1};
/* The GPU does the host's work on a round trip's data in a fraction of the time. */
static const struct scale ON_DEVICE = {0, 0.1F, 0.5F};

struct tally {
    int64_t count, bytes, host_ns;
    struct site_tally sites;
};

static void tally_add(struct tally *tally, const struct rule_context *context, uint32_t op, int64_t since_ns) {
    const struct window *window = context->window;
    uint32_t call = window->op_facts[op].call;
    if (!window->op_facts[op].counted)
        return;
    tally->count++;
    accumulate(&tally->bytes, window->events.ops.items[op].bytes);
    accumulate(&tally->host_ns, MAX(context->graph->calls[call].own_ns, 0));
    accumulate(&tally->host_ns, since_ns);
    site_tally_add(&tally->sites, window->op_facts[op].site, 1);
}

/* A graph's copies cost no calls. */
static bool is_own_copy(const struct window *window, uint32_t op, uint32_t role) {
    return window->op_facts[op].roles & role && window->op_facts[op].call != NO_INDEX &&
           window->events.ops.items[op].call.kind == CALL_COPY;
}

/* Keeps one upload in each step in place of all: the last of its first run, since the host must have every piece by
 * then. With no steps, the uploads before the first kernel load the data, and are left alone. */
static struct tally merge_uploads(const struct rule_context *context, struct edits *edits) {
    const struct window *window = context->window;
    struct tally tally = {0};
    bool has_begun = window->steps.count, follows_upload = false;
    uint32_t kept_upload = NO_INDEX;
    for (size_t i = 0; i < window->events.ops.count; i++) {
        uint32_t op = window->launch_order[i];
        const struct op_facts *facts = &window->op_facts[op];
        bool is_tiny = has_begun && is_own_copy(window, op, ROLE_UPLOAD) && !(facts->roles & ROLE_BATCH);
        if (is_tiny) {
            int64_t gap_ns = context->graph->calls[facts->call].gap_ns;
            bool is_overhead = follows_upload && gap_ns <= MAX_OVERHEAD_NS;
            tally_add(&tally, context, op, is_overhead ? gap_ns : 0);
            if (kept_upload == NO_INDEX || window->op_facts[kept_upload].step != facts->step) {
                kept_upload = op;
            } else if (kept_upload == window->launch_order[i - 1]) {
                drop_with_sync(context, window->op_facts[kept_upload].call, edits);
                kept_upload = op;
            } else {
                drop_with_sync(context, facts->call, edits);
            }
            if (is_overhead)
                edit_scale(edits, EDIT_SCALE_GAP, facts->call, OVERHEAD);
        }
        has_begun |= facts->kernel != NULL;
        follows_upload = is_tiny;
    }
    return tally;
}

/* Returns the call with the longest gap before it, among a thread's calls after `after` and up to `last`. */
static uint32_t longest_gap(const struct rule_context *context, uint32_t after, uint32_t last) {
    const struct call_node *calls = context->graph->calls;
    uint32_t longest = last;
    for (uint32_t call = last; call != NO_INDEX && call > after; call = calls[call].previous)
        longest = calls[call].gap_ns > calls[longest].gap_ns ? call : longest;
    return longest;
}

/* A round trip lies within one step, since a result's download and the next batch's upload may be of one size. */
static struct tally remove_round_trips(const struct rule_context *context, struct edits *edits) {
    const struct window *window = context->window;
    const struct op *ops = window->events.ops.items;
    struct tally tally = {0};
    uint32_t down = NO_INDEX;
    for (size_t i = 0, since = 0; window->steps.count && i + 1 < window->events.ops.count; i++, since++) {
        uint32_t up = window->launch_order[i], next = window->launch_order[i + 1];
        if (is_own_copy(window, up, ROLE_DOWNLOAD)) {
            down = up;
            since = 0;
        }
        if (down == NO_INDEX || since > MAX_OPS_IN_TRIP || !is_own_copy(window, up, ROLE_UPLOAD) ||
            ops[down].bytes != ops[up].bytes || ops[up].bytes < MIN_TRIP_BYTES ||
            ops[down].call.thread != ops[up].call.thread ||
            window->op_facts[down].step != window->op_facts[next].step || window->op_facts[up].roles & ROLE_OPTIMIZER)
            continue;
        uint32_t call = longest_gap(context, window->op_facts[down].call, window->op_facts[up].call);
        tally_add(&tally, context, up, context->graph->calls[call].gap_ns);
        drop_with_sync(context, window->op_facts[down].call, edits);
        drop_with_sync(context, window->op_facts[up].call, edits);
        edit_scale(edits, EDIT_SCALE_GAP, call, ON_DEVICE);
        down = NO_INDEX;
    }
    return tally;
}

static bool propose_merging(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct tally uploads = merge_uploads(context, &out->edits);
    int64_t count = window_per_step(window, uploads.count);
    out->site = site_tally_finish(&uploads.sites);
    if (count < (window->steps.count ? MIN_UPLOADS_A_STEP : MIN_UPLOADS_WITHOUT_STEPS))
        return false;

    out->title = "Many tiny uploads";
    out->involved_ns = rule_per_step(context, uploads.host_ns);
    out->evidence = rule_printf(context, "The host makes %s uploads %s, of %s on average, and spends %s on them.",
                                units_count(count).text, rule_period_in_words(context),
                                units_bytes(uploads.bytes / uploads.count).text, units_duration(out->involved_ns).text);
    out->cuda.advice = "Pack the values into one pinned buffer and copy that once, or pass them as kernel arguments.";
    out->pytorch = (struct fix){"Join pieces of one type on the host, and upload once. Make constants on the GPU, and "
                                "keep them there. Random tensors that are made there come from another generator.",
                                "batch = torch.stack(pieces).to(\"cuda\")\n"
                                "mask = torch.ones(n, device=\"cuda\")\n"
                                "scale = scale.to(\"cuda\")  # once"};
    out->expect = "The count of HtoD transfers falls to a few a step.";
    return true;
}

static void check(const struct rule_context *context, struct proposal *out) {
    if (propose_merging(context, out))
        return;
    const struct window *window = context->window;
    out->edits.list.count = 0;
    struct tally trips = remove_round_trips(context, &out->edits);
    out->site = site_tally_finish(&trips.sites);
    if (trips.count < MIN_ROUND_TRIPS || !window_per_step(window, trips.count))
        return;

    out->title = "Data goes to the host and back";
    out->involved_ns = rule_per_step(context, trips.host_ns);
    out->evidence =
        rule_printf(context, "%s a step is downloaded, and as much is uploaded after %s of host work.",
                    units_bytes(window_per_step(window, trips.bytes)).text, units_duration(out->involved_ns).text);
    out->cuda.advice = "Unless the work is offloaded on purpose, do it in a kernel.";
    out->pytorch.advice = "Unless the work is offloaded on purpose, replace the .cpu() or NumPy stage with torch "
                          "operations on the GPU.";
    out->numerics = "The GPU may round differently from the host.";
    out->expect = "The download and the upload are gone, and so is the idle time between them.";
}

const struct rule rule_tiny_copies = {.id = "tiny-copies",
                                      .check = check,
                                      .explains =
                                          CATEGORY_BIT(BUSY_COPY) | CATEGORY_BIT(IDLE_REFILL) | LAUNCH_CATEGORIES};
