/* Keeps the persistent rows, which every segment repeats: facts, notes, devices and modules. A fact is a key and a
 * value that describe the process. Thread-safe, and slow. */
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

/* Does nothing if the key already has this value. Returns whether the value changed. */
PRINTF_LIKE(2) bool fact_set(const char *key, const char *format, ...);

/* fact_set_later is for a caller that may take no lock. The writer sets the last such fact before its next append. */
struct constant_fact {
    const char *key, *value;
};
void fact_set_later(const struct constant_fact *fact);
void facts_apply_deferred(void);

/* Returns the fact's value, or "" if it has none. */
const char *fact_get(const char *key);

/* Records a failure as the fact `note.<topic>`, and prints it once on stderr. */
PRINTF_LIKE(2) void fact_warn(const char *topic, const char *format, ...);

/* Prints one line on stderr, and records nothing in the trace. */
PRINTF_LIKE(1) void print_warning(const char *format, ...);

/* The row after `row`, or the first for NULL. Takes no lock. */
const struct persistent_row *persistent_row_next(const struct persistent_row *row);

void facts_reset(void);

#endif
