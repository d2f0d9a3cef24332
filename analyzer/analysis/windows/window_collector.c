#include "analysis/windows/window_collector.h"

#include "analysis/sites/site.h"
#include "base/symbol_name.h"
#include "base/alloc.h"

static void add_calls(struct catch *catch, const struct slice *slice) {
    array_each(call, &slice->calls) {
        bool is_quick_query = call->kind == CALL_QUERY && !call_is_slow(call);
        if (!interval_holds(catch->host, call->start_ns) || call->flags & CALL_NESTED || is_quick_query)
            continue;
        if (catch->calls.count < catch->limit)
            array_push(&catch->calls, *call);
        else
            catch->full_ns = MIN(catch->full_ns, call->start_ns);
    }
}

static void add_ops(struct catch *catch, const struct slice *slice) {
    array_each(op, &slice->ops) {
        int64_t last_ns = catch->late ? op->start_ns : op->end_ns;
        if (op_submitted_ns(op) >= catch->host.end_ns || last_ns < catch->host.start_ns || op->flags & OP_UNTIMED)
            continue;
        if (catch->ops.count < catch->limit)
            array_push(&catch->ops, *op);
        else
            catch->full_ns = MIN(catch->full_ns, op_submitted_ns(op));
    }
}

struct interval ops_extent(const struct slice *slice) {
    struct interval extent = {INT64_MAX, 0};
    array_each(op, &slice->ops) {
        extent.start_ns = MIN(extent.start_ns, op_submitted_ns(op));
        extent.end_ns = MAX(extent.end_ns, op->end_ns);
    }
    return extent;
}

void catch_add(struct catch *catch, const struct slice *slice, struct interval ops) {
    if (!catch->limit)
        return;
    if (slice->calls.count && slice->calls.items->start_ns < MIN(catch->host.end_ns, catch->full_ns) &&
        array_last(&slice->calls)->start_ns >= catch->host.start_ns)
        add_calls(catch, slice);
    if (ops.start_ns < catch->host.end_ns && ops.end_ns >= catch->host.start_ns &&
        (catch->ops.count < catch->limit || ops.start_ns < catch->full_ns))
        add_ops(catch, slice);
    array_each(event, &slice->memory) {
        if (interval_holds(catch->host, event->time_ns) && catch->memory.count < catch->limit)
            array_push(&catch->memory, *event);
    }
    array_each(range, &slice->ranges) {
        if (range->start_ns < catch->host.end_ns && range->end_ns >= catch->host.start_ns &&
            catch->ranges.count < catch->limit)
            array_push(&catch->ranges, *range);
    }
}

static int64_t first_sign_ns(const struct idle_stretch *stretch) {
    return MIN(stretch->time.start_ns, stretch->submitted_ns);
}

void catch_add_idle(struct catch *catch, const idle_log *idle) {
    array_each(stretch, idle) {
        if (stretch->time.end_ns > catch->host.start_ns && first_sign_ns(stretch) < catch->host.end_ns &&
            catch->idle.count < 2 * catch->limit) /* most gaps have two causes */
            array_push(&catch->idle, *stretch);
    }
}

#define KEEP_IF(array, item, condition)           \
    do {                                          \
        size_t kept = 0;                          \
        array_each(item, array) {                 \
            if (condition)                        \
                (array)->items[kept++] = *(item); \
        }                                         \
        (array)->count = kept;                    \
    } while (0)

static void cut_at(struct catch *catch, int64_t end_ns) {
    KEEP_IF(&catch->calls, call, call->start_ns < end_ns);
    KEEP_IF(&catch->ops, op, op_submitted_ns(op) < end_ns);
    KEEP_IF(&catch->memory, event, event->time_ns < end_ns);
    KEEP_IF(&catch->ranges, range, range->start_ns < end_ns);
    KEEP_IF(&catch->idle, stretch, first_sign_ns(stretch) < end_ns);
}

/* Copies names and stacks from the process's trace to the excerpt's. */
struct copier {
    struct subject *subject;
    struct trace *to;
    ARRAY(uint32_t) texts, frames, pending; /* the first two by the old id */
};

static uint32_t copy_text(struct copier *copier, uint32_t id) {
    uint32_t *copy = array_at(&copier->texts, id);
    if (id && !*copy)
        *copy = strtab_id(&copier->to->strings, trace_text(copier->subject->trace, id));
    return *copy;
}

static uint32_t copy_stack(struct copier *copier, uint32_t stack) {
    const struct stacks *from = &copier->subject->trace->stacks;
    struct stacks *to = &copier->to->stacks;
    uint32_t *copies = array_at(&copier->frames, stack) - stack;
    for (uint32_t frame = stack; frame && !copies[frame]; frame = stacks_parent(from, frame))
        array_push(&copier->pending, frame);
    while (copier->pending.count) {
        uint32_t frame = copier->pending.items[--copier->pending.count];
        struct location location = *stacks_location(from, frame);
        location.function = copy_text(copier, location.function);
        location.file = copy_text(copier, location.file);
        location.module = copy_text(copier, location.module);
        location.build_id = copy_text(copier, location.build_id);
        copies[frame] = stacks_add_frame(to, copies[stacks_parent(from, frame)], stacks_add_location(to, location));
    }
    return copies[stack];
}

static void copy_origin(struct copier *copier, struct origin *origin) {
    origin->python = copy_stack(copier, origin->python);
    origin->native = copy_stack(copier, origin->native);
    origin->scope = copy_stack(copier, origin->scope);
}

static void copy_names(struct copier *copier, struct catch *catch, struct window *window) {
    struct subject *subject = copier->subject;
    array_each(call, &catch->calls) {
        struct call_facts *facts = &window->calls[call - catch->calls.items];
        facts->site = site_of(subject, site_stack(call->origin));
        facts->roles = roles_of_call(&subject->roles, subject->trace, call);
        call->name = copy_text(copier, call->name);
        call->kernel = copy_text(copier, call->kernel);
        copy_origin(copier, &call->origin);
    }
    array_each(op, &catch->ops) {
        struct op_facts *facts = &window->ops[op - catch->ops.items];
        facts->site = site_of(subject, site_stack(op->call.origin));
        facts->roles = roles_of_op(&subject->roles, subject->trace, op);
        facts->kernel = op->kind == OP_KERNEL ? subject_kernel(subject, op->name) : NULL;
        op->name = copy_text(copier, op->name);
        op->call.name = copy_text(copier, op->call.name);
        copy_origin(copier, &op->call.origin);
        window->has_holes |= op != catch->ops.items && op->resumes_ns > catch->ops.items->end_ns;
    }
    array_each(event, &catch->memory) {
        copy_origin(copier, &event->origin);
    }
    array_each(range, &catch->ranges) {
        range->name = copy_text(copier, range->name);
        range->scope = copy_stack(copier, range->scope);
    }
    array_each(stretch, &catch->idle) {
        stretch->site = site_of(subject, stretch->stack);
    }
    array_each(device, &subject->trace->devices) {
        struct device *copy = trace_device(copier->to, device->id);
        *copy = *device;
        copy->name = copy_text(copier, device->name);
        copy->uuid = copy_text(copier, device->uuid);
    }
}

void catch_land(struct catch *catch, struct subject *subject, struct excerpt *excerpt, struct window *window) {
    cut_at(catch, window->host.end_ns);
    window->trace = &excerpt->trace;
    window->calls = xcalloc(catch->calls.count + 1, sizeof *window->calls);
    window->ops = xcalloc(catch->ops.count + 1, sizeof *window->ops);
    window->has_holes = trace_lost_between(subject->trace, window->host.start_ns, window->host.end_ns);

    struct copier copier = {.subject = subject, .to = &excerpt->trace};
    copy_names(&copier, catch, window);
    array_free(&copier.texts);
    array_free(&copier.frames);
    array_free(&copier.pending);

    window->events = (struct slice){
        .calls = {catch->calls.items, catch->calls.count},
        .ops = {catch->ops.items, catch->ops.count},
        .memory = {catch->memory.items, catch->memory.count},
        .ranges = {catch->ranges.items, catch->ranges.count},
    };
    window->idle = catch->idle;
    *catch = (struct catch){0};
    window_link(window);
}

void catch_free(struct catch *catch) {
    array_free(&catch->calls);
    array_free(&catch->ops);
    array_free(&catch->memory);
    array_free(&catch->ranges);
    array_free(&catch->idle);
}
