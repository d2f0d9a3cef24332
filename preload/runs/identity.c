#include "identity.h"

#include "../format/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

enum {
    MAX_CHUNKS_BACK = 64,          /* how far to search for a status row, which every append has */
    MAX_SEARCHED_BYTES = 64 << 20, /* how much content to search for GPU work */
    MAX_FACT_BYTES = 1024,
    WINDOW_BYTES = 8192,
};

/* clang-format off */
#define FACTS(X) \
    X(host) X(pid) X(pid_space) X(process) X(lineage) X(family) X(process_group) X(run) X(job) X(rank) X(world_size) \
    X(output) X(program) X(script) X(started_ns) X(segment)
/* clang-format on */
#define AS_ENUM(name) FACT_##name,
#define AS_TEXT(name) #name,

enum fact { FACTS(AS_ENUM) FACT_COUNT };
static const char *const FACT_KEYS[] = {FACTS(AS_TEXT)};

struct reader {
    int descriptor;
    int64_t size_bytes;
    struct trace_chunk_header header;
    uint8_t *content; /* of the chunk that has that header */
    struct chunk_table table;
    char facts[FACT_COUNT][MAX_FACT_BYTES];
};

#define EACH_ROW(reader, table_type, row_type, row)                                                                   \
    for (table_start(&(reader)->table, (reader)->content, (reader)->header.raw_bytes); table_next(&(reader)->table);) \
        if ((reader)->table.type == (table_type))                                                                     \
    table_each(row_type, row, &(reader)->table)

int64_t fact_number(const char *text, int64_t otherwise) {
    char *end;
    long long number = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && number < INT64_MAX ? number : otherwise;
}

/* FNV-1a. */
identity_key identity_key_add(identity_key key, const void *bytes, size_t size) {
    key = key ?: 0xCBF29CE484222325u;
    for (size_t i = 0; i < size; i++)
        key = (key ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3u;
    return key;
}

identity_key identity_key_of(const char *text) {
    return *text ? identity_key_add(0, text, strlen(text)) : 0;
}

static identity_key key_of(identity_key within, const char *text) {
    return *text ? identity_key_add(within, text, strlen(text)) : 0;
}

static int64_t frame_offset(const struct trace_chunk_header *header, int64_t offset) {
    return offset + (int64_t)offsetof(struct trace_chunk_header, signature) + header->frame_bytes;
}

/* Whether a whole chunk begins there. */
static bool read_header(struct reader *reader, int64_t offset) {
    struct trace_chunk_header *header = &reader->header;
    return pread(reader->descriptor, header, sizeof *header, offset) == sizeof *header &&
           header->magic == TRACE_CHUNK_MAGIC && header->signature == TRACE_CHUNK_SIGNATURE &&
           header->version <= TRACE_VERSION && header->raw_bytes <= TRACE_MAX_CHUNK_BYTES &&
           header->stored_bytes <= ZSTD_COMPRESSBOUND(TRACE_MAX_CHUNK_BYTES) &&
           frame_offset(header, offset) + header->stored_bytes <= reader->size_bytes;
}

static bool read_content(struct reader *reader, int64_t offset) {
    const struct trace_chunk_header *header = &reader->header;
    free(reader->content);
    reader->content = malloc((size_t)header->raw_bytes + header->stored_bytes + 1);
    if (!reader->content)
        return false;
    uint8_t *stored = reader->content + header->raw_bytes;
    return pread(reader->descriptor, stored, header->stored_bytes, frame_offset(header, offset)) ==
               header->stored_bytes &&
           ZSTD_decompress(reader->content, header->raw_bytes, stored, header->stored_bytes) == header->raw_bytes;
}

static bool read_state(struct reader *reader, int64_t offset) {
    return reader->header.kind == TRACE_CHUNK_STATE && read_content(reader, offset);
}

/* Reads the header of the last whole chunk that starts before an offset, and returns where it is, or -1. */
static int64_t find_chunk_before(struct reader *reader, int64_t offset) {
    const uint32_t magic = TRACE_CHUNK_MAGIC;
    uint8_t window[WINDOW_BYTES + sizeof magic];
    while (offset > 0) {
        int64_t start = MAX(offset - WINDOW_BYTES, 0);
        ssize_t size = pread(reader->descriptor, window, (size_t)(offset - start) + sizeof magic - 1, start);
        if (size < 0)
            return -1;
        for (ssize_t at = size - (ssize_t)sizeof magic; at >= 0; at--)
            if (memcmp(window + at, &magic, sizeof magic) == 0 && read_header(reader, start + at))
                return start + at;
        offset = start;
    }
    return -1;
}

/* A fact names its key and its value by id, so this finds the keys' ids, then the values' ids, and then their texts. */
static void read_facts(struct reader *reader) {
    struct {
        trace_string_id id;
        enum fact fact;
    } keys[2 * FACT_COUNT]; /* one text can have two ids */
    size_t key_count = 0;
    trace_string_id values[FACT_COUNT] = {0};
    EACH_ROW(reader, TRACE_STRINGS, struct trace_string, row) {
        const char *text = table_text(&reader->table, row->text_bytes);
        for (enum fact fact = 0; text && fact < FACT_COUNT && key_count < sizeof keys / sizeof *keys; fact++)
            if (strlen(FACT_KEYS[fact]) == row->text_bytes && memcmp(FACT_KEYS[fact], text, row->text_bytes) == 0)
                keys[key_count++] = (__typeof__(*keys)){row->id, fact};
    }
    EACH_ROW(reader, TRACE_FACTS, struct trace_fact, row) {
        for (size_t i = 0; i < key_count; i++)
            if (keys[i].id == row->key)
                values[keys[i].fact] = row->value;
    }
    EACH_ROW(reader, TRACE_STRINGS, struct trace_string, row) {
        const char *text = table_text(&reader->table, row->text_bytes);
        for (enum fact fact = 0; text && fact < FACT_COUNT; fact++)
            if (values[fact] == row->id)
                snprintf(reader->facts[fact], MAX_FACT_BYTES, "%.*s", (int)row->text_bytes, text);
    }
}

/* The fact `process` is <host>.<pid>.<ticks>.<window>. */
static int64_t start_ticks_of(const char *process, const char *host) {
    int64_t ticks = 0;
    if (strncmp(process, host, strlen(host)) == 0 && sscanf(process + strlen(host), ".%*d.%" SCNd64, &ticks) == 1)
        return ticks;
    return 0;
}

static void take_ancestry(struct identity *identity, struct reader *reader) {
    /* A pid means something only on its host, and in its namespace. */
    identity_key pid_scope = key_of(identity->pid_space, reader->facts[FACT_host]);
    identity->own_worker_pool = key_of(pid_scope, reader->facts[FACT_pid]);
    /* Release 0.1.0 recorded no ancestors, so its process group stands for the worker pool. */
    bool has_ancestry = *reader->facts[FACT_lineage];
    identity->worker_pool = has_ancestry
                                ? key_of(pid_scope, reader->facts[FACT_family])
                                : key_of(identity_key_of(reader->facts[FACT_host]), reader->facts[FACT_process_group]);
    char *rest = reader->facts[FACT_lineage];
    for (int i = 0; i < MAX_ANCESTRY && rest; i++)
        identity->ancestry[i] = key_of(pid_scope, strsep(&rest, " "));
}

static void take_facts(struct identity *identity, struct reader *reader) {
    char(*facts)[MAX_FACT_BYTES] = reader->facts;
    const char *program = basename(*facts[FACT_script] ? facts[FACT_script] : facts[FACT_program]);
    *identity = (struct identity){
        .pid = fact_number(facts[FACT_pid], 0),
        .start_ticks = start_ticks_of(facts[FACT_process], facts[FACT_host]),
        .segment = fact_number(facts[FACT_segment], 0),
        .rank = fact_number(facts[FACT_rank], -1),
        .world_size = fact_number(facts[FACT_world_size], 0),
        .started_ns = fact_number(facts[FACT_started_ns], 0),
        .is_torchrun = strcmp(program, "torchrun") == 0 || strcmp(program, "torch.distributed.run") == 0 ||
                       strcmp(program, "torch.distributed.launch") == 0,
        .output = identity_key_of(facts[FACT_output]),
        .process = identity_key_of(facts[FACT_process]),
        .pid_space = identity_key_of(facts[FACT_pid_space]),
        .job = identity_key_of(facts[FACT_job]),
        .run = identity_key_of(facts[FACT_run]),
    };
    snprintf(identity->host, sizeof identity->host, "%.*s", (int)sizeof identity->host - 1, facts[FACT_host]);
    snprintf(identity->program, sizeof identity->program, "%.*s", (int)sizeof identity->program - 1, program);
    take_ancestry(identity, reader);
}

/* Returns a zeroed row if none is found. Damage is left for the reader of the whole file to report. */
static struct trace_status read_last_status(struct reader *reader, bool *has_ended) {
    struct trace_status status = {0};
    int64_t offset = reader->size_bytes;
    for (int i = 0; i < MAX_CHUNKS_BACK && !status.realtime_ns && (offset = find_chunk_before(reader, offset)) >= 0;
         i++) {
        *has_ended |= i == 0 && reader->header.flags & TRACE_CHUNK_FINAL;
        if (!read_state(reader, offset))
            continue;
        EACH_ROW(reader, TRACE_STATUS, struct trace_status, row) {
            status = *row;
        }
    }
    return status;
}

static void take_status(struct identity *identity, const struct trace_status *status) {
    identity->last_seen_ns = MAX(identity->started_ns, (int64_t)status->realtime_ns);
    identity->communicator = status->communicator;
    identity->communicator_size = (int64_t)status->communicator_size;
    identity->last_communicator = status->last_communicator;
    identity->run_processes = (int64_t)status->run_processes;
    identity->has_opened_ipc = status->has_opened_ipc;
    if (status->gpu_work_ns)
        identity->gpu_work_ns = MAX((int64_t)(status->realtime_ns - status->time_ns + status->gpu_work_ns), 1);
}

static bool chunk_shows_work(struct reader *reader) {
    struct chunk_table *table = &reader->table;
    for (table_start(table, reader->content, reader->header.raw_bytes); table_next(table);) {
        if (table->rows && (table->type == TRACE_MEMORY || table->type == TRACE_OPS))
            return true;
        if (table->type != TRACE_CALLS && table->type != TRACE_CALL_SHAPES)
            continue;
        table_each(struct trace_call, call, table) {
            if (TRACE_CALL_IS_WORK(call->kind))
                return true;
        }
    }
    return table->fault;
}

/* A job has GPU work in its first chunks, and a process that only counts the GPUs writes little. So a file that cannot
 * be read, or is too long to search, is assumed to hold work. */
static bool may_hold_work(struct reader *reader) {
    const struct trace_chunk_header *header = &reader->header;
    int64_t offset = 0, searched_bytes = 0;
    for (; read_header(reader, offset); offset = frame_offset(header, offset) + header->stored_bytes) {
        bool has_tables = header->kind == TRACE_CHUNK_STATE || header->kind == TRACE_CHUNK_EVENTS;
        searched_bytes += (int64_t)sizeof *header + header->raw_bytes;
        if (searched_bytes > MAX_SEARCHED_BYTES ||
            (has_tables && (!read_content(reader, offset) || chunk_shows_work(reader))))
            return true;
    }
    return offset < reader->size_bytes;
}

static const char *read_identity(struct identity *identity, struct reader *reader) {
    if (!read_header(reader, 0) || !read_state(reader, 0))
        return "it is not the first chunk of a segment";
    read_facts(reader);
    take_facts(identity, reader);
    if (reader->table.fault || !identity->pid)
        return reader->table.fault ?: "it does not say which process wrote it";
    struct trace_status status = read_last_status(reader, &identity->has_ended);
    take_status(identity, &status);
    /* Release 0.1.0 recorded neither ancestors nor the time of the last launch. A later segment is assumed to have
     * work, which may be in an earlier one. */
    if (!identity->ancestry[0] && (identity->segment > 0 || may_hold_work(reader)))
        identity->gpu_work_ns = MAX(identity->last_seen_ns, 1);
    return NULL;
}

const char *identity_read(struct identity *identity, int descriptor, int64_t size_bytes) {
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return "there is no memory to read it";
    reader->descriptor = descriptor;
    reader->size_bytes = size_bytes;
    const char *fault = read_identity(identity, reader);
    free(reader->content);
    free(reader);
    return fault;
}

bool identity_from_facts(struct identity *identity, const char *(*value_of)(const char *key)) {
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return false;
    for (enum fact fact = 0; fact < FACT_COUNT; fact++)
        snprintf(reader->facts[fact], MAX_FACT_BYTES, "%s", value_of(FACT_KEYS[fact]));
    take_facts(identity, reader);
    free(reader);
    return true;
}

/* The host may have dots of its own. */
bool identity_from_name(struct identity *identity, const char *name) {
    const char *dot = name + strlen(name);
    for (int dots = 0; dot && dots < 4; dots++)
        dot = memrchr(name, '.', (size_t)(dot - name));
    int end = 0;
    *identity = (struct identity){.rank = -1};
    if (!dot || sscanf(dot, ".%" SCNd64 ".%" SCNd64 ".%" SCNd64 ".zst%n", &identity->pid, &identity->started_ns,
                       &identity->segment, &end) != 3)
        return false;
    snprintf(identity->host, sizeof identity->host, "%.*s", (int)(dot - name), name);
    return end && !dot[end] && identity->pid > 0 && identity->started_ns >= 0;
}

int identity_compare_recordings(const struct identity *a, const struct identity *b) {
    if (a->started_ns != b->started_ns)
        return a->started_ns < b->started_ns ? -1 : 1;
    return a->pid != b->pid ? (a->pid < b->pid ? -1 : 1) : strcmp(a->host, b->host);
}
