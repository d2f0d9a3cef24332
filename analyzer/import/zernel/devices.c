#include "import/zernel/devices.h"

static int32_t small_or_unknown(uint64_t value) {
    return value <= UINT16_MAX ? (int32_t)value : 0;
}

void devices_add_cuda(const struct names *names, struct chunk_table *table) {
    table_each(struct trace_device, row, table) {
        if (!device_is_valid(table, row->ordinal))
            return;
        struct device *device = trace_device(names->trace, (int32_t)row->ordinal);
        device->name = names_string(names, table, row->name);
        device->uuid = names_string(names, table, row->uuid);
        device->compute_major = small_or_unknown(row->capability_major);
        device->compute_minor = small_or_unknown(row->capability_minor);
        device->sm_count = small_or_unknown(row->multiprocessors);
        device->clock_hz = row->clock_khz <= INT32_MAX ? (int64_t)row->clock_khz * 1000 : 0;
        /* Memory moves data on both edges of its clock. */
        int64_t transfers = row->memory_clock_khz <= INT32_MAX ? 2000 * (int64_t)row->memory_clock_khz : 0;
        device->memory_bytes_per_second = transfers * small_or_unknown(row->memory_bus_bits) / 8;
        device->numa_node = small_or_unknown(row->numa_node - 1);
        device->local_cpus = row->numa_node ? names_string(names, table, row->local_cpus) : 0;
        device->memory_bytes =
            row->memory_bytes && row->memory_bytes <= EVENT_VALUE_MAX ? (int64_t)row->memory_bytes : UNKNOWN;
    }
}

void devices_add_cupti(struct device_map *map, const struct names *names, struct chunk_table *table) {
    table_each(struct trace_cupti_device, row, table) {
        if (device_is_valid(table, row->cupti_id))
            map->uuids[row->cupti_id] = names_string(names, table, row->uuid);
    }
}

static int32_t ordinal_of(struct device_map *map, struct trace *trace, uint32_t cupti_id) {
    if (!map->ordinals[cupti_id]) {
        int32_t ordinal = (int32_t)cupti_id;
        array_each(device, &trace->devices) {
            if (device->uuid && device->uuid == map->uuids[cupti_id])
                ordinal = device->id;
        }
        map->ordinals[cupti_id] = trace_device(trace, ordinal)->id + 1;
    }
    return map->ordinals[cupti_id] - 1;
}

void devices_resolve(struct device_map *map, struct trace *trace, struct cupti_stream *stream) {
    enum { STREAM_BITS = 20 };
    stream->device = (uint32_t)ordinal_of(map, trace, stream->device);
    if (stream->stream >> STREAM_BITS)
        return;
    uint32_t context = stream->context + 1,
             *owner = idmap_slot(&map->stream_owners, idmap_pair(stream->device, stream->stream));
    *owner = *owner ?: context;
    if (*owner != context)
        stream->stream |= context << STREAM_BITS;
}

void devices_free(struct device_map *map) {
    idmap_free(&map->stream_owners);
}
