/* Chooses which tables of a built report are shown, and sorts their rows. Both work on any table, by its keys. */
#pragma once

#include "base/error.h"
#include "report/report.h"

/* Closes the overview with the names of the tables that it leaves out. */
void report_name_hidden_sections(struct report *report);

/* Keeps, or else drops, just the tables whose section or key is among these words. */
void report_filter_tables(struct report *report, const char *names, bool keeps_named);

/* Keeps the sections in a comma-separated list: each a section's name, the JSON key of one table, or "all". The
 * cautions and the selection always stay. */
int report_keep_sections(struct report *report, const char *names, struct error *err);

/* Sorts every ranking that has this column: largest first, or text from A to Z. A key's unit may be left off. */
int report_sort(struct report *report, const char *key, struct error *err);
