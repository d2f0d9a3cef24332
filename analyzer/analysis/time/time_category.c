#include "analysis/time/time_category.h"

#include <math.h>
#include <stddef.h>

#include "base/numbers.h"

#define TIME_CATEGORY_ROW(name, key, words, meaning) {key, words, meaning},
static const struct {
    const char *key, *words, *meaning;
} names[TIME_CATEGORY_COUNT] = {TIME_CATEGORIES(TIME_CATEGORY_ROW)};

const char *time_category_name(enum time_category category) {
    return names[category].key;
}

const char *time_category_in_words(enum time_category category) {
    return names[category].words;
}

const char *time_category_meaning(enum time_category category) {
    return names[category].meaning;
}

const char *phase_name(enum phase phase) {
    static const char *const phases[PHASE_COUNT] = {
        [PHASE_INPUT] = "input",         [PHASE_UPLOAD] = "upload",           [PHASE_COMPUTE] = "compute",
        [PHASE_FORWARD] = "forward",     [PHASE_BACKWARD] = "backward",       [PHASE_COMMUNICATION] = "communication",
        [PHASE_OPTIMIZER] = "optimizer", [PHASE_TOKEN_SAMPLING] = "sampling", [PHASE_SYNC] = "sync",
        [PHASE_HOST] = "host",
    };
    return phases[phase];
}

const char *phase_in_words(enum phase phase) {
    return phase == PHASE_INPUT  ? "input wait"
           : phase == PHASE_SYNC ? "syncs"
           : phase == PHASE_HOST ? "host work"
                                 : phase_name(phase);
}

void breakdown_add(struct time_breakdown *into, const struct time_breakdown *from) {
    for (size_t i = 0; i < COUNT_OF(into->all_ns); i++)
        accumulate(&into->all_ns[i], from->all_ns[i]);
    into->launches += from->launches;
}

int64_t breakdown_sum(const struct time_breakdown *breakdown, uint32_t categories) {
    int64_t total_ns = 0;
    for (int category = 0; category < TIME_CATEGORY_COUNT; category++)
        accumulate(&total_ns, categories & CATEGORY_BIT(category) ? breakdown->category_ns[category] : 0);
    return total_ns;
}

double breakdown_busy_share(const struct time_breakdown *breakdown) {
    int64_t total_ns = breakdown_sum(breakdown, ALL_CATEGORIES);
    return total_ns ? (double)breakdown_sum(breakdown, BUSY_CATEGORIES) / (double)total_ns : NAN;
}
