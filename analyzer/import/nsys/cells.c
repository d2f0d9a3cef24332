#include "import/nsys/loader.h"
#include "model/bounds.h"

/* Times count from the start of recording, so an event that was in progress then has a negative start. */
static const int64_t EARLIEST_NS = -EVENT_VALUE_MAX / 8;

/* The job's console output is among the strings, so an overlong string is an error only if it is used as a name. */
void nsys_read_strings(struct nsys_loader *loader) {
    database_each(loader->database, "StringIds", row, id, value) {
        *idmap_slot(&loader->string_ids, (uint64_t)row.id.number) =
            strtab_intern(&loader->strings, row.value.text, strnlen(row.value.text, MAX_NAME_BYTES + 1));
    }
}

const char *nsys_text(const struct nsys_loader *loader, struct cell string_id) {
    return strtab_text(&loader->strings, idmap_get(&loader->string_ids, (uint64_t)string_id.number));
}

uint32_t nsys_intern(struct nsys_loader *loader, const char *text, size_t length) {
    if (length > MAX_NAME_BYTES)
        database_fail(loader->database, "a name is over the limit of %d MiB", MAX_NAME_MIB);
    return strtab_intern(&loader->trace->strings, text, MIN(length, MAX_NAME_BYTES));
}

uint32_t nsys_name(struct nsys_loader *loader, struct cell string_id) {
    uint32_t *name = idmap_slot(&loader->names, (uint64_t)string_id.number);
    if (!*name) {
        const char *text = nsys_text(loader, string_id);
        *name = nsys_intern(loader, text, strlen(text));
    }
    return *name;
}

uint32_t nsys_label(struct nsys_loader *loader, struct cell string_id) {
    uint32_t *label = idmap_slot(&loader->labels, (uint64_t)string_id.number);
    return *label = *label ?: label_id(&loader->trace->strings, nsys_text(loader, string_id));
}

static bool are_possible_times(struct cell start, struct cell end) {
    return start.number >= EARLIEST_NS && start.number <= end.number && end.number <= EVENT_VALUE_MAX + EARLIEST_NS;
}

struct observation *nsys_observe(struct nsys_loader *loader, enum source source, struct cell global_thread,
                                 struct cell start, struct cell end) {
    uint32_t thread = global_low_bits(global_thread.number);
    if (!thread || !are_possible_times(start, end))
        return NULL;
    return array_push(&loader->observations, (struct observation){start.number, end.number, thread, .source = source});
}

bool nsys_check_times(struct nsys_loader *loader, struct cell start, struct cell end) {
    bool is_valid = are_possible_times(start, end);
    if (is_valid)
        loader->earliest_ns = MIN(loader->earliest_ns, start.number);
    loader->recording->malformed_events += !is_valid;
    return is_valid;
}

struct call *nsys_call(const struct nsys_loader *loader, struct cell correlation) {
    uint32_t position =
        correlation.number != UNKNOWN ? idmap_get(&loader->call_positions, cell_correlation(correlation)) : 0;
    return position ? &loader->recording->events.calls.items[position - 1] : NULL;
}
