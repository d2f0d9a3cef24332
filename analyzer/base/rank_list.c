#include "base/rank_list.h"

#include <stdbool.h>
#include <stdio.h>

#include "base/units.h"

enum { MAX_SPANS_SHOWN = 6, MAX_SPAN_CHARS = 48 };

void rank_list_add(struct rank_list *list, int64_t first, int64_t last) {
    bool has_any = list->spans.count;
    if (first < 0 || last < first || (has_any && last <= array_last(&list->spans)->last))
        return;
    list->count += last - first + 1;
    if (has_any && first - 1 == array_last(&list->spans)->last)
        array_last(&list->spans)->last = last;
    else
        array_push(&list->spans, (struct rank_span){first, last});
}

static const char *join(struct arena *arena, const struct rank_span *spans, size_t count, const char *separator) {
    char *text = arena_alloc(arena, count * MAX_SPAN_CHARS), *end = text;
    for (size_t i = 0; i < count; i++)
        end += snprintf(end, MAX_SPAN_CHARS, spans[i].first == spans[i].last ? "%s%ld" : "%s%ld-%ld",
                        i ? separator : "", spans[i].first, spans[i].last);
    return text;
}

const char *rank_list_text(struct arena *arena, const struct rank_list *list) {
    return list->spans.count ? join(arena, list->spans.items, list->spans.count, ",") : NULL;
}

const char *rank_list_in_words(struct arena *arena, const struct rank_list *list) {
    if (!list->spans.count)
        return NULL;
    size_t shown = MIN(list->spans.count, MAX_SPANS_SHOWN);
    int64_t hidden = list->count;
    for (size_t i = 0; i < shown; i++)
        hidden -= list->spans.items[i].last - list->spans.items[i].first + 1;
    return arena_printf(arena, "rank%s %s%s", list->count == 1 ? "" : "s", join(arena, list->spans.items, shown, ", "),
                        hidden ? arena_printf(arena, " and %s more", units_count(hidden).text) : "");
}

void rank_list_free(struct rank_list *list) {
    array_free(&list->spans);
}
