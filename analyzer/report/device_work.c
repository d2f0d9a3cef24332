/* Reports each device's busy and idle time, and the copies. */
#include "report/sections.h"

void report_devices(struct report *report, const struct summary *summary) {
    static const struct column columns[] = {
        PROCESS_COLUMNS,
        {"device", "GPU", .type = COLUMN_ID},
        {"span_ns", "Span", .type = COLUMN_DURATION},
        {"idle_ns", "Idle", .type = COLUMN_DURATION},
        {"busy_ns", "Busy", .type = COLUMN_DURATION},
        {"busy_share", "Of span", .type = COLUMN_SHARE},
        {NULL, "", .type = COLUMN_BAR, .expendable = 4, .sparse = true},
        {"compute_ns", "Compute", .type = COLUMN_DURATION, .expendable = 3, .sparse = true},
        {"comm_ns", NULL, .type = COLUMN_DURATION},
        {"comm_exposed_ns", "Comm", .type = COLUMN_DURATION, .expendable = 1, .sparse = true},
        {"copy_exposed_ns", "Copies", .type = COLUMN_DURATION, .expendable = 2, .sparse = true},
        {"name", "Name", .type = COLUMN_TEXT, .sparse = true},
        {"uuid", NULL, .type = COLUMN_TEXT},
        {"compute_capability", NULL, .type = COLUMN_TEXT},
        {"sm_count", NULL, .type = COLUMN_COUNT},
        {"memory_bytes", NULL, .type = COLUMN_BYTES},
    };
    struct table *table =
        report_add_table(report, columns, .key = "devices", .title = "Devices", .overview_rows = PER_GPU_ROWS);
    array_each(device, &summary->devices) {
        double busy = share_of(device->busy_ns, device->span_ns);
        const char *capability =
            device->compute_major ? report_printf(report, "%d.%d", device->compute_major, device->compute_minor) : NULL;
        table_add_row(table, PROCESS_CELLS(report, summary, device->process), NUMBER(device->id),
                      NUMBER(device->span_ns), NUMBER(device->idle_ns), NUMBER(device->busy_ns), REAL(busy), REAL(busy),
                      NUMBER(device->compute_ns), NUMBER(device->comm_ns), NUMBER(device->comm_exposed_ns),
                      NUMBER(device->copy_exposed_ns), TEXT(device->name), TEXT(device->uuid), TEXT(capability),
                      NUMBER(device->sm_count), NUMBER(device->memory_bytes));
        if (device->comm_ns > 0)
            table->footnote = "Comm is the communication that no compute ran beside.";
    }
}

static int64_t transfer_time(const struct transfer_summary *transfer) {
    return transfer->timed_count || !transfer->count ? transfer->total_ns : UNKNOWN;
}

/* Where only calls were recorded, not every format gives their sizes. */
static int64_t transfer_bytes(const struct transfer_summary *transfer) {
    return transfer->bytes || transfer->timed_count == transfer->count ? transfer->bytes : UNKNOWN;
}

static void report_memsets(struct report *report, const struct transfer_summary *memsets) {
    static const struct column columns[] = {
        {"count", NULL, .type = COLUMN_COUNT},
        {"bytes", NULL, .type = COLUMN_BYTES},
        {"total_ns", NULL, .type = COLUMN_DURATION},
    };
    struct table *table = report_add_table(report, columns, .key = "memsets", .shape = TABLE_RECORD);
    table_add_row(table, NUMBER(memsets->count), NUMBER(transfer_bytes(memsets)), NUMBER(transfer_time(memsets)));
}

void report_transfers(struct report *report, const struct summary *summary) {
    static const char *const host_memories[HOST_MEMORY_COUNT] = {
        [HOST_MEMORY_PAGEABLE] = "pageable",
        [HOST_MEMORY_PINNED] = "pinned",
    };
    static const struct column columns[] = {
        {"total_ns", "Total", .type = COLUMN_DURATION},
        {"count", "Count", .type = COLUMN_COUNT, .expendable = 1},
        {"bytes", "Size", .type = COLUMN_BYTES},
        {"bytes_per_second", "Bandwidth", .type = COLUMN_RATE, .sparse = true},
        {"direction", "Direction", .type = COLUMN_TEXT},
        {"host_memory", "Host memory", .type = COLUMN_TEXT, .sparse = true},
    };
    struct table *table = report_add_table(report, columns, .key = "transfers", .title = "Transfers");
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        for (int memory = 0; memory < HOST_MEMORY_COUNT; memory++) {
            const struct transfer_summary *copies = &summary->transfers[direction][memory];
            if (copies->count)
                table_add_row(table, NUMBER(transfer_time(copies)), NUMBER(copies->count),
                              NUMBER(transfer_bytes(copies)),
                              REAL(share_of(copies->timed_bytes, copies->total_ns) * 1e9),
                              TEXT(direction_name(direction)), TEXT(host_memories[memory]));
        }
    }
    report_memsets(report, &summary->memsets);
}
