#include "analysis/threads/activity.h"

enum time_category activity_cause(enum host_work work, enum thread_state own, enum thread_state other,
                                  bool uploads_batch) {
    if (work == WORK_COMPILING)
        return IDLE_COMPILATION;
    if (own == STATE_WAITS_FOR_GIL)
        return other == STATE_COLLECTING ? IDLE_GARBAGE : IDLE_GIL;
    if (own == STATE_COLLECTING)
        return IDLE_GARBAGE;
    bool may_load = work == WORK_RECEIVING || work == WORK_DECODING;
    return work == WORK_LOADING || work == WORK_RESTARTING || (may_load && uploads_batch) ? IDLE_INPUT : IDLE_HOST;
}

static int compare_statuses(const struct thread_status *a, const struct thread_status *b) {
    return strcmp(a->name ?: "", b->name ?: "")
               ?: COMPARE(a->state, b->state)
                      ?: strcmp(a->site ? a->site->label : "", b->site ? b->site->label : "");
}

int activity_compare(const struct activity *a, const struct activity *b) {
    if (!a || !b)
        return COMPARE(a != NULL, b != NULL);
    return COMPARE(a->work, b->work) ?: compare_statuses(&a->own, &b->own) ?: compare_statuses(&a->other, &b->other);
}

const char *thread_status_label(struct arena *arena, const struct thread_status *status) {
    if (status->state == STATE_UNKNOWN)
        return strcmp(status->name, UNNAMED_THREAD) == 0 ? NULL : status->name;
    return arena_printf(arena, "%s: %s", status->name, thread_state_in_words(status->state));
}
