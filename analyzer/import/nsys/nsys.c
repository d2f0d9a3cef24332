/* Imports the SQLite export of an Nsight Systems report, from 2021 on. It holds every process that was profiled. */
#include "import/nsys/loader.h"

/* Each process costs a pass over the whole file. */
enum { MAX_PROCESSES = 256 };

static bool recognizes(const unsigned char *head, size_t size) {
    return file_head_has(head, size, 0, DATABASE_MAGIC);
}

static void add_process(struct database *database, struct contents *contents, struct cell global_id) {
    if (array_find(part, &contents->parts, part->id == global_process(global_id)))
        return;
    if (contents->parts.count == MAX_PROCESSES)
        database_fail(database, "over the limit of %d processes in one export", MAX_PROCESSES);
    array_push(&contents->parts, (struct part){.id = global_process(global_id)});
}

static int ascending(const void *left, const void *right) {
    return COMPARE(((const struct part *)left)->id, ((const struct part *)right)->id);
}

/* Lists the processes that used CUDA. If none did, it lists one anyway, so that the report can say so. */
static int list_processes(const char *path, struct contents *contents, struct error *err) {
    struct database *database = database_open(path, err);
    if (!database)
        return -1;
    if (!database_has_table(database, "StringIds"))
        database_fail(database, "this SQLite file is not an Nsight Systems export: it has no StringIds table");

    static const char *const op_tables[] = {KERNEL_TABLE, COPY_TABLE, MEMSET_TABLE, GRAPH_TABLE};
    for (size_t i = 0; i < COUNT_OF(op_tables); i++) {
        database_each(database, op_tables[i], row, globalPid) {
            add_process(database, contents, row.globalPid);
        }
    }
    static const char *const host_tables[] = {CALL_TABLE, NVTX_TABLE};
    for (size_t i = 0; i == 0 || (i < COUNT_OF(host_tables) && !contents->parts.count); i++) {
        database_each(database, host_tables[i], row, globalTid) {
            add_process(database, contents, row.globalTid);
        }
    }
    if (!contents->parts.count)
        array_push(&contents->parts, (struct part){0});
    array_sort(&contents->parts, ascending);
    return database_close(database);
}

#define DELAY_ALL(list, delay_ns)      \
    array_each(event, list) {          \
        event->start_ns += (delay_ns); \
        event->end_ns += (delay_ns);   \
    }

/* The model has no time below 0. */
static void delay_events(struct recording *recording, int64_t delay_ns) {
    DELAY_ALL(&recording->events.calls, delay_ns)
    DELAY_ALL(&recording->events.ops, delay_ns)
    DELAY_ALL(&recording->events.ranges, delay_ns)
    DELAY_ALL(&recording->spans, delay_ns)
    array_each(details, &recording->collective_details) {
        details->known.start_ns += delay_ns;
        details->known.end_ns += delay_ns;
    }
    array_each(event, &recording->events.memory) {
        event->time_ns += delay_ns;
    }
}

static void *open_reader(const struct input *input, struct trace *trace, struct error *err) {
    struct nsys_loader loader = {
        .database = database_open(input->paths[0], err), .process = input->part, .trace = trace};
    if (!loader.database)
        return NULL;
    loader.recording = recording_new(input, trace);
    nsys_read_strings(&loader);
    progress_report(input->progress, 1, 4);
    nsys_read_host(&loader);
    nsys_read_threads(&loader);
    nsys_read_collectives(&loader);
    progress_report(input->progress, 2, 4);
    nsys_read_device(&loader);
    progress_report(input->progress, 3, 4);
    nsys_read_facts(&loader);
    strtab_free(&loader.strings);
    idmap_free(&loader.string_ids);
    idmap_free(&loader.names);
    idmap_free(&loader.labels);
    idmap_free(&loader.python_names);
    idmap_free(&loader.python_domains);
    idmap_free(&loader.stack_ids);
    idmap_free(&loader.call_positions);
    if (database_close(loader.database) < 0) {
        array_free(&loader.observations);
        recording_free(loader.recording);
        return NULL;
    }
    delay_events(loader.recording, -loader.earliest_ns);
    DELAY_ALL(&loader.observations, -loader.earliest_ns)
    recording_finish(loader.recording);
    observations_combine(&loader.observations, loader.recording);
    array_free(&loader.observations);
    return loader.recording;
}

const struct importer nsys_importer = {
    .format = "nsys",
    .recognizes = recognizes,
    .list_contents = list_processes,
    .open = open_reader,
    .read = recording_read,
    .extent = recording_extent,
    .close = recording_free,
};
