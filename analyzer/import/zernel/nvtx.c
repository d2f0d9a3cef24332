#include "import/zernel/nvtx.h"

#include <ctype.h>

enum {
    MAX_NAME_BYTES = 1024,
    MAX_EXACT_NAMES = 1 << 12,
    MAX_NAMES = 1 << 16,
    MAX_SCOPES = 1 << 19,
    MAX_THREADS = 1 << 12,
    MAX_DEPTH = 128,
    MAX_STARTED = 1 << 16,
};

struct pushed_range {
    int64_t start_ns;
    uint32_t name, domain, scope;
};

struct nvtx_thread {
    uint32_t id;
    ARRAY(struct pushed_range) open;
};

static bool intern_within_limit(struct nvtx_names *names, const char *text, size_t length, size_t limit) {
    return names->texts.texts.count < limit ? strtab_intern(&names->texts, text, length)
                                            : strtab_find(&names->texts, text, length);
}

static size_t mask_numbers(char *masked, const char *text, size_t length) {
    size_t size = 0;
    for (size_t i = 0; i < length; i++)
        if (!isdigit((unsigned char)text[i]))
            masked[size++] = text[i];
        else if (i == 0 || !isdigit((unsigned char)text[i - 1]))
            masked[size++] = '#';
    return size;
}

uint32_t nvtx_name(struct nvtx_names *names, const char *text, size_t length) {
    struct strtab *strings = &names->trace->strings;
    length = strnlen(text, MIN(length, (size_t)MAX_NAME_BYTES));
    if (length == 0 || intern_within_limit(names, text, length, MAX_EXACT_NAMES))
        return strtab_intern(strings, text, length);

    char masked[MAX_NAME_BYTES];
    length = mask_numbers(masked, text, length);
    return intern_within_limit(names, masked, length, MAX_NAMES) ? strtab_intern(strings, masked, length)
                                                                 : strtab_id(strings, "(other ranges)");
}

void nvtx_names_free(struct nvtx_names *names) {
    strtab_free(&names->texts);
    idmap_free(&names->scopes);
}

static uint32_t scope_within(struct nvtx_names *names, uint32_t parent, uint32_t name) {
    uint32_t scope = idmap_get(&names->scopes, idmap_pair(parent, name));
    if (scope || names->scope_count == MAX_SCOPES)
        return scope ?: parent;
    struct stacks *stacks = &names->trace->stacks;
    uint32_t location = stacks_add_location(stacks, (struct location){.kind = LOCATION_RANGE, .function = name});
    names->scope_count++;
    return *idmap_slot(&names->scopes, idmap_pair(parent, name)) = stacks_add_frame(stacks, parent, location);
}

static struct nvtx_thread *find_thread(const struct nvtx *nvtx, uint32_t id) {
    uint32_t position = idmap_get(&nvtx->thread_positions, id);
    return position ? &nvtx->threads.items[position - 1] : NULL;
}

/* Threads come and go, so past a limit a new one takes the place of another. */
static struct nvtx_thread *find_or_add_thread(struct nvtx *nvtx, uint32_t id) {
    uint32_t position = idmap_get(&nvtx->thread_positions, id);
    if (position)
        return &nvtx->threads.items[position - 1];

    size_t index = nvtx->threads.count;
    if (index == MAX_THREADS) {
        /* Evicting a thread with no open range loses nothing, and there is nearly always one close by. */
        index = nvtx->next_to_evict++ % MAX_THREADS;
        for (int tries = 0; tries < 64 && nvtx->threads.items[index].open.count; tries++)
            index = nvtx->next_to_evict++ % MAX_THREADS;
        idmap_take(&nvtx->thread_positions, nvtx->threads.items[index].id);
    }
    struct nvtx_thread *thread = array_at(&nvtx->threads, index);
    thread->id = id;
    thread->open.count = 0;
    *idmap_slot(&nvtx->thread_positions, id) = (uint32_t)index + 1;
    return thread;
}

/* Each NVTX domain has its own stack, so this need not be the innermost range. Those inside it get new scopes. */
static void remove_open(struct nvtx *nvtx, struct nvtx_thread *thread, size_t index) {
    struct pushed_range *open = thread->open.items;
    for (thread->open.count--; index < thread->open.count; index++) {
        open[index] = open[index + 1];
        open[index].scope = scope_within(nvtx->names, index ? open[index - 1].scope : 0, open[index].name);
    }
}

static void push(struct nvtx *nvtx, const struct nvtx_event *event) {
    struct nvtx_thread *thread = find_or_add_thread(nvtx, event->thread);
    if (thread->open.count == MAX_DEPTH)
        remove_open(nvtx, thread, 0);
    uint32_t scope = scope_within(nvtx->names, thread->open.count ? array_last(&thread->open)->scope : 0, event->name);
    array_push(&thread->open, (struct pushed_range){event->time_ns, event->name, event->domain, scope});
}

static void pop(struct nvtx *nvtx, const struct nvtx_event *event, struct event_lists *out) {
    struct nvtx_thread *thread = find_thread(nvtx, event->thread);
    for (size_t i = thread ? thread->open.count : 0; i-- > 0;) {
        const struct pushed_range *range = &thread->open.items[i];
        if (range->domain == event->domain) {
            array_push(&out->ranges, (struct range){range->start_ns, event->time_ns, range->name, event->thread,
                                                    RANGE_ANNOTATION, range->scope});
            remove_open(nvtx, thread, i);
            return;
        }
    }
}

static void start(struct nvtx *nvtx, const struct nvtx_event *event) {
    if (idmap_get(&nvtx->started_positions, event->id))
        return;
    size_t index = nvtx->started.count;
    if (index == MAX_STARTED) {
        index = nvtx->next_to_evict++ % MAX_STARTED;
        idmap_take(&nvtx->started_positions, nvtx->started.items[index].id);
    }
    *array_at(&nvtx->started, index) = *event;
    *idmap_slot(&nvtx->started_positions, event->id) = (uint32_t)index + 1;
}

static void end(struct nvtx *nvtx, const struct nvtx_event *event, struct event_lists *out) {
    uint32_t position = idmap_take(&nvtx->started_positions, event->id);
    if (!position)
        return;
    struct nvtx_event *first = &nvtx->started.items[position - 1];
    array_push(&out->ranges,
               (struct range){first->time_ns, event->time_ns, first->name, first->thread, .kind = RANGE_ANNOTATION});

    *first = nvtx->started.items[--nvtx->started.count];
    if (position <= nvtx->started.count)
        *idmap_slot(&nvtx->started_positions, first->id) = position;
}

void nvtx_apply(struct nvtx *nvtx, const struct nvtx_event *event, struct event_lists *out) {
    switch (event->action) {
    case TRACE_RANGE_PUSH:
        push(nvtx, event);
        break;
    case TRACE_RANGE_POP:
        pop(nvtx, event, out);
        break;
    case TRACE_RANGE_START:
        start(nvtx, event);
        break;
    case TRACE_RANGE_END:
        end(nvtx, event, out);
        break;
    case TRACE_RANGE_MARK:
        array_push(&out->ranges,
                   (struct range){event->time_ns, event->time_ns, event->name, event->thread, .kind = RANGE_MARK});
        break;
    }
}

uint32_t nvtx_scope(const struct nvtx *nvtx, uint32_t thread_id) {
    const struct nvtx_thread *thread = find_thread(nvtx, thread_id);
    return thread && thread->open.count ? array_last(&thread->open)->scope : 0;
}

void nvtx_free(struct nvtx *nvtx) {
    array_free_each(thread, &nvtx->threads, array_free(&thread->open));
    array_free(&nvtx->started);
    idmap_free(&nvtx->thread_positions);
    idmap_free(&nvtx->started_positions);
}
