/* The names of a process's native frames, as a pack keeps them. They are all that a pack's report uses, so it is the
 * same on any machine, unless the user gives --symbols. */
#pragma once

#include "import/importer.h"
#include "import/pack/records.h"
#include "symbols/native/symbol_files.h"

/* Names every native location of an open Zernel trace, and adds the records. Each binary that could not be used is
 * added to `lacking` too, as a sentence. */
void packed_names_write(struct trace *trace, record_list *records, struct strtab *missing_binaries);

struct frame_range {
    size_t first, count; /* in `frames` */
};

/* Zeroed but for the first two, it is empty. */
struct packed_names {
    struct trace *trace;
    const struct symbol_files *symbols;
    struct symbolizer native;
    struct strtab addresses;                /* unnamed locations, by their bytes */
    ARRAY(struct frame_range) frame_ranges; /* by the address's id */
    ARRAY(struct location) frames;
    struct idmap failures; /* by module and build id: the string that says why */
};

/* Takes a record if it is about names. */
void packed_names_add(struct packed_names *names, const struct record *record);

/* Takes the place of the trace's symbolizer. */
void packed_names_attach(struct packed_names *names);

void packed_names_free(struct packed_names *names);
