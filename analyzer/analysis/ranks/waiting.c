#include "analysis/ranks/waiting.h"

static struct size_summary *size_row(struct communication_summary *out, struct strtab *keys, int64_t kind, int64_t size,
                                     int64_t bucket_bytes) {
    struct size_total key = {kind, size, .bucket_bytes = bucket_bytes};
    uint32_t id = strtab_intern(keys, (const char *)&key, sizeof key);
    if (id > out->sizes.count)
        array_push(&out->sizes, (struct size_summary){.all = key});
    return &out->sizes.items[id - 1];
}

static void add_totals(struct communication_summary *out, struct strtab *keys, const struct rank_record *record) {
    array_each(total, &record->sizes) {
        struct size_total *all = &size_row(out, keys, total->kind, total->size, total->bucket_bytes)->all;
        accumulate(&all->count, total->count);
        accumulate(&all->bytes, total->bytes);
        accumulate(&all->total_ns, total->total_ns);
        accumulate(&all->exposed_ns, total->exposed_ns);
    }
}

static void add_match(struct communication_summary *out, struct strtab *keys, const struct match *match) {
    const struct collective_series *series = match->comm_group->members.items[0].series;
    struct waiter_summary *last = NULL;
    struct size_summary *row = NULL;
    int64_t least_wait_ns = INT64_MAX; /* of all but the last */
    for (size_t i = 0; i < match_size(match); i++) {
        const struct arrival *arrival = match->arrivals[i];
        struct waiter_summary *waiter = &out->waiters.items[match_member(match, i)];
        int64_t wait_ns = arrival_ns(arrival) - match->transfer_ns, bucket_bytes = size_bucket(arrival->bytes);
        waiter->matched++;
        accumulate(&waiter->wait_ns, wait_ns);
        accumulate(&waiter->transfer_ns, match->transfer_ns);
        if (!wait_ns && !last)
            last = waiter;
        else
            least_wait_ns = MIN(least_wait_ns, wait_ns);

        if (!row || row->all.kind != arrival->kind || row->all.bucket_bytes != bucket_bytes)
            row = size_row(out, keys, arrival->kind, series->size, bucket_bytes);
        row->matched++;
        accumulate(&row->matched_bytes, MAX(arrival->bytes, 0));
        accumulate(&row->wait_ns, wait_ns);
        accumulate(&row->transfer_ns, match->transfer_ns);
    }
    if (last && least_wait_ns) {
        last->last_count++;
        accumulate(&last->late_ns, least_wait_ns);
    }
    out->matched++;
    out->matched_by_order += series->by_order != 0;
}

static int sizes_by_time(const void *left, const void *right) {
    const struct size_total *a = left, *b = right;
    return COMPARE(b->total_ns, a->total_ns)
               ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->size, b->size) ?: COMPARE(a->bucket_bytes, b->bucket_bytes);
}

static int waiters_by_lateness(const void *left, const void *right) {
    const struct waiter_summary *a = left, *b = right;
    return COMPARE(b->late_ns, a->late_ns)
               ?: COMPARE(a->wait_ns, b->wait_ns)
               ?: COMPARE(a->process->rank, b->process->rank)
               ?: COMPARE(a->process->pid, b->process->pid) ?: COMPARE(a->device, b->device);
}

void waiting_summarize(const struct matching *matching, struct summary *summary) {
    struct communication_summary *out = &summary->communication;
    struct strtab keys = {0};
    array_each(process, &summary->processes) {
        add_totals(out, &keys, &(*process)->record);
    }
    array_each(member, &matching->members) {
        array_push(&out->waiters,
                   (struct waiter_summary){member->process, .device = member->device ? member->device - 1L : UNKNOWN});
    }
    array_each(match, &matching->matches) {
        if (match->is_timed)
            add_match(out, &keys, match);
    }
    strtab_free(&keys);

    size_t kept = 0;
    array_each(waiter, &out->waiters) {
        if (waiter->matched)
            out->waiters.items[kept++] = *waiter;
    }
    out->waiters.count = kept;
    out->has_order_mismatch = matching->has_order_mismatch;
    array_sort(&out->sizes, sizes_by_time);
    array_sort(&out->waiters, waiters_by_lateness);
}
