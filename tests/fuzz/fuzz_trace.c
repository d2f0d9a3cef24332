/* One segment of a Zernel trace, as raw chunks. */
#include <stdlib.h>

#include "base/alloc.h"
#include "harness.h"
#include "mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *file;
    size_t file_size;
    FILE *out = must_have(open_memstream(&file, &file_size));
    for (struct raw_chunk chunk; raw_chunk_take(&chunk, &data, &size);)
        raw_chunk_frame(&chunk, out);
    fwrite(data, size, 1, out); /* too little for a chunk, so it stands for a damaged end */
    fclose(out);
    fuzz_analyze(file, file_size);
    free(file);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return mutate_in_place(data, size, max_size, seed);
}
