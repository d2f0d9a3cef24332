/* Calls use CUDA's device ordinals, but ops use CUPTI's device ids. The model uses ordinals throughout, and this map
 * matches the two by UUID. A zeroed map is empty. */
#pragma once

#include "import/zernel/names.h"
#include "model/bounds.h"

struct device_map {
    uint32_t uuids[MAX_DEVICES];   /* by CUPTI's id */
    int32_t ordinals[MAX_DEVICES]; /* by CUPTI's id, plus 1; 0 until it is first asked for */
    struct idmap stream_owners;    /* by device and stream: the first context to use that number, plus 1 */
};

/* Each takes all the rows of the current table. */
void devices_add_cuda(const struct names *names, struct chunk_table *table);
void devices_add_cupti(struct device_map *map, const struct names *names, struct chunk_table *table);

/* Where an op ran, in CUPTI's numbers. */
struct cupti_stream {
    uint32_t device, context, stream;
};

/* Replaces the device with its ordinal, and the stream with a number that is unique on that device. That is CUPTI's own
 * number, unless two contexts share it. All device tables must have been added by now. */
void devices_resolve(struct device_map *map, struct trace *trace, struct cupti_stream *stream);

static inline bool device_is_valid(struct chunk_table *table, uint64_t id) {
    if (id >= MAX_DEVICES)
        table_fault(table, "it has a device number that is out of range");
    return !table->fault;
}

void devices_free(struct device_map *map);
