/* Memory is given back to CUDA and taken again, step after step. Both are slow, and a free waits for the GPU. */
#include "findings/shared/allocator.h"
#include "knowledge/cuda_function.h"

enum { MIN_STEPS = 2, MIN_CYCLES_WITHOUT_STEPS = 10 };

static bool call_has_trait(const struct window *window, size_t call, enum api_trait trait) {
    return api_has_trait(trace_text(window->trace, window->events.calls.items[call].name), trait);
}

/* Stream-ordered allocations come from a pool, and wait for nothing. */
static bool manages_memory(const struct window *window, size_t call) {
    enum call_kind kind = window->events.calls.items[call].kind;
    if (kind == CALL_ALLOCATE || kind == CALL_FREE)
        return !call_has_trait(window, call, API_USES_POOL);
    return kind == CALL_OTHER && call_has_trait(window, call, API_MAPS_MEMORY);
}

struct allocator_calls {
    int64_t frees, allocations, pinned, retries, own_ns;
    int64_t cycles;       /* an allocation after a free, with work launched since the last such */
    int64_t pinned_steps; /* in which host memory was pinned */
    const struct site *site;
};

static struct allocator_calls measure(const struct rule_context *context) {
    const struct window *window = context->window;
    struct allocator_calls found = {0};
    struct site_tally sites = {0};
    bool freed = false, worked = false;
    uint32_t pinned_step = NO_INDEX;
    for (size_t i = 0; i < window->events.calls.count; i++) {
        const struct call *call = &window->events.calls.items[i];
        const struct call_facts *facts = &window->call_facts[i];
        worked |= facts->op_count > 0;
        found.retries += call->kind == CALL_ALLOCATE && call->status != 0;
        if (!facts->counted || !manages_memory(window, i))
            continue;
        accumulate(&found.own_ns, context->graph->calls[i].own_ns);
        bool pins = call->kind == CALL_ALLOCATE && call_has_trait(window, i, API_PINS);
        /* Any line may be the next to need memory, so the finding names the line that frees it. */
        if (call->kind == CALL_FREE || pins)
            site_tally_add(&sites, facts->site, 1);
        found.frees += call->kind == CALL_FREE;
        found.allocations += call->kind == CALL_ALLOCATE;
        found.pinned += pins;
        found.pinned_steps += pins && facts->step != pinned_step;
        pinned_step = pins ? facts->step : pinned_step;
        freed |= call->kind == CALL_FREE;
        if (call->kind == CALL_ALLOCATE && freed && worked) {
            found.cycles++;
            freed = worked = false;
        }
    }
    found.site = site_tally_finish(&sites);
    return found;
}

static void check(const struct rule_context *context, struct proposal *out) {
    const struct window *window = context->window;
    struct allocator_calls found = measure(context);
    bool cycles = found.cycles >= (window->steps.count ? MIN_STEPS : MIN_CYCLES_WITHOUT_STEPS);
    bool keeps_pinning = found.pinned_steps >= MAX(MIN_STEPS, window->counted_steps.count / 2);
    if ((!cycles && !keeps_pinning) || strcmp(job_variable(context, ALLOCATOR_NO_CACHING) ?: "", "1") == 0)
        return;
    for (size_t i = 0; i < window->events.calls.count; i++)
        if (manages_memory(window, i))
            edit(&out->edits, EDIT_DROP_CALL, i);

    out->title = "Memory is freed and allocated again and again";
    out->site = found.site;
    out->involved_ns = rule_per_step(context, found.own_ns);
    out->evidence = rule_printf(
        context, "%s frees and %s allocations%s take %s %s, not counting waits for the GPU.%s",
        units_count(found.frees).text, units_count(found.allocations).text,
        window->steps.count ? rule_printf(context, " in %ld steady steps", window->counted_steps.count) : "",
        units_duration(out->involved_ns).text, rule_period_in_words(context),
        found.retries ? rule_printf(context, " Allocations that failed first: %s.", units_count(found.retries).text)
                      : "");
    out->cuda = (struct fix){"Allocate the buffers once and reuse them, or take them from the stream's pool.",
                             "cudaMallocAsync(&buffer, bytes, stream);\ncudaFreeAsync(buffer, stream);"};
    if (2 * found.pinned > found.allocations) {
        out->title = "Host memory is pinned again and again";
        out->cuda = (struct fix){"Pin the buffers once, and reuse each when its last copy has run.", NULL};
        out->pytorch =
            (struct fix){"Reuse one pinned tensor of the largest size. Wait for its last copy before refilling it.",
                         "staging = torch.empty(largest, pin_memory=True)  # once"};
    } else if (found.retries) {
        out->pytorch = allocator_fix(context, "The GPU is nearly full, so PyTorch empties its cache and tries again. "
                                              "Lower the peak, as with smaller micro-batches and more accumulation.");
    } else {
        out->pytorch.advice = "Remove torch.cuda.empty_cache() from the loop: PyTorch reuses what it has cached.";
        out->trainer = (struct fix){"Do not empty PyTorch's cache between steps: remove any torch.cuda.empty_cache() "
                                    "from callbacks, and leave this unset.",
                                    "TrainingArguments(..., torch_empty_cache_steps=None)"};
    }
    out->expect = "Steady steps make no allocations or frees.";
}

const struct rule rule_allocator_thrash = {
    .id = "allocator-thrash", .check = check, .explains = CATEGORY_BIT(IDLE_ALLOCATION)};
