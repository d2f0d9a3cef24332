#include "report/charts/finding_masks.h"

#include "base/alloc.h"

struct finding_masks finding_masks_of(const struct run_result *run, const struct process_summary *process,
                                      enum window_kind kind) {
    const struct window *window = &process->kept.windows[kind];
    struct finding_masks masks = {
        .window = window,
        .ops = xcalloc(window->events.ops.count + 1, sizeof *masks.ops),
        .calls = xcalloc(window->events.calls.count + 1, sizeof *masks.calls),
        .gaps = xcalloc(window->events.calls.count + 1, sizeof *masks.gaps),
        .findings = run->diagnosis.findings.items,
    };
    uint32_t *by_kind[] = {[EDIT_SCALE_OP] = masks.ops,   [EDIT_DROP_OP] = masks.ops,  [EDIT_OVERLAP_OP] = masks.ops,
                           [EDIT_SCALE_GAP] = masks.gaps, [EDIT_CUT_GAP] = masks.gaps, [EDIT_BATCH_READY] = masks.gaps};
    for (size_t i = 0; i < MIN(run->diagnosis.findings.count, MAX_MASK_FINDINGS); i++) {
        const struct finding *finding = &masks.findings[i];
        if (finding->process != process)
            continue;
        if (finding->site)
            masks.with_site |= 1U << i;
        if (!finding->edit_count && finding->site)
            masks.by_site |= 1U << i;
        for (size_t j = 0; kind == WINDOW_TYPICAL && j < finding->edit_count; j++)
            (by_kind[finding->edits[j].kind] ?: masks.calls)[finding->edits[j].index] |= 1U << i;
    }
    return masks;
}

static uint32_t findings_at(const struct finding_masks *masks, uint32_t among, const struct site *site) {
    uint32_t mask = 0;
    for (uint32_t left = among; left; left &= left - 1) {
        const struct finding *finding = &masks->findings[__builtin_ctz(left)];
        if (finding->site == site || array_find(other, &finding->other_sites, *other == site))
            mask |= left & -left;
    }
    return mask;
}

static uint32_t findings_of_site(const struct finding_masks *masks, const struct site *site) {
    return findings_at(masks, masks->by_site, site);
}

uint32_t findings_of_sample(const struct finding_masks *masks, const struct site *site) {
    return site_has_stack(site) ? findings_at(masks, masks->with_site, site) : 0;
}

uint32_t findings_of_call(const struct finding_masks *masks, size_t index) {
    return masks->calls[index] | masks->gaps[index] | findings_of_site(masks, masks->window->call_facts[index].site);
}

uint32_t findings_of_op(const struct finding_masks *masks, size_t index) {
    return masks->ops[index] | findings_of_site(masks, masks->window->op_facts[index].site);
}

uint32_t findings_of_idle(const struct finding_masks *masks, const struct idle_stretch *stretch) {
    enum { MAX_CALLS = 256 }; /* A polling loop can make any number of calls during one gap. */

    if (stretch->cause == IDLE_QUEUED)
        return 0;
    const struct window *window = masks->window;
    uint32_t first = window_calls_begun_by(window, stretch->time.start_ns);
    uint32_t end = window_calls_begun_by(window, stretch->time.end_ns);
    bool under_way = first && window->events.calls.items[first - 1].end_ns > stretch->time.start_ns;
    uint32_t mask = findings_of_site(masks, stretch->site) | (under_way ? masks->calls[first - 1] : 0);
    for (uint32_t i = end; i > first && end - i < MAX_CALLS; i--)
        mask |= masks->calls[i - 1] | masks->gaps[i - 1];
    /* A marked DataLoader returns some time before the call that ends the host's gap. */
    return mask | (stretch->cause == IDLE_INPUT ? masks->gaps[end] : 0);
}

void finding_masks_free(struct finding_masks *masks) {
    free(masks->ops);
    free(masks->calls);
    free(masks->gaps);
}
