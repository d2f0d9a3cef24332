#include "model/stack_sample.h"

#define THREAD_STATE_ROW(name, key, words) {key, words},
static const struct { const char *key, *words; } names[THREAD_STATE_COUNT] = {THREAD_STATES(THREAD_STATE_ROW)};

const char *thread_state_name(enum thread_state state) {
    return names[state].key;
}

const char *thread_state_in_words(enum thread_state state) {
    return names[state].words;
}
