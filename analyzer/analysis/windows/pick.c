#include "analysis/windows/pick.h"

enum {
    TYPICAL_STEPS = 33, /* the 32 after the first use each of 2, 4, ... 32 loader workers equally often */
    TYPICAL_LAUNCHES = 50000,
    MIN_TYPICAL_STEPS = 3,
    LAST_STEPS = 3,
};

static int64_t duration_of(const struct step *step) {
    return step->end_ns - step->start_ns;
}

static bool is_main(const struct main_steps *main, const struct step *step) {
    return step->kind == main->kind && step->warm_up == main->warm_up;
}

/* Grows a range outward from one step, until it reaches the limit on steps or on launches. */
static struct step_range grow_range(const struct steps *steps, const struct main_steps *main, size_t middle) {
    const struct step *list = steps->list.items;
    struct step_range range = {middle, 1};
    uint64_t launches = list[middle].launches;
    while (range.count < TYPICAL_STEPS) {
        size_t end = range.first + range.count;
        bool left = range.first > 0 && list[range.first - 1].warm_up == main->warm_up;
        bool right = end < steps->list.count && list[end].warm_up == main->warm_up;
        if (!left && !right)
            break;
        size_t next = left && (!right || range.count % 2) ? range.first - 1 : end;
        launches += list[next].launches;
        if (launches > TYPICAL_LAUNCHES && range.count >= MIN_TYPICAL_STEPS)
            break;
        range.first = MIN(range.first, next);
        range.count++;
    }
    return range;
}

void windows_pick(const struct steps *steps, struct step_range ranges[WINDOW_KIND_COUNT]) {
    const struct step *list = steps->list.items;
    struct step_totals totals = {0};
    array_each(step, &steps->list) {
        step_totals_add(&totals, step->kind, step->warm_up, 1, duration_of(step));
    }
    struct main_steps main = main_steps_choose(&totals);
    size_t count = steps->list.count, seen = 0, middle = 0, worst = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_main(&main, &list[i]))
            continue;
        worst = !seen || duration_of(&list[i]) > duration_of(&list[worst]) ? i : worst;
        middle = seen++ == (size_t)main.count / 2 ? i : middle;
    }
    size_t before_worst = worst - (worst > 0), last = MIN(count, LAST_STEPS);
    ranges[WINDOW_TYPICAL] = grow_range(steps, &main, middle);
    ranges[WINDOW_WORST] = (struct step_range){before_worst, MIN(worst + 2, count) - before_worst};
    ranges[WINDOW_LAST] = (struct step_range){count - last, last};
}
