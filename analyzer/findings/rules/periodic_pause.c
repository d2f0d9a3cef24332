/* Every so many steps the GPU waits while the host saves, logs or starts an epoch. */
#include "findings/shared/host_lines.h"
#include "findings/shared/pauses.h"
#include "findings/shared/workers.h"

enum { SAVED_BYTES = 16 << 20 };

enum cause { CAUSE_NONE, CAUSE_HOST, CAUSE_INPUT, CAUSE_SAVING };

static const struct {
    const char *symptom; /* for when no stack shows the cause */
    struct fix cuda, pytorch, trainer;
    float worst_scale; /* of the pause, if the fix goes badly */
} causes[] = {
    [CAUSE_HOST] =
        {"The host makes no CUDA call meanwhile, and no stack shows what it does.",
         {"Do that work less often, or move it to another thread if it waits, and to another process if it computes.",
          NULL},
         .worst_scale = 0.5F},
    [CAUSE_INPUT] = {"The wait ends in a batch's upload, as at the start of an epoch.",
                     {"Begin to read the next epoch before this one ends.", NULL},
                     {PERSISTENT_WORKERS_ADVICE, NULL},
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
    enum host_work work = slow->activity ? slow->activity->work : WORK_OTHER;
    if (work == WORK_SAVING ||
        (work <= WORK_TASK && extra_download_bytes(&context->process->kept.windows[WINDOW_WORST]) >= SAVED_BYTES))
        return CAUSE_SAVING;
    return slow->category == IDLE_INPUT ? CAUSE_INPUT : slow->category == IDLE_HOST ? CAUSE_HOST : CAUSE_NONE;
}

/* Replay is more exact than subtraction if the typical window holds enough pauses, and each is mostly one gap. Returns
 * whether that is so. */
static bool remove_pauses(const struct rule_context *context, const pause_list *pauses, struct scale scale,
                          struct edits *edits) {
    const struct window *window = context->window;
    bool is_one_gap = true;
    array_each(pause, pauses) {
        if (!window->steps.count || pause->step->index < window->steps.items[0].step.index ||
            pause->step->index > array_last(&window->steps)->step.index)
            continue;
        uint32_t call = pause_last_call(window, pause->step);
        is_one_gap &= call != NO_INDEX && context->graph->calls[call].gap_ns >= pause->excess_ns / 5 * 4;
        if (is_one_gap)
            edit_scale(edits, EDIT_SCALE_GAP, call, scale);
    }
    if (!is_one_gap || edits->list.count < MIN_PAUSES || !context->replay_trusted)
        edits_free(edits);
    return edits->list.count;
}

/* Work that leaves the GPU idle in every step is for host-work to report, though it shows more in some of them. */
static bool is_mostly_outside_pauses(const struct rule_context *context, const struct periodic_pauses *pauses) {
    const struct slow_step *slowest = pauses->slowest;
    struct host_lines lines = host_lines_of(&context->step, CATEGORY_BIT(IDLE_HOST));
    const struct host_line *line =
        slowest->activity ? host_lines_find(&lines, slowest->category, slowest->activity) : NULL;
    bool is_outside = line && line->ns / 2 >= pauses->lost_ns / context->step.group->count;
    host_lines_free(&lines);
    return is_outside;
}

static void propose(const struct rule_context *context, const struct periodic_pauses *pauses, struct proposal *out) {
    const struct slow_step *slowest = pauses->slowest;
    enum cause cause = cause_of(context, slowest);
    /* A loader whose workers all finish at once stalls every few steps, and the input-stall rule reports that. */
    if (cause == CAUSE_NONE || (cause == CAUSE_INPUT && pauses->period <= context->window->counted_steps.count / 2) ||
        is_mostly_outside_pauses(context, pauses))
        return;

    out->involved_ns = pauses->lost_ns / context->step.group->count;
    if (!remove_pauses(context, &pauses->list, SCALE(0, 0, causes[cause].worst_scale), &out->edits) &&
        context->replay_trusted && pauses->idle_ns) {
        int64_t ns = pauses->idle_ns / context->step.group->count;
        out->saving = (struct saving){ns, whole_ns((double)ns * (1 - causes[cause].worst_scale)), out->involved_ns};
    }
    bool is_seen = slowest->activity && slowest->activity->own.site;
    int64_t count = (int64_t)pauses->list.count;
    out->title = "The job pauses at intervals";
    out->site = cause == CAUSE_SAVING && !is_seen ? download_site(&context->process->kept.windows[WINDOW_WORST])
                                                  : slowest->site;
    out->evidence =
        rule_printf(context, "About every %s steps, one takes %s longer than the usual %s; that happened %s times. %s",
                    units_count(pauses->period).text, units_duration(pauses->lost_ns / count).text,
                    units_duration(context->step.group->p50_ns).text, units_count(count).text,
                    is_seen ? rule_printf(context, "In the longest, %s.",
                                          activity_in_words(context, slowest->category, slowest->activity))
                            : causes[cause].symptom);
    out->cuda = causes[cause].cuda;
    if (is_seen && cause == CAUSE_HOST)
        out->cuda.advice = activity_advice(context, slowest->activity);
    out->pytorch = causes[cause].pytorch;
    out->trainer = causes[cause].trainer;
    out->expect = "The median step stays the same, and the slowest come close to it.";
}

static void check(const struct rule_context *context, struct proposal *out) {
    struct periodic_pauses pauses = pauses_find_periodic(context);
    if (pauses.period)
        propose(context, &pauses, out);
    array_free(&pauses.list);
}

const struct rule rule_periodic_pause = {.id = "periodic-pause",
                                         .check = check,
                                         .removes_host_work = true,
                                         .explains = CATEGORY_BIT(IDLE_HOST) | CATEGORY_BIT(IDLE_INPUT) |
                                                     CATEGORY_BIT(BUSY_COPY) | CATEGORY_BIT(IDLE_STAGING)};
