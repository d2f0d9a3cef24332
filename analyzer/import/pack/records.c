#include "import/pack/records.h"

#include <inttypes.h>
#include <zstd.h>

#include "base/alloc.h"

/* Real records compress some tens of times. A small file must not be able to expand into a lot of work. */
enum { MAX_RATIO = 1024 };

const char *decimal_text(char text[24], uint64_t number) {
    snprintf(text, 24, "%" PRIu64, number);
    return text;
}

static void add_text(record_list *list, const char *text) {
    size_t size = strlen(text) + 1;
    array_reserve(list, list->count + size);
    memcpy(list->items + list->count, text, size);
    list->count += size;
}

void records_add_texts(record_list *list, const char *const *texts, size_t count) {
    add_text(list, texts[0]);
    add_text(list, DECIMAL(count - 1));
    for (size_t i = 1; i < count; i++)
        add_text(list, texts[i]);
}

bool records_write(const record_list *list, int chunk_kind, FILE *out) {
    if (list->count > TRACE_MAX_CHUNK_BYTES)
        return false;
    size_t capacity = ZSTD_compressBound(list->count);
    void *frame = xcalloc(capacity, 1);
    ZSTD_CCtx *zstd = must_have(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(zstd, frame, capacity, list->items, list->count);
    bool fits = !ZSTD_isError(size) && list->count <= MAX_RATIO * size;
    if (fits) {
        struct trace_chunk_header header = {
            .magic = TRACE_CHUNK_MAGIC,
            .frame_bytes = sizeof header - offsetof(struct trace_chunk_header, signature),
            .signature = TRACE_CHUNK_SIGNATURE,
            .version = TRACE_VERSION,
            .kind = (uint16_t)chunk_kind,
            .stored_bytes = (uint32_t)size,
            .raw_bytes = (uint32_t)list->count,
            .last_ns = -1,
        };
        header.checksum = trace_chunk_checksum(&header, sizeof header);
        fwrite(&header, sizeof header, 1, out);
        fwrite(frame, size, 1, out);
    }
    ZSTD_freeCCtx(zstd);
    free(frame);
    return fits;
}

int pack_cut_off(const char *path, struct error *err) {
    return error_set(err, "%s: the pack is cut off; copy it again", path);
}

/* Returns NULL at the end. */
static const char *next_text(struct record *record) {
    const char *text = record->next, *nul = memchr(text, '\0', (size_t)(record->end - text));
    if (nul)
        record->next = nul + 1;
    return nul ? text : NULL;
}

bool record_next(struct record *record) {
    const char *count = (record->type = next_text(record)) ? next_text(record) : NULL;
    if (!count)
        return false;
    for (int i = 0; i < RECORD_MAX_FIELDS; i++)
        record->fields[i] = "";
    for (uint64_t i = 0, fields = strtoull(count, NULL, 10); i < fields; i++) {
        const char *field = next_text(record);
        if (!field)
            return false;
        if (i < RECORD_MAX_FIELDS)
            record->fields[i] = field;
    }
    return true;
}

static bool are_whole(struct record record) {
    while (record.next < record.end)
        if (!record_next(&record))
            return false;
    return true;
}

int records_load(struct segment *file, int64_t offset, int chunk_kind, struct chunk *chunk, struct record *record,
                 struct error *err) {
    enum chunk_status status = segment_chunk_at(file, offset, chunk, err);
    if (status != CHUNK_WHOLE)
        return status == CHUNK_BAD ? -1 : pack_cut_off(file->path, err);
    if (chunk->header.kind != chunk_kind)
        return segment_damaged(file, offset, "it is not of the kind that a pack has there", err);
    if (chunk->header.raw_bytes > (uint64_t)MAX_RATIO * chunk->header.stored_bytes)
        return segment_damaged(file, offset, "it holds far more than a pack of its size could", err);
    if (segment_load(file, chunk, err) < 0)
        return -1;
    const char *content = (const char *)file->content.items;
    *record = (struct record){.next = content, .end = content + file->content.count};
    return are_whole(*record) ? 0 : segment_damaged(file, offset, "its last record is cut short", err);
}
