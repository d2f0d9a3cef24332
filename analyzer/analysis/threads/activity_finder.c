#include "analysis/threads/activity_finder.h"

#include "knowledge/frame_trait.h"

enum {
    MIN_SEEN_NS = 100000,        /* less is the edge of a call, and says nothing of the gap */
    MAX_MISSED_NS = 30000000,    /* a sampler at its slow rate can miss this much: a whole gap, or its end */
    MAX_DORMANT_NS = 1000000000, /* a thread that has not run for longer is no part of the loop */
};

/* These rank the threads that a wait may be for. The best rank that was seen for a quarter of the wait wins. */
enum { RANK_NONE, RANK_WAITING, RANK_SLEEPING, RANK_WORKING, RANK_LOADING_BONUS = 3, RANK_COUNT = 7 };

struct division {
    struct activity_finder *finder;
    uint32_t next_stack;
    bool follows_restart; /* of a loader's workers, since the thread's last call */
};

static struct interval overlap_of(const struct stored_sample *stored, struct interval time) {
    return (struct interval){MAX(stored->sample.start_ns, time.start_ns), MIN(stored->sample.end_ns, time.end_ns)};
}

static int64_t length_of(struct interval time) {
    return time.end_ns - time.start_ns;
}

static uint32_t work_of(const struct division *division, const struct stack_sample *sample) {
    struct analysis_context *context = division->finder->context;
    return activity_table_work(&context->activities, context->trace, sample->origin.python);
}

/* One native frame is only the function in which a thread blocks, which is no line of the user's. */
static struct thread_key thread_key_of(const struct division *division, const struct stack_sample *sample) {
    uint32_t native = sample->origin.native;
    bool has_callers = native && stacks_parent(&division->finder->context->trace->stacks, native);
    return (struct thread_key){
        .name = sample->child ? 0 : sample->name,
        .stack = sample->origin.python
                     ?: has_callers ? native
                                    : 0,
        .state = sample->state,
        .is_worker = sample->child != 0,
    };
}

/* Whether a thread with these kinds of work waits for an item that may be a batch. */
static bool may_await_batch(uint32_t work) {
    return work & (WORK_BIT(WORK_RECEIVING) | WORK_BIT(WORK_LOADING));
}

/* A wait takes its kind from the work that it waits for. Other processes are at work during any wait, so they count
 * only if the wait is on a queue or for a result. A loader may be too, so unless the wait is for an item, an upload
 * must confirm it. */
static enum host_work joint_work(uint32_t own_set, uint32_t other_set, const struct stack_sample *other) {
    enum host_work own = main_host_work(own_set), theirs = main_host_work(other_set);
    bool is_bare_wait = own <= WORK_RECEIVING, is_linked = !other->child || own >= WORK_AWAITING;
    if (!is_bare_wait || !is_linked || theirs <= WORK_RECEIVING)
        return own;
    return theirs == WORK_LOADING && !may_await_batch(own_set) ? WORK_DECODING : theirs;
}

static void add_time(const struct division *division, const struct stack_sample *own, const struct stack_sample *other,
                     int64_t ns) {
    struct activity_finder *finder = division->finder;
    uint32_t work = work_of(division, own);
    struct activity_key key = {.own = thread_key_of(division, own), .work = main_host_work(work)};
    key.next_stack = key.own.stack ? 0 : division->next_stack;
    if (other) {
        key.other = thread_key_of(division, other);
        key.has_other = true;
        key.work = own->state == STATE_WAITS_FOR_GIL ? key.work : joint_work(work, work_of(division, other), other);
    }
    /* The wait for an epoch's first batch is a part of starting the workers. */
    key.work = key.work == WORK_LOADING && division->follows_restart ? WORK_RESTARTING : key.work;
    uint32_t id = activity_table_intern(&finder->context->activities, key), *place = array_at(&finder->places, id);
    if (!*place) {
        array_push(&finder->found, (struct activity_time){id, 0});
        *place = (uint32_t)finder->found.count;
    }
    finder->found.items[*place - 1].ns += ns;
}

struct wait_for_other {
    struct interval time;
    uint32_t thread, work;
    bool is_in_data_loader; /* it waits for processes, and for no thread but the loader's own */
};

static int rank_of(const struct division *division, const struct wait_for_other *wait,
                   const struct stored_sample *stored) {
    const struct stack_sample *other = &stored->sample;
    if (other->thread == wait->thread && !other->child)
        return RANK_NONE;
    bool is_active = state_computes(other->state) || other->state == STATE_WAITS_FOR_FILE;
    if (!other->origin.python)
        return other->child && is_active ? RANK_WAITING : RANK_NONE;
    uint32_t work = work_of(division, other);
    if (!is_active && work & (WORK_BIT(WORK_RECEIVING) | WORK_BIT(WORK_SENDING))) /* it has nothing to do */
        return RANK_NONE;
    bool waits = other->state == STATE_WAITS_FOR_LOCK || other->state == STATE_WAITS_FOR_PIPE;
    int rank = waits ? RANK_WAITING : other->state == STATE_SLEEPING ? RANK_SLEEPING : RANK_WORKING;
    if (wait->work & WORK_BIT(WORK_AWAITING))
        return work & WORK_BIT(WORK_TASK) ? rank : RANK_NONE;
    if (main_host_work(work) == WORK_LOADING)
        return may_await_batch(wait->work) ? rank + RANK_LOADING_BONUS : waits ? RANK_NONE : RANK_WAITING;
    bool is_dormant = !is_active && stored->ran_ns < wait->time.start_ns - MAX_DORMANT_NS;
    return waits || is_dormant || (!other->child && wait->is_in_data_loader) ? RANK_NONE : rank;
}

/* Shares a wait among the threads of the best rank, in proportion to their sampled time. */
static void add_wait(const struct division *division, const struct stack_sample *own, struct interval wait) {
    struct activity_finder *finder = division->finder;
    struct wait_for_other waiter = {wait, own->thread, work_of(division, own),
                                    origin_has_trait(finder->context->trace, own->origin, FRAME_DATA_LOADER)};
    sample_store_find_all(&finder->samples, wait, &finder->others);
    double seen_ns[RANK_COUNT] = {0};
    array_each(stored, &finder->others) {
        seen_ns[rank_of(division, &waiter, *stored)] += (double)length_of(overlap_of(*stored, wait));
    }
    int best = RANK_COUNT - 1;
    while (best != RANK_NONE && 4 * seen_ns[best] < (double)length_of(wait))
        best--;
    if (best == RANK_NONE) {
        add_time(division, own, NULL, length_of(wait));
        return;
    }
    array_each(stored, &finder->others) {
        double share = (double)length_of(overlap_of(*stored, wait)) / seen_ns[best];
        if (rank_of(division, &waiter, *stored) == best)
            add_time(division, own, &(*stored)->sample, (int64_t)(share * (double)length_of(wait)));
    }
}

static void add_gil_wait(const struct division *division, const struct stack_sample *own, struct interval wait) {
    struct sample_run run =
        own->gil_holder ? sample_store_find(&division->finder->samples, own->gil_holder, wait) : (struct sample_run){0};
    int64_t left_ns = length_of(wait);
    array_each(stored, &run) {
        int64_t ns = length_of(overlap_of(stored, wait));
        add_time(division, own, &stored->sample, ns);
        left_ns -= ns;
    }
    if (left_ns)
        add_time(division, own, NULL, left_ns);
}

/* A loader that reads a socket or runs a command is itself what takes the time. */
static bool waits_for_another(const struct division *division, const struct stack_sample *sample) {
    bool is_on_queue = work_of(division, sample) & WORK_BIT(WORK_RECEIVING);
    return sample->origin.python && state_awaits_job(sample->state) &&
           (is_on_queue || sample->state == STATE_WAITS_FOR_LOCK);
}

static void add_sample(const struct division *division, const struct stack_sample *sample, struct interval time) {
    if (sample->state == STATE_WAITS_FOR_GIL)
        add_gil_wait(division, sample, time);
    else if (waits_for_another(division, sample))
        add_wait(division, sample, time);
    else
        add_time(division, sample, NULL, length_of(time));
}

/* PyTorch's autograd thread and the thread that called backward() take turns, and each waits while the other works. */
static bool has_handed_over(const struct division *division, const struct stack_sample *sample) {
    struct analysis_context *context = division->finder->context;
    if (sample->state != STATE_WAITS_FOR_LOCK)
        return false;
    return sample->origin.python
               ? roles_of_stack(&context->roles, context->trace, sample->origin.python) & ROLE_BACKWARD
               : roles_of_stack(&context->roles, context->trace, division->next_stack) & ROLE_BACKWARD;
}

/* Returns whether the thread has any samples of that time. */
static bool add_thread(const struct division *division, uint32_t thread, struct interval time) {
    struct sample_run run = sample_store_find(&division->finder->samples, thread, time);
    array_each(stored, &run) {
        add_sample(division, &stored->sample, overlap_of(stored, time));
    }
    return run.count;
}

/* The GPU may have been busy during the restart, so this goes back through all the samples of the same silence. */
static bool follows_restart(const struct division *division, uint32_t thread, struct interval time) {
    enum { MAX_EARLIER_SAMPLES = 256 }; /* another profiler's samples go on through calls */
    struct sample_run run = sample_store_find(&division->finder->samples, thread, (struct interval){0, time.end_ns});
    for (int64_t from_ns = time.start_ns, earlier = 0; run.count--;) {
        const struct stack_sample *sample = &run.items[run.count].sample;
        bool is_earlier = sample->end_ns <= time.start_ns;
        if (sample->end_ns < from_ns || (is_earlier && earlier++ == MAX_EARLIER_SAMPLES))
            break;
        if (main_host_work(work_of(division, sample)) == WORK_RESTARTING)
            return true;
        from_ns = MIN(from_ns, sample->start_ns);
    }
    return false;
}

static void add_launching_thread(const struct division *division, uint32_t thread, struct interval time) {
    const uint32_t *submitters = division->finder->submitters;
    uint32_t partner = submitters[submitters[0] == thread];
    struct sample_run run = sample_store_find(&division->finder->samples, thread, time);
    array_each(stored, &run) {
        struct interval part = overlap_of(stored, time);
        if (!has_handed_over(division, &stored->sample) || !add_thread(division, partner, part))
            add_sample(division, &stored->sample, part);
    }
}

static void scale_times(activity_time_list *list, int64_t to_ns, int64_t from_ns) {
    array_each(time, list) {
        time->ns = (int64_t)((__int128)time->ns * to_ns / from_ns);
    }
}

/* A gap that fell between two samples is taken to be like the last sampled one before the same line, if they are about
 * as long. Over many steps, that is an even sample of those gaps. */
static void fill_in_from_earlier_gap(struct activity_finder *finder, uint64_t key, int64_t ns) {
    if (ns > MAX_MISSED_NS)
        return;
    struct earlier_gap *earlier =
        array_at(&finder->earlier_gaps, idmap_row(&finder->earlier_rows, key, finder->earlier_gaps.count));
    if (finder->found.count) {
        earlier->ns = ns;
        earlier->found.count = 0;
        array_append(&earlier->found, &finder->found);
    } else if (earlier->ns >= ns / 2 && earlier->ns <= 2 * ns) {
        array_append(&finder->found, &earlier->found);
        scale_times(&finder->found, ns, earlier->ns);
    }
}

const activity_time_list *activity_finder_divide(struct activity_finder *finder, uint32_t thread, uint32_t next_stack,
                                                 enum gap_kind kind, struct interval time) {
    finder->found.count = 0;
    if (length_of(time) < MIN_SAMPLED_GAP_NS || !finder->samples.threads.count)
        return &finder->found;
    struct division division = {finder, .next_stack = next_stack};
    division.follows_restart = follows_restart(&division, thread, time);
    add_launching_thread(&division, thread, time);
    array_each(found, &finder->found) {
        finder->places.items[found->activity] = 0;
    }
    array_keep_if(found, &finder->found, found->ns);
    int64_t seen_ns = array_sum(found, &finder->found, found->ns);
    if (seen_ns < MIN_SEEN_NS)
        finder->found.count = 0;
    else if (length_of(time) - seen_ns <= MAX(seen_ns, MAX_MISSED_NS))
        scale_times(&finder->found, length_of(time), seen_ns);
    fill_in_from_earlier_gap(finder, idmap_pair(kind, next_stack), length_of(time));
    return &finder->found;
}

bool activity_times_have_lines(const struct activity_finder *finder, const activity_time_list *times) {
    return array_sum(time, times, activity_has_python_stack(finder->context, time->activity) ? time->ns : 0) >
           array_sum(time, times, time->ns) / 2;
}

bool activity_finder_has_line_before(const struct activity_finder *finder, uint32_t next_stack) {
    uint32_t row = idmap_get(&finder->earlier_rows, idmap_pair(GAP_OF_DEVICE, next_stack));
    return row && activity_times_have_lines(finder, &finder->earlier_gaps.items[row - 1].found);
}

void activity_finder_free(struct activity_finder *finder) {
    sample_store_free(&finder->samples);
    array_free(&finder->found);
    array_free(&finder->others);
    array_free(&finder->places);
    array_free_each(gap, &finder->earlier_gaps, array_free(&gap->found));
    idmap_free(&finder->earlier_rows);
}
