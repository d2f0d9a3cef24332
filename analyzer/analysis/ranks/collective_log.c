#include "analysis/ranks/collective_log.h"

#include <assert.h>

#include "base/time_sort.h"
#include "knowledge/nccl_name.h"

enum {
    KEPT_ENTRIES = 8192, /* far more than a record holds, since graph launches can put the host many steps ahead */
    MAX_SCAN = 64,       /* how many entries are searched for the collective that follows an op */
    NOT_NCCL = 1,        /* a value of kind_of_kernel; each collective kind has a higher one */
};

static void add_to_totals(struct collective_log *log, const struct logged_collective *entry) {
    const struct arrival *arrival = &entry->arrival;
    struct size_total key = {arrival->kind, entry->size, .bucket_bytes = size_bucket(arrival->bytes)};
    if (arrival->start_ns == UNKNOWN)
        return;
    uint32_t id = log->sizes.count < RECORD_SIZES ? strtab_intern(&log->size_keys, (const char *)&key, sizeof key)
                                                  : strtab_find(&log->size_keys, (const char *)&key, sizeof key);
    if (id > log->sizes.count)
        array_push(&log->sizes, key);
    if (!id)
        return;
    struct size_total *total = &log->sizes.items[id - 1];
    total->count++;
    add_within_range(&total->bytes, MAX(arrival->bytes, 0));
    add_within_range(&total->total_ns, arrival->end_ns - arrival->start_ns);
    add_within_range(&total->exposed_ns, arrival->exposed_ns);
}

/* Returns NULL if the entry has been dropped, or is yet to come. */
static struct logged_collective *entry_numbered(const struct collective_log *log, uint32_t serial) {
    uint32_t index = serial - log->dropped;
    return index < log->list.count ? &log->list.items[index] : NULL;
}

static void drop_oldest(struct collective_log *log) {
    assert(log->list.items);
    for (uint32_t i = 0; i < KEPT_ENTRIES; i++) {
        const struct logged_collective *entry = &log->list.items[i];
        add_to_totals(log, entry);
        if (idmap_get(&log->awaiting_kernel, entry->correlation) == log->dropped + i + 1)
            idmap_take(&log->awaiting_kernel, entry->correlation);
    }
    array_drop_front(&log->list, KEPT_ENTRIES);
    log->dropped += KEPT_ENTRIES;
}

/* Gives the arrival its series and sequence. Pairs of ranks are many, so they may use only half of the series. */
static void assign_sequence(struct collective_log *log, const struct collective *collective, struct arrival *arrival) {
    bool is_pair = collective->sequence && collective_is_point_to_point(collective->kind),
         sends = collective->kind == COLLECTIVE_SEND;
    struct collective_series key = {
        .communicator = collective->communicator,
        .sender = !is_pair ? UNKNOWN
                  : sends  ? collective->rank
                           : collective->peer,
        .receiver = !is_pair ? UNKNOWN
                    : sends  ? collective->peer
                             : collective->rank,
        .size = is_pair ? 2 : collective->size,
        .device = collective->device,
        .by_order = !collective->sequence,
        .kind = collective->sequence ? 0 : collective->kind,
    };
    bool has_room = log->series_list.count < (is_pair ? RECORD_SERIES / 2 : RECORD_SERIES);
    uint32_t id = has_room ? strtab_intern(&log->series_keys, (const char *)&key, sizeof key)
                           : strtab_find(&log->series_keys, (const char *)&key, sizeof key);
    if (id > log->series_list.count)
        array_push(&log->series_list, key);
    arrival->series = (uint16_t)id;
    if (!id)
        return;
    struct collective_series *series = &log->series_list.items[id - 1];
    arrival->sequence = key.by_order ? series->issued + 1 : (int64_t)MIN(collective->sequence, EVENT_VALUE_MAX);
    series->issued = MAX(series->issued, arrival->sequence);
    log->last_called_ns[id - 1] = collective->start_ns;
}

static void add_prior_work(struct prior_work *into, const struct prior_work *from) {
    add_within_range(&into->busy_ns, from->busy_ns);
    add_within_range(&into->idle_ns, from->idle_ns);
    add_within_range(&into->blocks, from->blocks);
    into->done_ns = MAX(into->done_ns, from->done_ns);
    if (from->gap_ns > into->gap_ns) {
        into->gap_ns = from->gap_ns;
        into->gap_stack = from->gap_stack;
        into->gap_ends_in_upload = from->gap_ends_in_upload;
    }
}

static bool is_on(const struct logged_collective *entry, const struct device_log *device) {
    return !entry->device || entry->device == device->device + 1;
}

static struct logged_collective *add_entry(struct collective_log *log, struct analysis_context *context,
                                           const struct collective *collective) {
    if (log->list.count == 2 * (size_t)KEPT_ENTRIES)
        drop_oldest(log);
    const struct step *step = steps_at(context->steps, collective->start_ns, &log->step_cursor);
    struct logged_collective entry = {
        .arrival = {.bytes = collective->bytes, .start_ns = UNKNOWN, .end_ns = UNKNOWN, .kind = collective->kind},
        .prior_work.done_ns = collective->end_ns,
        .called_ns = MAX(collective->start_ns, log->list.count ? array_last(&log->list)->called_ns : 0),
        .size = collective->size,
        .correlation = collective->correlation,
        .kernel_index = collective->kernel_index,
        .stack = site_stack(collective->origin),
        .device = collective->device,
        .awaits_kernel = collective->correlation,
    };
    entry.arrival.step = step ? step->index + 1 : 0;
    entry.arrival.flags = step && step->warm_up ? ARRIVAL_WARM_UP : 0;
    if (collective->flags & COLLECTIVE_GROUPED && !collective->correlation)
        entry.arrival.flags |= ARRIVAL_APART_FROM_GROUP;
    assign_sequence(log, collective, &entry.arrival);
    array_each(device, &log->devices) {
        if (entry.awaits_kernel && is_on(&entry, device)) {
            add_prior_work(&entry.prior_work, &device->prior_work);
            device->prior_work = (struct prior_work){0};
        }
    }
    if (entry.awaits_kernel && !idmap_get(&log->awaiting_kernel, entry.correlation))
        *idmap_slot(&log->awaiting_kernel, entry.correlation) = log->dropped + (uint32_t)log->list.count + 1;
    return array_push(&log->list, entry);
}

/* An NCCL group is identified by its first collective. Sends and receives come in a different order on every rank, so a
 * group of those is identified only by its position among the communicator's such groups. */
static void join_group(struct collective_log *log, struct arrival *group, const struct collective *collective) {
    assign_sequence(log, collective, &(struct arrival){0});
    if (collective_is_point_to_point(group->kind) && group->kind != COLLECTIVE_SEND_RECEIVE) {
        struct collective exchange = *collective;
        exchange.sequence = 0;
        exchange.kind = COLLECTIVE_SEND_RECEIVE;
        assign_sequence(log, &exchange, group);
        group->bytes = group->kind == COLLECTIVE_RECEIVE ? 0 : group->bytes;
        group->kind = COLLECTIVE_SEND_RECEIVE;
    }
    if (collective->bytes == UNKNOWN)
        group->bytes = UNKNOWN;
    if (group->bytes != UNKNOWN && collective->kind != COLLECTIVE_RECEIVE)
        add_within_range(&group->bytes, collective->bytes);
}

void log_collective(struct collective_log *log, struct analysis_context *context, const struct collective *collective) {
    /* A kernel that cannot be joined to its launch is entered when it runs. */
    if (collective->flags & (COLLECTIVE_CAPTURED | COLLECTIVE_FAILED) ||
        (collective->flags & COLLECTIVE_INFERRED && !collective->correlation))
        return;
    struct logged_collective *last = log->list.count ? array_last(&log->list) : NULL;
    if (last && last->awaits_kernel && last->correlation == collective->correlation &&
        last->kernel_index == collective->kernel_index)
        join_group(log, &last->arrival, collective);
    else
        add_entry(log, context, collective);
}

/* Returns the kernel's collective kind, or -1 if it is not NCCL's. */
static int kind_of_kernel(struct collective_log *log, const struct analysis_context *context, uint32_t name) {
    uint8_t *known = array_at(&log->kind_of_kernel, name);
    if (!*known) {
        const char *text = trace_text(context->trace, name);
        *known = collective_is_kernel(text) ? NOT_NCCL + 1 + collective_kind_of(text) : NOT_NCCL;
    }
    return *known - NOT_NCCL - 1;
}

static struct device_log *device_of(struct collective_log *log, const struct op *op) {
    return array_find(device, &log->devices, device->device == op->device)
               ?: array_push(&log->devices, (struct device_log){.device = op->device, .end_ns = op->start_ns});
}

/* Returns the index of the first entry called at or after this time, which must exist. Most ops in a row get the same.
 */
static size_t first_called_from(struct collective_log *log, int64_t time_ns) {
    const struct logged_collective *list = log->list.items;
    size_t last = log->last_found;
    if (last >= log->list.count || list[last].called_ns < time_ns || (last && list[last - 1].called_ns >= time_ns))
        log->last_found = array_count_until(&log->list, called_ns, time_ns - 1);
    return log->last_found;
}

/* An op is prior work for the first collective that is called after the op's submission and has not started. */
static struct prior_work *prior_work_of(struct collective_log *log, struct device_log *device, const struct op *op) {
    int64_t submitted_ns = op_submitted_ns(op);
    if (!log->list.count || array_last(&log->list)->called_ns < submitted_ns)
        return &device->prior_work;
    /* An op of a graph has the correlation of the graph's collectives, which were all called at once. */
    const struct logged_collective *next =
        op->call.kind == CALL_LAUNCH ? NULL
                                     : entry_numbered(log, idmap_get(&log->awaiting_kernel, op->correlation) - 1);
    size_t first = next ? (size_t)(next - log->list.items) : first_called_from(log, submitted_ns);
    for (size_t i = first; i < MIN(first + MAX_SCAN, log->list.count); i++)
        if (log->list.items[i].awaits_kernel && is_on(&log->list.items[i], device))
            return &log->list.items[i].prior_work;
    return &device->prior_work;
}

static void add_idle(struct prior_work *prior_work, const struct device_log *device, const struct op *op) {
    int64_t from_ns = MAX(device->end_ns, op->unobserved_until_ns);
    if (op->start_ns <= from_ns)
        return;
    struct prior_work gap = {.idle_ns = op->start_ns - from_ns};
    if (op->flags & OP_HAS_CALL) {
        gap.gap_ns = MIN(op->call.end_ns, op->start_ns) - from_ns;
        gap.gap_stack = site_stack(op->call.origin);
        gap.gap_ends_in_upload = op->kind == OP_COPY && op->direction == DIRECTION_HTOD;
    }
    add_prior_work(prior_work, &gap);
}

/* Returns the entry that has been waiting for this kernel, or else a new one. */
static struct logged_collective *entry_for_kernel(struct collective_log *log, struct analysis_context *context,
                                                  struct device_log *device, const struct op *op, int kind) {
    uint32_t serial = idmap_take(&log->awaiting_kernel, op->correlation) - 1;
    struct logged_collective *entry = entry_numbered(log, serial), *next = entry_numbered(log, serial + 1);
    if (entry && next && next->correlation == op->correlation)
        *idmap_slot(&log->awaiting_kernel, op->correlation) = serial + 2;
    if (!entry) {
        struct collective collective = collective_inferred(kind);
        collective.start_ns = collective.end_ns = op_submitted_ns(op);
        collective.origin = op->call.origin;
        collective.device = (uint16_t)(op->device + 1);
        entry = add_entry(log, context, &collective);
    }
    /* The collective had no call of its own, so the work before it is still counted on the device. */
    if (!entry->awaits_kernel) {
        add_prior_work(&entry->prior_work, &device->prior_work);
        device->prior_work = (struct prior_work){0};
    }
    entry->awaits_kernel = false;
    return entry;
}

static void start_collective(struct collective_log *log, struct device_log *device, struct logged_collective *entry,
                             const struct op *op) {
    struct arrival *arrival = &entry->arrival;
    add_idle(&entry->prior_work, device, op);
    arrival->start_ns = op->start_ns;
    arrival->end_ns = op->end_ns;
    arrival->exposed_ns = MAX(op->end_ns - MAX(op->start_ns, device->compute_end_ns), 0);
    device->running[device->running_count++ % RUNNING_AT_ONCE] = log->dropped + (uint32_t)(entry - log->list.items);
    device->running_until_ns = MAX(device->running_until_ns, op->end_ns);
    if (arrival->series) {
        struct collective_series *series = &log->series_list.items[arrival->series - 1];
        series->finished = MAX(series->finished, arrival->sequence);
    }
}

static void subtract_overlap(struct collective_log *log, struct device_log *device, const struct op *op) {
    int64_t from_ns = MAX(op->start_ns, device->compute_end_ns);
    for (uint32_t i = 0; from_ns < device->running_until_ns && i < MIN(device->running_count, RUNNING_AT_ONCE); i++) {
        struct logged_collective *entry = entry_numbered(log, device->running[i]);
        if (entry)
            entry->arrival.exposed_ns -= MAX(MIN(op->end_ns, entry->arrival.end_ns) - from_ns, 0);
    }
    device->compute_end_ns = MAX(device->compute_end_ns, op->end_ns);
}

static void add_work(struct collective_log *log, struct device_log *device, const struct op *op) {
    struct prior_work *prior_work = prior_work_of(log, device, op);
    add_idle(prior_work, device, op);
    add_within_range(&prior_work->busy_ns, op_extend_union(&device->work_end_ns, op));
    prior_work->done_ns = MAX(prior_work->done_ns, op->end_ns);
    if (op->kind == OP_KERNEL) {
        double blocks = (double)op->grid[0] * op->grid[1] * op->grid[2];
        add_within_range(&prior_work->blocks, (int64_t)MAX(MIN(blocks, (double)UINT32_MAX), 1));
        subtract_overlap(log, device, op);
    }
}

void log_op(struct collective_log *log, struct analysis_context *context, const struct op *op) {
    if (op->flags & OP_UNTIMED)
        return;
    struct device_log *device = device_of(log, op);
    int kind = op->kind == OP_KERNEL ? kind_of_kernel(log, context, op->name) : -1;
    if (kind >= 0)
        start_collective(log, device, entry_for_kernel(log, context, device, op, kind), op);
    else if (!op_communicates(context, op))
        add_work(log, device, op);
    device->end_ns = MAX(device->end_ns, op->end_ns);
}

void log_close(struct collective_log *log) {
    array_each(entry, &log->list) {
        add_to_totals(log, entry);
    }
}

void log_free(struct collective_log *log) {
    array_free(&log->list);
    idmap_free(&log->awaiting_kernel);
    array_free(&log->devices);
    array_free(&log->series_list);
    strtab_free(&log->series_keys);
    strtab_free(&log->size_keys);
    array_free(&log->sizes);
    array_free(&log->kind_of_kernel);
}
