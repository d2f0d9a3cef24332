#include "pace.h"

static const int64_t FAST_NS = MILLISECOND, CALM_NS = 20 * MILLISECOND, SLOWEST_NS = 200 * MILLISECOND;
static const int64_t MIN_GAP_NS = 5 * MILLISECOND; /* a shorter silence is never unusual */
static const int64_t IDLE_NS = 3 * SECOND;         /* a longer one is no step's */
static const int64_t MEMORY_NS = 10 * SECOND;      /* for which a usual silence is remembered */
enum { BACKOFF = 16 };                             /* the period is at least this part of the silence so far */

/* More gaps often follow a long one, as after start-up, and the GPU's own records would show them only this late. */
static const int64_t LONG_GAP_NS = 50 * MILLISECOND, ALERT_NS = SECOND;

/* The sampler may use one part in so many of a core: in all, and while nothing is urgent. */
enum { BUDGET_PARTS = 45, CALM_BUDGET_PARTS = 450 };
static const int64_t BURST_NS = 10 * MILLISECOND, CALM_BURST_NS = MILLISECOND;

/* A row or a frame takes about ten bytes. Charging it as time keeps a calm trace under a kilobyte a second. */
static const int64_t ROW_COST_NS = 25 * MICROSECOND;

/* A steady period could keep hitting the same part of the job's step. */
static int64_t jitter(struct pace *pace, int64_t period_ns) {
    return period_ns / 2 + (int64_t)(hash_add(++pace->random, (uint64_t)pace->woke_ns) % (uint64_t)(period_ns + 1));
}

static void charge(struct pace *pace, const struct pace_input *input, int64_t elapsed_ns) {
    int64_t calm_cost_ns = pace->was_urgent ? 0 : input->spent_ns + (int64_t)input->rows_added * ROW_COST_NS;
    pace->debt_ns = max_ns(pace->debt_ns + input->spent_ns - elapsed_ns / BUDGET_PARTS, 0);
    pace->calm_debt_ns = max_ns(pace->calm_debt_ns + calm_cost_ns - elapsed_ns / CALM_BUDGET_PARTS, 0);
}

/* A silence is usual if others as long have ended lately, and the GPU had no gap. */
static void learn_silence(struct pace *pace, const struct pace_input *input, int64_t elapsed_ns) {
    int64_t ended_ns = pace->silent_since_ns && pace->silent_since_ns != input->silent_since_ns
                           ? pace->woke_ns - pace->silent_since_ns
                           : 0;
    pace->usual_silence_ns -= pace->usual_silence_ns * min_ns(elapsed_ns, SECOND) / MEMORY_NS;
    if (ended_ns < IDLE_NS)
        pace->usual_silence_ns = max_ns(pace->usual_silence_ns, ended_ns);
    if (input->gaps != GPU_GAPS_NONE)
        pace->usual_silence_ns = 0;
    pace->silent_since_ns = input->silent_since_ns;
    int64_t silence_ns = input->is_any_active || !input->silent_since_ns ? 0 : input->now_ns - input->silent_since_ns;
    if (!elapsed_ns || silence_ns > max_ns(LONG_GAP_NS, 2 * pace->usual_silence_ns))
        pace->alert_until_ns = input->now_ns + ALERT_NS;
}

static struct pace_decision adapt(const struct pace *pace, const struct pace_input *input) {
    bool is_stalled = input->gaps == GPU_GAPS_RECURRING || input->now_ns < pace->alert_until_ns;
    bool is_in_calm_debt = pace->calm_debt_ns > CALM_BURST_NS;
    int64_t calm_ns = is_in_calm_debt ? 2 * CALM_NS : CALM_NS;
    /* Looking is worth more than waking to see whether a gap has begun, so the latter yields first. */
    int64_t watch_ns = !is_stalled ? calm_ns : pace->debt_ns > BURST_NS / 4 ? 2 * FAST_NS : FAST_NS;
    if (!input->silent_since_ns)
        return (struct pace_decision){false, is_stalled, watch_ns};

    int64_t silence_ns = input->now_ns - input->silent_since_ns;
    bool is_gap = is_stalled || silence_ns > max_ns(MIN_GAP_NS, 2 * pace->usual_silence_ns);
    bool is_urgent = is_gap && silence_ns < IDLE_NS;
    int64_t look_ns = min_ns(max_ns(silence_ns / BACKOFF, is_gap ? FAST_NS : calm_ns), SLOWEST_NS);
    bool is_due = input->now_ns - pace->looked_ns >= look_ns / 2 || pace->looked_ns < input->silent_since_ns;
    return (struct pace_decision){
        .should_look = is_due && (is_urgent || !is_in_calm_debt),
        .is_urgent = is_urgent || (is_stalled && input->is_any_active),
        .period_ns = input->is_any_active ? min_ns(look_ns, watch_ns) : look_ns,
    };
}

struct pace_decision pace_decide(struct pace *pace, struct pace_input input) {
    struct pace_decision decision = {input.silent_since_ns != 0, true, pace->fixed_period_ns};
    if (!pace->fixed_period_ns) {
        int64_t elapsed_ns = pace->woke_ns ? input.now_ns - pace->woke_ns : 0;
        charge(pace, &input, elapsed_ns);
        learn_silence(pace, &input, elapsed_ns);
        decision = adapt(pace, &input);
        decision.period_ns = max_ns(decision.period_ns, (pace->debt_ns - BURST_NS) * BUDGET_PARTS);
    }
    pace->woke_ns = input.now_ns;
    pace->looked_ns = decision.should_look ? input.now_ns : pace->looked_ns;
    pace->was_urgent = decision.is_urgent;
    decision.period_ns = jitter(pace, decision.period_ns);
    return decision;
}
