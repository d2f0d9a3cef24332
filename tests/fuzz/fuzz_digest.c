/* A digest's version as one byte, and then its content with no compression or checksum. */
#include <zstd.h>

#include "base/alloc.h"
#include "digest/digest.h"
#include "harness.h"
#include "import/importer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!size)
        return 0;
    const uint32_t version = data[0];
    size_t capacity = ZSTD_compressBound(size), header_bytes = strlen(DIGEST_SIGNATURE) + sizeof version;
    char *file = xcalloc(header_bytes + capacity, 1);
    char *frame = mempcpy(mempcpy(file, DIGEST_SIGNATURE, strlen(DIGEST_SIGNATURE)), &version, sizeof version);
    fuzz_merge(file, header_bytes + ZSTD_compress(frame, capacity, data + 1, size - 1, ZSTD_minCLevel()));
    free(file);
    return 0;
}
