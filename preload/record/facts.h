/* Rows that stay true and that every segment restates: facts, notes, devices and modules. Thread-safe; slow. */
#ifndef ZERNEL_RECORD_FACTS_H
#define ZERNEL_RECORD_FACTS_H

#include "../format/trace_tables.h"
#include "common.h"

struct persistent_row {
    struct persistent_row *_Atomic next;
    enum trace_table table;
    uint64_t cells[];
};

void persistent_row_add(enum trace_table table, const void *row, size_t row_bytes);

/* Does nothing if the key already has this value. Returns whether it was news. */
PRINTF_LIKE(2) bool fact_set(const char *key, const char *format, ...);

/* The same for a caller that may take no lock. The writer sets the last such fact before it next appends. */
struct constant_fact {
    const char *key, *value;
};
void fact_set_later(const struct constant_fact *fact);
void facts_apply_deferred(void);

/* "" if there is none. */
const char *fact_get(const char *key);

/* Records a failure as the fact `note.<topic>`, and says it once on stderr. */
PRINTF_LIKE(2) void fact_warn(const char *topic, const char *format, ...);

/* One line on stderr, for when there is no trace to hold a note. */
PRINTF_LIKE(1) void print_warning(const char *format, ...);

/* The row after `row`, or the first for NULL. Takes no lock. */
const struct persistent_row *persistent_row_next(const struct persistent_row *row);

void facts_reset(void);

#endif
