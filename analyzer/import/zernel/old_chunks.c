#include "import/zernel/old_chunks.h"

#include "import/zernel/decode.h"

static int by_id(const void *left, const void *right) {
    const struct memory_event *a = left, *b = right;
    return COMPARE(a->id, b->id) ?: COMPARE(a->action, b->action);
}

static int by_time(const void *left, const void *right) {
    const struct memory_event *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: by_id(a, b);
}

/* Removes allocations along with their frees. An unmatched free stays, since its allocation may be written later. */
static void cancel_pairs(memory_list *rows) {
    array_sort(rows, by_id);
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < rows->count; first = end) {
        while (end < rows->count && rows->items[end].id == rows->items[first].id)
            end++;
        if (rows->items[first].action == rows->items[end - 1].action)
            rows->items[kept++] = rows->items[first];
    }
    rows->count = kept;
    array_sort(rows, by_time);
}

static void add_old_rows(memory_list *old_memory, const memory_list *rows) {
    array_each(row, rows) {
        if (row->action == MEMORY_GAP)
            old_memory->count = 0;
        else if (row->action != MEMORY_FAIL)
            array_push(old_memory, *row);
    }
}

static bool overlaps_time_before(const struct chunk_index *index, const struct index_entry *entry, int64_t end_ns,
                                 int64_t length_ns) {
    return to_epoch_ns(index, MAX(entry->first_ns, entry->last_ns)) >= end_ns - length_ns &&
           to_epoch_ns(index, entry->first_ns) <= end_ns;
}

int drop_old_chunks(struct chunk_index *index, const struct input *input, int64_t keep_ns, memory_list *old_memory,
                    struct error *err) {
    struct decoded_chunk decoded = {0};
    size_t kept = 0, compacted = old_memory->count;
    int rc = 0;
    int64_t last_event_ns = chunk_index_extent(index).end_ns;
    int64_t last_write_ns = to_epoch_ns(index, (int64_t)index->status.time_ns);
    array_each(entry, &index->entries) {
        if (rc < 0 || overlaps_time_before(index, entry, last_event_ns, keep_ns) ||
            overlaps_time_before(index, entry, last_write_ns, keep_ns)) {
            index->entries.items[kept++] = *entry;
        } else if (entry->kind != INDEXED_EVENTS) {
            rc = decode_chunk(&decoded, index, entry, input, PART_ALL, err);
            add_old_rows(old_memory, &decoded.memory_rows);
        }
        if (old_memory->count > 2 * compacted) {
            cancel_pairs(old_memory);
            compacted = old_memory->count;
        }
    }
    index->entries.count = kept;
    if (old_memory->count != compacted)
        cancel_pairs(old_memory);
    decoded_chunk_free(&decoded);
    return rc;
}
