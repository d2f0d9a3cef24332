#include "chunk.h"

#include <zstd.h>

enum {
    MIN_OWN_BLOCK_BYTES = 512, /* a shorter plane does not repay its own entropy table */
    ROWS_PER_PASS = 128,       /* so that a pass over each column finds the rows in the first-level cache */
};

static struct {
    ZSTD_CCtx *compressor;
    struct buffer raw;
    struct buffer cuts; /* size_t offsets into `raw`, at which a zstd block should end */
} work;

struct column {
    struct trace_column_header header;
    uint8_t *planes;
};

/* Replaces each coded value by its cell, last row first, as a cell depends on the row before it. */
static void code_differences(uint64_t *rows, size_t count, const struct trace_schema *schema, struct column *columns) {
    size_t stride = schema->columns;
    for (uint32_t left = schema->time | schema->deltas; left; left &= left - 1) {
        unsigned c = __builtin_ctz(left);
        bool is_gap = schema->has_duration && schema->time >> c & 1;
        columns[c].header.coding = is_gap ? TRACE_CODING_GAP : TRACE_CODING_DELTA;
        columns[c].header.base = rows[c];
        for (uint64_t *value = rows + (count - 1) * stride + c; value != rows + c; value -= stride) {
            const uint64_t *previous = value - stride;
            *value = trace_zigzag(*value - previous[0] - (is_gap ? previous[1] : 0));
        }
        rows[c] = 0;
    }
}

static void choose_widths(const uint64_t *rows, size_t count, size_t stride, struct column *columns) {
    uint64_t least[TABLE_MAX_COLUMNS], most[TABLE_MAX_COLUMNS] = {0};
    memset(least, 0xFF, sizeof least);
    for (const uint64_t *row = rows; row < rows + count * stride; row += stride) {
        for (size_t c = 0; c < stride; c++) {
            least[c] = row[c] < least[c] ? row[c] : least[c];
            most[c] = row[c] > most[c] ? row[c] : most[c];
        }
    }
    for (size_t c = 0; c < stride; c++) {
        if (columns[c].header.coding == TRACE_CODING_PLAIN)
            columns[c].header.base = least[c];
        uint64_t range = most[c] - least[c];
        columns[c].header.width = range ? (71 - __builtin_clzll(range)) / 8 : 0;
    }
}

static void fill_planes(const uint64_t *rows, size_t count, size_t stride, const struct column *columns) {
    for (size_t from = 0; from < count; from += ROWS_PER_PASS) {
        size_t to = from + ROWS_PER_PASS < count ? from + ROWS_PER_PASS : count;
        for (size_t c = 0; c < stride; c++) {
            uint64_t base = columns[c].header.coding == TRACE_CODING_PLAIN ? columns[c].header.base : 0;
            for (unsigned byte = 0; byte < columns[c].header.width; byte++) {
                uint8_t *plane = columns[c].planes + byte * count;
                for (size_t r = from; r < to; r++)
                    plane[r] = (rows[r * stride + c] - base) >> (8 * byte);
            }
        }
    }
}

/* A zstd block has one entropy table, and byte planes differ widely, so each plane gets its own block. */
static bool cut_here(size_t plane_bytes) {
    return plane_bytes < MIN_OWN_BLOCK_BYTES || buffer_append(&work.cuts, &work.raw.size, sizeof work.raw.size);
}

static bool encode_rows(enum trace_table type, uint64_t *rows, size_t count, const char *text, size_t text_bytes) {
    const struct trace_schema *schema = &trace_schemas[type];
    struct column columns[TABLE_MAX_COLUMNS] = {0};
    code_differences(rows, count, schema, columns);
    choose_widths(rows, count, schema->columns, columns);

    struct trace_table_header header = {type, schema->columns, count, sizeof header + text_bytes};
    for (unsigned c = 0; c < schema->columns; c++)
        header.size_bytes += sizeof columns[c].header + columns[c].header.width * count;
    /* With the room reserved, the planes stay where they are. */
    bool ok = buffer_reserve(&work.raw, header.size_bytes) && buffer_append(&work.raw, &header, sizeof header);
    for (unsigned c = 0; ok && c < schema->columns; c++) {
        ok = buffer_append(&work.raw, &columns[c].header, sizeof columns[c].header);
        columns[c].planes = (uint8_t *)work.raw.bytes + work.raw.size;
        for (unsigned byte = 0; ok && byte < columns[c].header.width; byte++) {
            work.raw.size += count;
            ok = cut_here(count);
        }
    }
    if (ok)
        fill_planes(rows, count, schema->columns, columns);
    return ok && (!text_bytes || buffer_append(&work.raw, text, text_bytes));
}

static bool encode_table(enum trace_table type, struct table *table) {
    const struct trace_schema *schema = &trace_schemas[type];
    size_t total = table->rows.size / sizeof(uint64_t) / schema->columns;
    const char *text = table->text.bytes;
    table->rows.size = table->text.size = 0;
    for (size_t done = 0, count; done < total; done += count) {
        uint64_t *rows = (uint64_t *)table->rows.bytes + done * schema->columns;
        count = total - done < TRACE_MAX_TABLE_ROWS ? total - done : TRACE_MAX_TABLE_ROWS;
        size_t text_bytes = 0;
        for (size_t r = 0; schema->has_text && r < count; r++)
            text_bytes += rows[r * schema->columns];
        if (!encode_rows(type, rows, count, text, text_bytes))
            return false;
        if (text_bytes)
            text += text_bytes;
    }
    return true;
}

static bool compress_to(struct buffer *out, ZSTD_inBuffer *in, size_t end, ZSTD_EndDirective how) {
    in->size = end;
    for (size_t left = 1; left;) {
        if (!buffer_reserve(out, ZSTD_CStreamOutSize()))
            return false;
        ZSTD_outBuffer room = {out->bytes, out->capacity, out->size};
        left = ZSTD_compressStream2(work.compressor, &room, in, how);
        if (ZSTD_isError(left))
            return false;
        out->size = room.pos;
    }
    return true;
}

/* The data is mostly timing noise, so a higher level gains only 4%. A small chunk comes from a slow job, which leaves
 * the writer time for that level. */
static int compression_level(void) {
    return work.raw.size <= 128 << 10 ? 7 : 1;
}

static bool compress(struct buffer *out) {
    if (!work.compressor && !(work.compressor = ZSTD_createCCtx()))
        return false;
    ZSTD_CCtx_setParameter(work.compressor, ZSTD_c_compressionLevel, compression_level());
    ZSTD_CCtx_setParameter(work.compressor, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setPledgedSrcSize(work.compressor, work.raw.size);
    ZSTD_inBuffer in = {.src = work.raw.bytes};
    const size_t *cuts = (const size_t *)work.cuts.bytes;
    for (size_t i = 0; i < work.cuts.size / sizeof *cuts; i++)
        if (!compress_to(out, &in, cuts[i], ZSTD_e_flush))
            return false;
    return compress_to(out, &in, work.raw.size, ZSTD_e_end);
}

bool chunk_encode(struct buffer *out, struct trace_chunk_header header, struct table *tables) {
    work.raw.size = work.cuts.size = 0;
    for (enum trace_table type = TRACE_STRINGS; type < TRACE_TABLE_END; type++)
        if (TRACE_IS_EVENTS(type) == (header.kind == TRACE_CHUNK_EVENTS) && !encode_table(type, &tables[type]))
            return false;
    size_t header_at = out->size;
    if (!buffer_append(out, &header, sizeof header) || !compress(out))
        return false;
    header.magic = TRACE_CHUNK_MAGIC;
    header.frame_bytes = sizeof header - offsetof(struct trace_chunk_header, signature);
    header.signature = TRACE_CHUNK_SIGNATURE;
    header.version = TRACE_VERSION;
    header.stored_bytes = out->size - header_at - sizeof header;
    header.raw_bytes = work.raw.size;
    header.checksum = trace_chunk_checksum(&header, sizeof header);
    memcpy(out->bytes + header_at, &header, sizeof header);
    return true;
}

void chunk_reset(void) {
    memset(&work, 0, sizeof work);
}
