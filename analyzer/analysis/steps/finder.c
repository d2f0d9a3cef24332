/* Tokens are collected in a window. Each time it fills, it is split into steps, and the last few are split again with
 * the next window. A window's size is in tokens, so the result does not depend on where slices are cut. */
#include "analysis/steps/steps.h"

#include <fnmatch.h>

#include "analysis/steps/split.h"
#include "base/alloc.h"
#include "knowledge/operator_name.h"

enum { DEFAULT_WINDOW_TOKENS = 1 << 21, CARRIED_STEPS = 64 };

struct step_finder {
    struct trace *trace;
    struct steps steps;
    struct tokenizer tokenizer;
    ARRAY(struct token) window;
    size_t window_tokens;
    const struct token *step_end; /* just past the last step's tokens, while they are in the window */
    uint64_t signature;           /* a hash of the last step's symbols */
    ARRAY(int8_t) marks_step;     /* by string id: 1 if it names a step, -1 if not, 0 until it is asked */
    struct family_counts counts;
};

struct step_finder *step_finder_begin(struct trace *trace, const struct step_options *options) {
    struct step_finder *finder = xcalloc(1, sizeof *finder);
    finder->trace = trace;
    finder->steps.options = *options;
    finder->steps.source =
        options->source == STEP_SOURCE_MARKS || options->range ? STEP_SOURCE_MARKS : STEP_SOURCE_DETECT;
    finder->window_tokens = options->window_tokens ?: DEFAULT_WINDOW_TOKENS;
    return finder;
}

static struct token_span window_of(const struct step_finder *finder) {
    return (struct token_span){finder->window.items, finder->window.count};
}

static void add_step(struct step_finder *finder, struct step step, struct token_span tokens) {
    struct steps *steps = &finder->steps;
    uint64_t signature = 0;
    array_each(token, &tokens) {
        step.roles |= token->roles;
        step.launches += (token->roles & (ROLE_KERNEL | ROLE_GRAPH)) != 0;
        signature += (uint64_t)token->symbol * token->symbol * token->symbol + 1;
    }
    step.index = (uint32_t)steps->list.count;
    step.differs = signature != finder->signature;
    finder->signature = signature;
    if (steps->list.count < MAX_STEPS)
        array_push(&steps->list, step);
    else
        steps->overflowed = true;
}

static void add_detected(struct step_finder *finder, struct token_span tokens) {
    const struct token *past = tokens.items + tokens.count;
    struct step step = {.start_ns = tokens.items->start_ns, .follows = tokens.items == finder->step_end};
    step.end_ns = MAX(past[-1].end_ns, past[-1].start_ns + 1);
    if (past < finder->window.items + finder->window.count)
        step.end_ns = MIN(step.end_ns, past->start_ns);
    if (finder->steps.list.count)
        step.start_ns = MAX(step.start_ns, array_last(&finder->steps.list)->end_ns);
    step.end_ns = MAX(step.end_ns, step.start_ns);
    add_step(finder, step, tokens);
    finder->step_end = past;
}

/* Adds the steps in the window. Returns how many tokens can be dropped, which is at least half of them. */
static size_t detect(struct step_finder *finder, bool is_last) {
    struct token_span window = window_of(finder);
    struct found_steps result = {0};
    split_into_steps(&result, window, finder->step_end == window.items, &finder->counts, 0);
    finder->steps.block_repeats = finder->steps.list.count ? 0 : (int64_t)result.block_repeats;

    size_t done = window.count / 2;
    array_each(step, &result.steps) {
        size_t from = (size_t)(step->items - window.items);
        if (!is_last && from >= window.count / 2 && array_last(&result.steps) - step < CARRIED_STEPS)
            break;
        add_detected(finder, *step);
        done = MAX(done, from + step->count);
    }
    array_free(&result.steps);
    return done;
}

static void slide_window(struct step_finder *finder) {
    struct token *tokens = finder->window.items;
    size_t done = finder->steps.source == STEP_SOURCE_DETECT ? detect(finder, false) : finder->window.count / 2;
    finder->step_end = finder->step_end == tokens + done ? tokens : NULL;
    array_drop_front(&finder->window, done);
}

static void take_call(struct step_finder *finder, const struct call *call) {
    array_reserve(&finder->window, finder->window.count + 1);
    finder->window.count +=
        tokenize(&finder->tokenizer, finder->trace, call, &finder->window.items[finder->window.count]);
    if (finder->window.count == finder->window_tokens)
        slide_window(finder);
}

/* The wanted name "step" matches "step 12" and "step#12" too. */
static bool names_step(const char *name, const char *wanted) {
    size_t length = strlen(wanted);
    if (strncmp(name, wanted, length) != 0)
        return fnmatch(wanted, name, 0) == 0;
    const char *number = name + length + strspn(name + length, " #_-:=");
    return !name[length] || (*number && !number[strspn(number, "0123456789#")]);
}

static bool is_mark(struct step_finder *finder, const struct range *range) {
    int8_t *marks = array_at(&finder->marks_step, range->name);
    const char *wanted = finder->steps.options.range ?: PROFILER_STEP_RANGE;
    *marks = *marks ?: names_step(trace_text(finder->trace, range->name), wanted) ? 1 : -1;
    return *marks > 0 && range->end_ns > range->start_ns;
}

static void take_mark(struct step_finder *finder, const struct range *range) {
    struct steps *steps = &finder->steps;
    if (steps->source == STEP_SOURCE_DETECT)
        steps->list.count = 0;
    steps->source = STEP_SOURCE_MARKS;

    /* Of two marks that overlap, the one that ends first is kept. Rounding can make neighbours overlap a little. */
    int64_t previous_end_ns = steps->list.count ? array_last(&steps->list)->end_ns : 0;
    if (steps->list.count && (range->start_ns <= array_last(&steps->list)->start_ns ||
                              previous_end_ns - range->start_ns >= range->end_ns - previous_end_ns))
        return;
    struct step step = {.start_ns = MAX(range->start_ns, previous_end_ns), .end_ns = range->end_ns};
    size_t from = finder->window.count;
    while (from && finder->window.items[from - 1].start_ns >= step.start_ns)
        from--;
    step.follows = steps->list.count && (!from || finder->window.items[from - 1].start_ns < previous_end_ns);
    add_step(finder, step,
             from < finder->window.count ? span_part(window_of(finder), from, finder->window.count)
                                         : (struct token_span){0});
}

static void take(void *user_data, const struct slice *slice) {
    struct step_finder *finder = user_data;
    size_t next = 0;
    array_each(range, &slice->ranges) {
        if (finder->steps.options.source == STEP_SOURCE_DETECT || !is_mark(finder, range))
            continue;
        for (; next < slice->calls.count && slice->calls.items[next].start_ns < range->end_ns; next++)
            take_call(finder, &slice->calls.items[next]);
        take_mark(finder, range);
    }
    for (; next < slice->calls.count; next++)
        take_call(finder, &slice->calls.items[next]);
}

struct slice_sink step_finder_sink(struct step_finder *finder) {
    return (struct slice_sink){.take = take, .user_data = finder, .host_only = true};
}

struct steps step_finder_finish(struct step_finder *finder) {
    if (finder->steps.source == STEP_SOURCE_DETECT && finder->window.count)
        detect(finder, true);
    struct steps steps = finder->steps;
    steps_classify(&steps);
    tokenizer_free(&finder->tokenizer);
    array_free(&finder->window);
    array_free(&finder->marks_step);
    free(finder);
    return steps;
}
