#include "analysis/time/idle.h"

enum {
    MAX_QUEUED_GAP_NS = 10000, /* queued kernels follow each other within 1 to 4 us */
    MAX_LATENCY_NS = 20000,    /* an idle device starts an op within a few us of its call's return */
    LONG_GAP_NS = MIN_SAMPLED_GAP_NS,
    MIN_WAIT_NS = 100000, /* several times what an interpreter needs to get from one launch to the next */
};

/* A gap being explained from its start onward. */
struct gap_cursor {
    struct gap *gap;
    int64_t at_ns, end_ns;
    int64_t assigned_ns[DELAY_KIND_COUNT]; /* to each kind of delay so far */
    int64_t released_ns;                   /* when the last stream blocker ended */
};

static void assign(struct gap_cursor *cursor, int64_t until_ns, enum time_category cause, uint32_t stack) {
    until_ns = MIN(until_ns, cursor->end_ns);
    if (until_ns <= cursor->at_ns)
        return;
    array_push(cursor->gap, (struct gap_part){until_ns - cursor->at_ns, cause, .stack = stack});
    cursor->at_ns = until_ns;
}

/* Returns the first blocking call that returned between two times. */
static const struct wait *find_wait(const struct host_history *host, int64_t from_ns, int64_t to_ns) {
    const struct wait *first = NULL;
    for (const struct wait *wait = host->waits; wait < host->waits + MIN(host->wait_count, RECENT_WAITS); wait++)
        if (wait->end_ns >= from_ns && wait->end_ns <= to_ns && (!first || wait->end_ns < first->end_ns))
            first = wait;
    return first;
}

/* Work submitted before this op's that has not shown up on an idle device has most likely lost its record. */
static int64_t first_missing_ns(const struct host_history *host, const struct op *op) {
    int64_t oldest_ns = host->started < host->submitted ? host->pending[host->started % MAX_PENDING] : INT64_MAX;
    return oldest_ns < op->call.start_ns && oldest_ns < op->start_ns - 2 * MAX_LATENCY_NS ? oldest_ns : INT64_MAX;
}

/* Returns how much of one kind of delay lies before a time and has not been assigned yet, and counts it as assigned. */
static int64_t take_delay(struct gap_cursor *cursor, const struct device_history *device, enum host_delay_kind kind,
                          int64_t until_ns) {
    const struct host_delay *delay = &device->delays[kind];
    int64_t ns = MAX(delay->covered_ns - MAX(delay->end_ns - until_ns, 0) - cursor->assigned_ns[kind], 0);
    cursor->assigned_ns[kind] += ns;
    return MIN(ns, until_ns - cursor->at_ns);
}

/* This is where input wait is defined for a gap that Python stacks do not explain: the part of it in a marked
 * DataLoader, or else all of it before a batch's upload. That last is a guess, so it gives way to any stack that was
 * seen before the same line, and a sampled job does without it in gaps that are too short to sample. */
static int64_t unsampled_input_ns(struct gap_cursor *cursor, const struct host_history *host,
                                  const struct device_history *device, const struct op *op,
                                  const struct gap_context *gap_context, int64_t until_ns) {
    if (host->marks_loader)
        return take_delay(cursor, device, DELAY_LOADER, until_ns);
    const struct activity_finder *finder = gap_context->activities;
    int64_t ns = until_ns - cursor->at_ns;
    if (!gap_context->suggests_input || (ns < LONG_GAP_NS && finder->samples.has_python_stacks))
        return 0;
    return activity_finder_has_line_before(finder, site_stack(op->call.origin)) ? 0 : ns;
}

/* A gap counts once for a site, however many stacks and states were seen there. */
static void mark_repeats(struct gap *gap, struct analysis_context *context) {
    for (int is_clearing = 0; is_clearing < 2; is_clearing++) {
        array_each(part, gap) {
            if (!part->activity)
                continue;
            uint32_t *causes =
                array_at(&gap->causes_by_site, activity_table_site(&context->activities, context->trace, part->stack));
            part->is_repeat |= !is_clearing && *causes & CATEGORY_BIT(part->cause);
            *causes = is_clearing ? 0 : *causes | CATEGORY_BIT(part->cause);
        }
    }
}

/* Divides the host's time among the activities that samples show, and returns whether they have Python stacks. Those
 * that have none are input wait until `input_end_ns`. */
static bool assign_activities(struct gap_cursor *cursor, const struct op *op, const struct gap_context *gap_context,
                              struct interval time, int64_t input_end_ns) {
    struct activity_finder *finder = gap_context->activities;
    const activity_time_list *found =
        activity_finder_divide(finder, op->call.thread, site_stack(op->call.origin), GAP_OF_DEVICE, time);
    const struct analysis_context *context = finder->context;
    int64_t room_ns = time.end_ns - cursor->at_ns, seen_ns = array_sum(share, found, share->ns);
    array_each(share, found) {
        const struct activity_key *key = &context->activities.keys.items[share->activity];
        enum time_category cause =
            activity_cause(key->work, key->own.state, key->other.state, gap_context->uploads_batch);
        bool is_python = activity_has_python_stack(context, share->activity);
        int64_t ns = (int64_t)((__int128)share->ns * room_ns / MAX(MAX(seen_ns, room_ns), 1));
        /* Rounding must not leave a few nanoseconds as a part of their own. */
        ns = time.end_ns - cursor->at_ns - ns < MAX_QUEUED_GAP_NS && share == array_last(found) ? room_ns : ns;
        int64_t until_ns = MIN(cursor->at_ns + ns, time.end_ns);
        size_t before = cursor->gap->count;
        if (cause == IDLE_HOST && !is_python && cursor->at_ns < input_end_ns) {
            assign(cursor, MIN(until_ns, input_end_ns), IDLE_INPUT, activity_key_stack(key, IDLE_INPUT));
            if (time.end_ns - input_end_ns < LONG_GAP_NS) /* the caller calls so short a rest dispatch */
                until_ns = cursor->at_ns;
        }
        assign(cursor, until_ns, cause, activity_key_stack(key, cause));
        for (size_t i = before; i < cursor->gap->count; i++) {
            cursor->gap->items[i].activity = share->activity;
            cursor->gap->items[i].has_line = is_python;
        }
    }
    mark_repeats(cursor->gap, finder->context);
    return activity_times_have_lines(finder, found);
}

/* Explains the time before the op's call began. Returns the sync after which the queue is still refilling, if any. */
static const struct wait *explain_host(struct gap_cursor *cursor, const struct host_history *host,
                                       const struct device_history *device, const struct op *op,
                                       const struct gap_context *gap_context, int64_t until_ns) {
    static const enum time_category causes[DELAY_LOADER] = {IDLE_ALLOCATION, IDLE_MODULE_LOAD, IDLE_STAGING,
                                                            IDLE_SLOW_CALL};
    int64_t start_ns = MAX(device->end_ns, cursor->released_ns);
    for (enum host_delay_kind kind = 0; kind < DELAY_LOADER; kind++)
        if (device->delays[kind].covered_ns > (kind == DELAY_SLOW_CALL ? MAX_LATENCY_NS : 0))
            assign(cursor, cursor->at_ns + take_delay(cursor, device, kind, until_ns), causes[kind],
                   device->delays[kind].stack);
    const struct wait *wait = find_wait(host, MAX(start_ns, gap_context->awaited.end_ns), until_ns);
    uint32_t stack = site_stack(op->call.origin);
    int64_t input_ns = unsampled_input_ns(cursor, host, device, op, gap_context, until_ns);
    /* After a sync, a short fetch would have been hidden but for the sync. */
    input_ns = input_ns < (wait ? LONG_GAP_NS : MIN_WAIT_NS) ? 0 : input_ns;
    if (!input_ns && until_ns - cursor->at_ns < LONG_GAP_NS) {
        assign(cursor, until_ns, wait ? IDLE_REFILL : IDLE_DISPATCH, wait ? wait->stack : stack);
        return wait;
    }
    if (wait && wait->start_ns <= start_ns + MAX_LATENCY_NS)
        assign(cursor, wait->end_ns, IDLE_REFILL, wait->stack);
    int64_t input_end_ns = MIN(cursor->at_ns + input_ns, until_ns);
    struct interval time = {MIN(MAX(start_ns, gap_context->awaited.end_ns), cursor->at_ns), until_ns};
    if (until_ns - cursor->at_ns >= LONG_GAP_NS && assign_activities(cursor, op, gap_context, time, input_end_ns))
        input_ns = 0;
    else
        assign(cursor, input_end_ns, IDLE_INPUT, stack);
    assign(cursor, until_ns, input_ns && until_ns - cursor->at_ns < LONG_GAP_NS ? IDLE_DISPATCH : IDLE_HOST, stack);
    return NULL;
}

static enum time_category cause_in_call(const struct host_history *host, const struct op *op) {
    if (op->kind == OP_COPY && copy_is_staged(op->host_memory, op->bytes))
        return IDLE_STAGING;
    /* CUDA loads a kernel at its first launch, without a call that says so. */
    bool is_new = op->call.kind == CALL_LAUNCH && (op->name >= host->has_run.count || !host->has_run.items[op->name]);
    bool loads = op->call.flags & CALL_LOADED_MODULE || (is_new && op->call.end_ns - op->call.start_ns > LONG_GAP_NS);
    if (loads)
        return IDLE_MODULE_LOAD;
    bool is_held_up = MIN(op->call.end_ns, op->start_ns) - op->call.start_ns > LONG_GAP_NS;
    return is_held_up && op->call.kind != CALL_GRAPH_LAUNCH ? IDLE_SLOW_CALL : IDLE_LAUNCH;
}

/* Returns the blocking call that was in progress at this time, or NULL. */
static const struct wait *wait_during(const struct host_history *host, int64_t time_ns) {
    const struct wait *wait = find_wait(host, time_ns, INT64_MAX);
    return wait && wait->start_ns <= time_ns ? wait : NULL;
}

/* Returns until when the blocker kept the device idle, or 0 if nothing shows that it did. Something must have been
 * waiting for it: the op, or the host in a sync. A host function on a side stream may well run while the host is slow
 * by itself. */
static int64_t blocked_until(const struct gap_cursor *cursor, const struct host_history *host,
                             const struct stream_blocker *blocker, const struct op *op) {
    if (blocker->run) {
        if (blocker->end_ns <= cursor->at_ns || blocker->end_ns > op->start_ns + MAX_LATENCY_NS)
            return 0;
        return op->call.start_ns <= blocker->end_ns || wait_during(host, blocker->end_ns) ? blocker->end_ns : 0;
    }
    int64_t from_ns = MAX(cursor->at_ns, blocker->queued_ns);
    const struct wait *wait = find_wait(host, from_ns, op->call.start_ns);
    if (wait && wait->end_ns - MAX(wait->start_ns, from_ns) > MIN_WAIT_NS)
        return wait->end_ns;
    return op->start_ns - MAX(from_ns, op->call.end_ns) > MAX_LATENCY_NS ? op->start_ns : 0;
}

/* Explains the gap as far as the end of the last blocker that kept the device idle. */
static void explain_blockers(struct gap_cursor *cursor, const struct host_history *host,
                             const struct device_history *device, const struct op *op,
                             const struct gap_context *gap_context, int64_t known_until_ns) {
    const struct stream_blockers *blockers = &host->stream_blockers;
    const struct stream_blocker *last = NULL;
    for (size_t number = stream_blockers_first_kept(blockers, device->first_blocker); number < blockers->count;
         number++) {
        const struct stream_blocker *blocker = stream_blocker_at(blockers, number);
        if (blocker->queued_ns > op->call.start_ns)
            break;
        bool applies = !blocker_is_over(blocker, device) && (!blocker->device || blocker->device == op->device + 1);
        int64_t until_ns = applies ? blocked_until(cursor, host, blocker, op) : 0;
        if (!until_ns)
            continue;
        if (cursor->at_ns < MIN(blocker->queued_ns, known_until_ns))
            explain_host(cursor, host, device, op, gap_context, MIN(blocker->queued_ns, known_until_ns));
        assign(cursor, blocker->queued_ns, IDLE_UNKNOWN, blocker->stack);
        assign(cursor, until_ns, blocker->cause, blocker->stack);
        cursor->released_ns = cursor->at_ns;
        last = blocker;
    }
    /* It takes the driver a moment to let the stream go again. */
    if (last && op->call.start_ns <= cursor->at_ns && cursor->end_ns - cursor->at_ns < LONG_GAP_NS)
        assign(cursor, cursor->end_ns, last->cause, last->stack);
}

/* Explains the rest of the gap, for an op that had been submitted by then or of which too little is known. */
static void explain_queued(struct gap_cursor *cursor, const struct device_history *device, const struct op *op,
                           bool lost) {
    bool has_call = op->flags & OP_HAS_CALL, was_queued = !has_call || op->call.end_ns <= cursor->at_ns;
    enum time_category cause = was_queued && cursor->end_ns - cursor->at_ns <= MAX_QUEUED_GAP_NS ? IDLE_QUEUED
                               : has_call && !lost && op->stream != device->stream               ? IDLE_STREAM_WAIT
                                                                                                 : IDLE_UNKNOWN;
    assign(cursor, cursor->end_ns, cause, cause == IDLE_QUEUED || !has_call ? 0 : site_stack(op->call.origin));
}

/* Whether samples show that the thread was at work for nearly all of a time, and so was not waiting for a request. An
 * engine's own loop may poll for one, so there only the collector counts. */
static bool was_at_work(struct activity_finder *finder, const struct op *op, struct interval time) {
    struct analysis_context *context = finder->context;
    const activity_time_list *found =
        activity_finder_divide(finder, op->call.thread, site_stack(op->call.origin), GAP_BETWEEN_CALLS, time);
    int64_t ns = 0;
    array_each(share, found) {
        const struct activity_key *key = &context->activities.keys.items[share->activity];
        bool may_poll = key->work == WORK_RECEIVING || !activity_has_python_stack(context, share->activity) ||
                        roles_of_stack(&context->roles, context->trace, key->own.stack) & (ROLE_SERVER | ROLE_PAGED);
        bool works = state_computes(key->own.state) || key->own.state == STATE_WAITS_FOR_FILE ||
                     key->own.state == STATE_WAITS_FOR_CHILD || key->work == WORK_COMMAND ||
                     key->work == WORK_LOGGING || key->work == WORK_SAVING;
        ns += key->own.state == STATE_COLLECTING || (works && !may_poll) ? share->ns : 0;
    }
    return ns && ns > (time.end_ns - time.start_ns) / 4 * 3;
}

void idle_explain(struct gap *gap, const struct host_history *host, const struct device_history *device,
                  const struct op *op, struct gap_context *gap_context) {
    struct gap_cursor cursor = {.gap = gap, .at_ns = device->end_ns, .end_ns = op->start_ns};
    gap->count = 0;
    bool was_queued = op->call.end_ns <= cursor.at_ns;
    if (!(op->flags & OP_HAS_CALL) || gap_context->lost ||
        (was_queued && cursor.end_ns - cursor.at_ns <= MAX_QUEUED_GAP_NS)) {
        explain_queued(&cursor, device, op, gap_context->lost);
        return;
    }

    uint32_t stack = site_stack(op->call.origin);
    int64_t missing_ns = gap_context->others_busy ? INT64_MAX : first_missing_ns(host, op);
    int64_t known_until_ns = MIN(MIN(op->call.start_ns, cursor.end_ns), missing_ns);
    struct interval awaited = {MAX(gap_context->awaited.start_ns, cursor.at_ns), gap_context->awaited.end_ns};
    if (awaited.end_ns && was_at_work(gap_context->activities, op, awaited))
        gap_context->awaited = (struct interval){0};
    if (gap_context->awaited.end_ns) {
        const struct wait *last = find_wait(host, cursor.at_ns, gap_context->awaited.start_ns);
        assign(&cursor, MIN(gap_context->awaited.start_ns, known_until_ns), last ? IDLE_REFILL : IDLE_DISPATCH,
               last ? last->stack : stack);
        assign(&cursor, MIN(gap_context->awaited.end_ns, known_until_ns), IDLE_REQUESTS, stack);
    }
    explain_blockers(&cursor, host, device, op, gap_context, known_until_ns);
    if (op->call.end_ns <= cursor.at_ns) {
        explain_queued(&cursor, device, op, false);
        return;
    }
    const struct wait *wait =
        cursor.at_ns <= known_until_ns ? explain_host(&cursor, host, device, op, gap_context, known_until_ns) : NULL;
    if (missing_ns == INT64_MAX) {
        enum time_category cause = cause_in_call(host, op);
        bool refills = wait && cause == IDLE_LAUNCH;
        assign(&cursor, op->call.end_ns + MAX_LATENCY_NS, refills ? IDLE_REFILL : cause, refills ? wait->stack : stack);
    }
    assign(&cursor, cursor.end_ns, IDLE_UNKNOWN, stack);
}
