/* A pack, as raw chunks. No mutation would keep the sizes of the segments true, so each process's chunk gets its
 * "segment" records here, beside any that it has. */
#include "base/alloc.h"
#include "harness.h"
#include "import/pack/records.h"
#include "mutate.h"

/* Frames the chunks up to the next process's, and lists the segments that they make. */
static void take_segments(const uint8_t **data, size_t *size, record_list *records, FILE *out) {
    long start = 0;
    struct raw_chunk chunk;
    while (*size && **data != PACK_CHUNK_PROCESS && raw_chunk_take(&chunk, data, size)) {
        raw_chunk_frame(&chunk, out);
        if (chunk.header.flags) {
            records_add(records, "segment", "ended", DECIMAL(ftell(out) - start));
            start = ftell(out);
        }
    }
    if (ftell(out) > start)
        records_add(records, "segment", "unended", DECIMAL(ftell(out) - start));
}

static void write_process(struct raw_chunk chunk, const uint8_t **data, size_t *size, FILE *out) {
    char *segments;
    size_t segments_size;
    record_list records = {0};
    FILE *later = must_have(open_memstream(&segments, &segments_size));
    take_segments(data, size, &records, later);
    fclose(later);

    array_reserve(&records, records.count + chunk.size + 1);
    memcpy(must_have(records.items) + records.count, chunk.content, chunk.size);
    chunk.content = (const uint8_t *)records.items;
    chunk.size += records.count;
    raw_chunk_frame(&chunk, out);
    fwrite(segments, segments_size, 1, out);
    array_free(&records);
    free(segments);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *file;
    size_t file_size;
    FILE *out = must_have(open_memstream(&file, &file_size));
    for (struct raw_chunk chunk; raw_chunk_take(&chunk, &data, &size);) {
        if (chunk.header.kind == PACK_CHUNK_PROCESS)
            write_process(chunk, &data, &size, out);
        else
            raw_chunk_frame(&chunk, out);
    }
    fclose(out);
    fuzz_analyze(file, file_size);
    free(file);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return mutate_in_place(data, size, max_size, seed);
}
