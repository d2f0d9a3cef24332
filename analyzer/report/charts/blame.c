#include "report/charts/blame.h"

#include "base/alloc.h"

struct blame blame_of(const struct run_result *run, const struct process_summary *process, enum window_kind kind) {
    const struct window *window = &process->kept.windows[kind];
    struct blame blame = {
        .window = window,
        .ops = xcalloc(window->events.ops.count + 1, sizeof *blame.ops),
        .calls = xcalloc(window->events.calls.count + 1, sizeof *blame.calls),
        .gaps = xcalloc(window->events.calls.count + 1, sizeof *blame.gaps),
        .findings = run->diagnosis.findings.items,
    };
    uint32_t *masks[] = {[EDITED_OP] = blame.ops, [EDITED_CALL] = blame.calls, [EDITED_GAP] = blame.gaps};
    for (size_t i = 0; i < MIN(run->diagnosis.findings.count, MAX_BLAMING_FINDINGS); i++) {
        const struct finding *finding = &blame.findings[i];
        if (finding->process != process)
            continue;
        if (!finding->edited_count && finding->site)
            blame.by_site |= 1U << i;
        for (size_t j = 0; kind == WINDOW_TYPICAL && j < finding->edited_count; j++)
            masks[finding->edited[j].kind][finding->edited[j].index] |= 1U << i;
    }
    return blame;
}

static uint32_t blame_for_site(const struct blame *blame, const struct site *site) {
    uint32_t mask = 0;
    for (uint32_t left = blame->by_site; left; left &= left - 1)
        mask |= blame->findings[__builtin_ctz(left)].site == site ? left & -left : 0;
    return mask;
}

uint32_t blame_for_call(const struct blame *blame, size_t index) {
    return blame->calls[index] | blame->gaps[index] | blame_for_site(blame, blame->window->calls[index].site);
}

uint32_t blame_for_op(const struct blame *blame, size_t index) {
    return blame->ops[index] | blame_for_site(blame, blame->window->ops[index].site);
}

uint32_t blame_for_idle(const struct blame *blame, const struct idle_stretch *stretch) {
    enum { MAX_CALLS = 256 }; /* a poll can make any number while every GPU waits */

    if (stretch->cause == IDLE_QUEUED)
        return 0;
    const struct window *window = blame->window;
    uint32_t first = window_calls_begun_by(window, stretch->time.start_ns);
    uint32_t end = window_calls_begun_by(window, stretch->time.end_ns);
    bool under_way = first && window->events.calls.items[first - 1].end_ns > stretch->time.start_ns;
    uint32_t mask = blame_for_site(blame, stretch->site) | (under_way ? blame->calls[first - 1] : 0);
    for (uint32_t i = end; i > first && end - i < MAX_CALLS; i--)
        mask |= blame->calls[i - 1] | blame->gaps[i - 1];
    /* A marked DataLoader returns some time before the call that ends the host's gap. */
    return mask | (stretch->cause == IDLE_INPUT ? blame->gaps[end] : 0);
}

void blame_free(struct blame *blame) {
    free(blame->ops);
    free(blame->calls);
    free(blame->gaps);
}
