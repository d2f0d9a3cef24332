#include "import/nsys/export.h"
#include "model/bounds.h"

/* Times count from the start of recording, and what was in progress then began before it. */
static const int64_t EARLIEST_NS = -EVENT_VALUE_MAX / 8;

/* The job's console output is among the strings, so one that is too long is cut here and refused only if it is used. */
void export_read_strings(struct export *export) {
    database_each(export->database, "StringIds", row, id, value) {
        *idmap_slot(&export->string_ids, (uint64_t)row.id.number) =
            strtab_intern(&export->strings, row.value.text, strnlen(row.value.text, MAX_NAME_BYTES + 1));
    }
}

const char *export_text(const struct export *export, struct cell string_id) {
    return strtab_text(&export->strings, idmap_get(&export->string_ids, (uint64_t)string_id.number));
}

uint32_t export_intern(struct export *export, const char *text, size_t length) {
    if (length > MAX_NAME_BYTES)
        database_fail(export->database, "a name is over the limit of %d MiB", MAX_NAME_MIB);
    return strtab_intern(&export->trace->strings, text, MIN(length, MAX_NAME_BYTES));
}

uint32_t export_name(struct export *export, struct cell string_id) {
    uint32_t *name = idmap_slot(&export->names, (uint64_t)string_id.number);
    if (!*name) {
        const char *text = export_text(export, string_id);
        *name = export_intern(export, text, strlen(text));
    }
    return *name;
}

bool export_admits(struct export *export, struct cell start, struct cell end) {
    bool sound =
        start.number >= EARLIEST_NS && start.number <= end.number && end.number <= EVENT_VALUE_MAX + EARLIEST_NS;
    if (sound)
        export->earliest_ns = MIN(export->earliest_ns, start.number);
    export->recording->malformed_events += !sound;
    return sound;
}

struct call *export_call(const struct export *export, struct cell correlation) {
    uint32_t position =
        correlation.number != UNKNOWN ? idmap_get(&export->call_positions, cell_correlation(correlation)) : 0;
    return position ? &export->recording->events.calls.items[position - 1] : NULL;
}
