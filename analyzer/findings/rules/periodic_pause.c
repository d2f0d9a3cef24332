/* Every so many steps the GPU waits while the host saves, collects garbage or starts an epoch. */
#include "findings/shared/pauses.h"

enum { MIN_PAUSES = 3, SAVED_BYTES = 16 << 20, MIN_REGULAR_PERCENT = 75 };

enum cause { CAUSE_NONE, CAUSE_HOST, CAUSE_INPUT, CAUSE_SAVING };

static const struct {
    const char *symptom;
    struct fix cuda, pytorch, trainer;
    float worst_scale; /* of the pause, if the fix goes badly */
} causes[] = {
    [CAUSE_HOST] =
        {"The host makes no CUDA call meanwhile, as when it collects garbage or writes logs.",
         {"Move that work to another thread, or do it less often.", NULL},
         {"If it is Python's garbage collector, exempt what set-up has made from its scans. Move logging to another "
          "thread.",
          "gc.collect()\ngc.freeze()  # once, after building the model and the dataset"},
         .worst_scale = 0.5F},
    [CAUSE_INPUT] =
        {"The wait ends in a batch's upload, as at the start of an epoch.",
         {"Begin to read the next epoch before this one ends.", NULL},
         {"If an epoch starts there, persistent workers would avoid the restart. But they miss every change that the "
          "script makes to the dataset between epochs, as with set_epoch(), and a trace cannot show "
          "that there is none. "
          "They also draw other random numbers. If no epoch starts there, try gc.freeze() after set-up.",
          NULL},
         .worst_scale = 0.7F},
    [CAUSE_SAVING] =
        {"It comes with a large download, as when a checkpoint is saved.",
         {"Download into pinned memory, and write the file from another thread.", NULL},
         {"Save less often, or write in the background, which needs PyTorch 2.4 or later and changes the file format.",
          "import torch.distributed.checkpoint as dcp\n"
          "pending = dcp.async_save(state, checkpoint_id=folder)  # pending.result() before the next"},
         {"Save less often, by raising save_steps. A crash then loses more work.", NULL},
         .worst_scale = 0.8F},
};

/* How many more bytes the slowest step downloads than the neighbour that downloads least. */
static int64_t extra_download_bytes(const struct window *worst) {
    ARRAY(int64_t) by_step = {0};
    for (size_t i = 0; i < worst->events.ops.count; i++)
        if (worst->op_facts[i].step != NO_INDEX)
            accumulate(array_at(&by_step, worst->op_facts[i].step),
                       worst->op_facts[i].roles & ROLE_DOWNLOAD ? worst->events.ops.items[i].bytes : 0);
    int64_t least = INT64_MAX, most = 0;
    array_each(bytes, &by_step) {
        least = MIN(least, *bytes);
        most = MAX(most, *bytes);
    }
    array_free(&by_step);
    return most - MIN(least, most);
}

static const struct site *download_site(const struct window *worst) {
    struct site_tally sites = {0};
    for (size_t i = 0; i < worst->events.ops.count; i++)
        if (worst->op_facts[i].roles & ROLE_DOWNLOAD)
            site_tally_add(&sites, worst->op_facts[i].site, worst->events.ops.items[i].bytes);
    return site_tally_finish(&sites);
}

/* A step that is slow because it computes or communicates more is not a pause. */
static enum cause cause_of(const struct rule_context *context, const struct slow_step *slow) {
    if (!slow || slow->category == BUSY_COMPUTE || slow->category == BUSY_COMMUNICATION)
        return CAUSE_NONE;
    if (extra_download_bytes(&context->process->kept.windows[WINDOW_WORST]) >= SAVED_BYTES)
        return CAUSE_SAVING;
    return slow->category == IDLE_INPUT ? CAUSE_INPUT : slow->category == IDLE_HOST ? CAUSE_HOST : CAUSE_NONE;
}

/* Returns the period in steps, or 0 if the pauses come at irregular intervals, as on a busy machine. */
static int64_t period_of(const pause_list *pauses, int min_regular_percent) {
    const struct pause *list = pauses->items;
    struct histogram intervals = {0};
    for (size_t i = 1; i < pauses->count; i++)
        histogram_add(&intervals, list[i].step->index - list[i - 1].step->index);
    int64_t period = histogram_percentile(&intervals, 50), regular = 0, count = intervals.count;
    histogram_free(&intervals);
    for (size_t i = 1; i < pauses->count; i++)
        regular += llabs(list[i].step->index - list[i - 1].step->index - period) <= period / 5;
    return period > 1 && regular * 100 >= count * min_regular_percent ? period : 0;
}

/* The length that MIN_PAUSES of them reach. */
static int64_t long_pause_ns(const pause_list *pauses) {
    int64_t longest_ns[MIN_PAUSES] = {0};
    array_each(pause, pauses) {
        int64_t ns = pause->excess_ns;
        for (int i = 0; i < MIN_PAUSES; i++) {
            int64_t displaced_ns = MIN(ns, longest_ns[i]);
            longest_ns[i] = MAX(ns, longest_ns[i]);
            ns = displaced_ns;
        }
    }
    return longest_ns[MIN_PAUSES - 1];
}

/* Returns the period, or 0, and the pauses that have it. The long ones are tried first, since shorter ones could hide
 * it. But the same work can be quick now and then, so a minority of shorter ones may complete an unbroken period. */
static int64_t find_period(const pause_list *all, pause_list *periodic) {
    int64_t least_ns = long_pause_ns(all) / 2, period = 0;
    size_t long_count = array_count_if(pause, all, pause->excess_ns >= least_ns);
    for (; !period && least_ns; least_ns /= 2) {
        periodic->count = 0;
        array_append(periodic, all);
        array_keep_if(pause, periodic, pause->excess_ns >= least_ns);
        if (periodic->count >= 2 * long_count)
            break;
        period = period_of(periodic, periodic->count == long_count ? MIN_REGULAR_PERCENT : 100);
    }
    return period;
}

/* Replay is more exact than subtraction if the typical window holds enough pauses. Returns whether it does. */
static bool remove_pauses(const struct rule_context *context, const pause_list *pauses, struct scale scale,
                          struct edits *edits) {
    const struct window *window = context->window;
    array_each(pause, pauses) {
        if (!window->steps.count || pause->step->index < window->steps.items[0].step.index ||
            pause->step->index > array_last(&window->steps)->step.index)
            continue;
        uint32_t call = pause_last_call(window, pause->step);
        if (call != NO_INDEX && context->graph->calls[call].gap_ns >= pause->excess_ns / 2)
            edit_scale(edits, EDIT_SCALE_GAP, call, scale);
    }
    if (edits->list.count < MIN_PAUSES || !context->replay_trusted)
        edits_free(edits);
    return edits->list.count;
}

static void propose(const struct rule_context *context, const pause_list *pauses, int64_t period,
                    struct proposal *out) {
    const struct slow_step *slowest = NULL;
    int64_t lost_ns = 0, idle_ns = 0, count = (int64_t)pauses->count;
    array_each(pause, pauses) {
        const struct slow_step *slow = pause_detail(context, pause);
        slowest = slow && (!slowest || slow->step.duration_ns > slowest->step.duration_ns) ? slow : slowest;
        accumulate(&lost_ns, pause->excess_ns);
        accumulate(&idle_ns, MAX(MIN(pause->idle_excess_ns, pause->excess_ns), 0));
    }
    enum cause cause = cause_of(context, slowest);
    /* A loader whose workers all finish at once stalls every few steps, and the input-stall rule reports that. */
    if (cause == CAUSE_NONE || (cause == CAUSE_INPUT && period <= context->window->counted_steps.count / 2))
        return;

    out->involved_ns = lost_ns / context->step.group->count;
    if (!remove_pauses(context, pauses, SCALE(0, 0, causes[cause].worst_scale), &out->edits) &&
        context->replay_trusted && idle_ns) {
        int64_t ns = idle_ns / context->step.group->count;
        out->saving = (struct saving){ns, whole_ns((double)ns * (1 - causes[cause].worst_scale)), out->involved_ns};
    }
    out->title = "The job pauses at intervals";
    out->site = cause == CAUSE_SAVING ? download_site(&context->process->kept.windows[WINDOW_WORST]) : slowest->site;
    out->evidence =
        rule_printf(context, "About every %s steps, one takes %s longer than the usual %s; that happened %s times. %s",
                    units_count(period).text, units_duration(lost_ns / count).text,
                    units_duration(context->step.group->p50_ns).text, units_count(count).text, causes[cause].symptom);
    out->cuda = causes[cause].cuda;
    out->pytorch = causes[cause].pytorch;
    out->trainer = causes[cause].trainer;
    out->expect = "The median step stays the same, and the slowest come close to it.";
}

static void check(const struct rule_context *context, struct proposal *out) {
    pause_list pauses = pauses_find(context), periodic = {0};
    array_keep_if(pause, &pauses, !pause->loads_code);
    int64_t period = find_period(&pauses, &periodic);
    if (period)
        propose(context, &periodic, period, out);
    array_free(&periodic);
    array_free(&pauses);
}

const struct rule rule_periodic_pause = {.id = "periodic-pause",
                                         .check = check,
                                         .explains = CATEGORY_BIT(IDLE_HOST) | CATEGORY_BIT(IDLE_INPUT) |
                                                     CATEGORY_BIT(BUSY_COPY) | CATEGORY_BIT(IDLE_STAGING)};
