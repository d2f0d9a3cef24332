/* What the fuzz targets share. Each turns libFuzzer's input into a file, and hands that to fuzz_analyze. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Runs the whole analysis and every renderer on a file with these bytes. Aborts if a device's times do not add up, if
 * the JSON is invalid, or if the report depends on where slices are cut. */
void fuzz_analyze(const void *bytes, size_t size);

/* The same for a digest, whose figures are only bounded and need not add up. */
void fuzz_merge(const void *bytes, size_t size);

/* The two targets for Zernel's own files take chunks with no compression and no checksums, which no mutation would get
 * past: this header, then the content. */
struct __attribute__((packed)) raw_header {
    uint8_t kind, flags;
    int64_t first_ns, last_ns;
    uint16_t size_bytes;
};

struct raw_chunk {
    struct raw_header header;
    const uint8_t *content;
    size_t size;
};

/* Takes a chunk off the front of the input. Returns false if there is none. */
bool raw_chunk_take(struct raw_chunk *chunk, const uint8_t **data, size_t *size);

/* Writes it as the format has it. */
void raw_chunk_frame(const struct raw_chunk *chunk, FILE *out);
