/* Works out what can be said of a step only once all of them are known. */
#include "analysis/steps/steps.h"
#include "base/histogram.h"

enum { MAX_WARM_UP_STEPS = 20 };

static const int64_t MIN_WAIT_NS = 2000000, SURE_WAIT_NS = 100000000;

static void classify_kinds(struct steps *steps) {
    bool trains = false;
    array_each(step, &steps->list) {
        step->kind = step->roles & (ROLE_FIRST_UPDATE | ROLE_BACKWARD) ? STEP_TRAIN : STEP_OTHER;
        trains |= step->kind == STEP_TRAIN;
    }
    /* A graph may hold a whole training step. */
    array_each(step, &steps->list) {
        if (trains && step->kind == STEP_OTHER &&
            (step->roles & (ROLE_MODEL | ROLE_GRAPH | ROLE_GENERATION)) == ROLE_MODEL)
            step->kind = STEP_EVAL;
    }
}

/* A server waits for a request only before a step that differs from the decoding before it. */
static bool awaited_request(const struct step *step, const struct step *before, int64_t usual_pause_ns,
                            bool is_autoregressive) {
    int64_t pause_ns = step->start_ns - before->end_ns;
    if (step->kind != STEP_OTHER || before->kind != STEP_OTHER || pause_ns < MIN_WAIT_NS)
        return false;
    bool left_graph = before->roles & ~step->roles & ROLE_GRAPH;
    if (!((step->roles | before->roles) & ROLE_GENERATION) && !is_autoregressive && !left_graph)
        return step->roles & ROLE_SERVER;
    bool is_new_work = is_autoregressive ? step->roles & ROLE_NEW_INPUT : step->differs;
    return pause_ns > 4 * usual_pause_ns && (is_new_work || pause_ns >= SURE_WAIT_NS);
}

static void classify_pauses(struct steps *steps) {
    struct step *list = steps->list.items;
    struct histogram pauses = {0};
    size_t autoregressive_steps = 0;
    for (size_t i = 1; i < steps->list.count; i++) {
        histogram_add(&pauses, list[i].start_ns - list[i - 1].end_ns);
        autoregressive_steps += step_is_autoregressive(&list[i]);
    }
    int64_t usual_ns = MIN(histogram_percentile(&pauses, 25), SURE_WAIT_NS);
    histogram_free(&pauses);

    for (size_t i = 1; i < steps->list.count; i++) {
        list[i].awaited =
            awaited_request(&list[i], &list[i - 1], usual_ns, autoregressive_steps * 2 > steps->list.count);
        list[i].follows &= !list[i].awaited;
        /* A job's marks may leave its loader out, but the wait for a batch is part of the step that uses it. */
        if (list[i].follows && (steps->source == STEP_SOURCE_DETECT || list[i].roles & ROLE_BATCH))
            list[i].start_ns = list[i - 1].end_ns;
    }
}

/* The first step of a kind is warm-up if it allocated or loaded code. Later ones must also be slow, to count. */
static void classify_warm_up(struct steps *steps, enum step_kind kind) {
    struct histogram durations = {0};
    array_each(step, &steps->list) {
        if (step->kind == kind)
            histogram_add(&durations, step->end_ns - step->start_ns);
    }
    int64_t median_ns = histogram_percentile(&durations, 50), most = MIN((durations.count - 1) / 2, MAX_WARM_UP_STEPS);
    histogram_free(&durations);

    int64_t warm_up_steps = 0;
    array_each(step, &steps->list) {
        if (step->kind != kind)
            continue;
        bool slow = step->end_ns - step->start_ns - median_ns > median_ns / 2;
        step->warm_up = warm_up_steps < most && (warm_up_steps ? slow && step->roles & (ROLE_COLD | ROLE_FIRST_LAUNCH)
                                                               : step->roles & ROLE_COLD);
        if (!step->warm_up)
            return;
        warm_up_steps++;
    }
}

void steps_classify(struct steps *steps) {
    classify_kinds(steps);
    classify_pauses(steps);
    for (enum step_kind kind = STEP_OTHER; kind <= STEP_EVAL; kind++)
        classify_warm_up(steps, kind);
}
