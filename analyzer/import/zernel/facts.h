/* A fact is a key and a value, both text, that the shim wrote about its process, such as its rank. A later fact
 * replaces an earlier one with the same key, so they are gathered first and applied once. A zeroed set is empty. */
#pragma once

#include "import/zernel/names.h"

struct facts {
    property_list list;
    struct idmap positions;  /* by key: the index in the list + 1 */
    int64_t no_ops_since_ns; /* when the shim gave its reason for lacking device times, on the file's clock; or 0 */
};

/* Takes all the rows of the current table. */
void facts_add(struct facts *facts, const struct names *names, struct chunk_table *table);

/* The value as a string id, or 0. */
uint32_t facts_get(const struct facts *facts, struct trace *trace, const char *key);

/* Fills in the process's identity, versions and environment, and the shim's notes other than that on device times. */
void facts_apply(const struct facts *facts, struct trace *trace);

/* The shim's reason for lacking device times, as a string id, or 0. */
uint32_t facts_why_no_ops(const struct facts *facts, struct trace *trace);

void facts_free(struct facts *facts);
