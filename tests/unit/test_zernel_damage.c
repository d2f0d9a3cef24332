/* A real recording, cut off and corrupted at every byte. The sanitizers watch while each one is read and reported. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "fake_trace.h"
#include "import/zernel/segment.h"
#include "import/zernel/zernel.h"
#include "run/run.h"
#include "unit.h"

static const char FIXTURE[] = "tests/fixtures/format-1.zst";

enum { MAX_BYTES = 1 << 16, MAX_CHUNKS = 64, MUTANTS = 3000 };

static struct {
    uint8_t bytes[MAX_BYTES];
    size_t size;
    struct chunk chunks[MAX_CHUNKS];
    size_t chunk_count;
} original;

/* A file in memory, with no trace.d/ beside it. */
static struct {
    int fd;
    char path[32];
} scratch;

struct outcome {
    bool read, complete;
    int64_t calls;
};

static struct outcome analyze(const uint8_t *bytes, size_t size) {
    assert_int_equal(ftruncate(scratch.fd, 0), 0);
    assert_int_equal(pwrite(scratch.fd, bytes, size, 0), size);
    struct run_result run = {0};
    struct error err;
    struct outcome outcome = {0};
    outcome.read = run_analyze((const char *[]){scratch.path}, 1, &(struct run_options){0}, &run, &err) == 0;
    if (outcome.read) {
        char *json = json_of(&run);
        outcome.complete = strstr(json, "\"complete\": true") != NULL;
        outcome.calls = run.summary.processes.items[0]->calls;
        free(json);
    } else {
        assert_memory_equal(err.message, scratch.path, strlen(scratch.path));
    }
    run_result_free(&run);
    return outcome;
}

TEST(a_trace_cut_anywhere_keeps_its_whole_chunks_and_says_so) {
    struct outcome whole_chunks = {0};
    const struct chunk *next = original.chunks;
    for (size_t size = 0; size <= original.size; size++) {
        struct outcome outcome = analyze(original.bytes, size);
        bool at_boundary = (int64_t)size == next->end_offset;
        assert_int_equal(outcome.complete, at_boundary && next->header.flags & TRACE_CHUNK_FINAL);
        if (at_boundary) {
            assert_true(outcome.read && outcome.calls >= whole_chunks.calls);
            whole_chunks = outcome;
            next++;
        }
        assert_int_equal(outcome.read, whole_chunks.read);
        assert_int_equal(outcome.calls, whole_chunks.calls);
    }
    assert_true(whole_chunks.calls > 0);
}

/* zstd has a few bits that change nothing, and then neither may the figures. */
TEST(a_flipped_bit_is_refused_or_harmless) {
    const struct outcome sound = analyze(original.bytes, original.size);
    uint64_t seed = 1;
    size_t refused = 0;
    for (size_t at = 0; at < original.size; at++) {
        uint8_t bit = 1 << random_below(&seed, 8);
        original.bytes[at] ^= bit;
        struct outcome outcome = analyze(original.bytes, original.size);
        original.bytes[at] ^= bit;
        refused += !outcome.read;
        assert_true(!outcome.read || (outcome.complete && outcome.calls == sound.calls));
    }
    assert_true(refused > original.size * 98 / 100);
}

static void mutate(uint8_t *bytes, size_t size, uint64_t *seed) {
    static const uint8_t telling[] = {0, 1, 2, 8, 9, 0x3f, 0x40, 0x7f, 0x80, 0xff};
    for (int64_t left = 1 + random_below(seed, 3); left > 0; left--) {
        size_t at = (size_t)random_below(seed, (int64_t)size), run = random_below(seed, 8) ? 1 : 8;
        int value = random_below(seed, 2) ? telling[random_below(seed, sizeof telling)] : (int)random_below(seed, 256);
        memset(bytes + at, value, MIN(run, size - at));
    }
}

/* Writes the trace with one chunk changed, and its sizes and checksums made right again. */
static size_t make_mutant(uint8_t *mutant, uint64_t *seed) {
    static uint8_t content[MAX_BYTES];
    const struct chunk *chunk = &original.chunks[random_below(seed, (int64_t)original.chunk_count)];
    struct trace_chunk_header header = chunk->header;
    size_t body = (size_t)chunk->offset + sizeof header, rest = original.size - (size_t)chunk->end_offset;
    assert_int_equal(ZSTD_decompress(content, sizeof content, original.bytes + body, header.stored_bytes),
                     header.raw_bytes);
    if (random_below(seed, 10))
        mutate(content, header.raw_bytes, seed);
    else
        mutate((uint8_t *)&header.first_ns, sizeof header.first_ns, seed);

    header.stored_bytes = ZSTD_compress(mutant + body, MAX_BYTES, content, header.raw_bytes, 1);
    header.checksum = trace_chunk_checksum(&header, sizeof header);
    memcpy(mutant, original.bytes, (size_t)chunk->offset);
    memcpy(mutant + chunk->offset, &header, sizeof header);
    memcpy(mutant + body + header.stored_bytes, original.bytes + chunk->end_offset, rest);
    return body + header.stored_bytes + rest;
}

TEST(corruption_behind_good_checksums_is_read_or_refused) {
    static uint8_t mutant[2 * MAX_BYTES];
    uint64_t seed = 2;
    int read = 0;
    for (int i = 0; i < MUTANTS; i++)
        read += analyze(mutant, make_mutant(mutant, &seed)).read;
    assert_in_range(read, MUTANTS / 10, MUTANTS * 9 / 10);
}

static void digest_slice(void *user_data, const struct slice *slice) {
    uint64_t *digests = user_data;
    array_each(call, &slice->calls) {
        assert_true(call->start_ns > INT64_C(1600000000) * 1000000000); /* on the epoch clock */
        digests[0] = digests[0] * 31 + (uint64_t)call->start_ns + call->origin.scope;
    }
    array_each(op, &slice->ops) {
        digests[1] = digests[1] * 31 + (uint64_t)op->start_ns + (uint64_t)op->call.start_ns;
    }
    array_each(event, &slice->memory) {
        digests[2] = digests[2] * 31 + (uint64_t)event->time_ns + event->id;
    }
    array_each(range, &slice->ranges) {
        digests[3] = digests[3] * 31 + (uint64_t)range->start_ns + range->name;
    }
}

TEST(a_second_pass_in_other_slices_gives_the_same_events_though_the_file_has_grown) {
    analyze(original.bytes, original.size);
    struct input input = {(const char *[]){scratch.path}, 1, .slice_events = 4096};
    struct trace trace;
    struct error err;
    uint64_t first[4] = {0}, second[4] = {0};
    trace_init(&trace);
    void *reader = zernel_importer.open(&input, &trace, &err);
    assert_int_equal(zernel_importer.read(reader, &(struct slice_sink){digest_slice, .user_data = first}, &err), 0);

    assert_int_equal(pwrite(scratch.fd, original.bytes, original.size, (off_t)original.size), original.size);
    input.slice_events = 1;
    assert_int_equal(zernel_importer.read(reader, &(struct slice_sink){digest_slice, .user_data = second}, &err), 0);
    assert_true(first[0] && first[1] && first[2] && first[3]);
    assert_memory_equal(first, second, sizeof first);
    zernel_importer.close(reader);
    trace_free(&trace);
}

static int load_fixture(void **state __attribute__((unused))) {
    struct segment file = {0};
    struct error err;
    assert_int_equal(segment_open(&file, FIXTURE, &err), 0);
    original.size = (size_t)read(file.fd, original.bytes, MAX_BYTES);
    for (int64_t offset = 0; offset < file.size_bytes; offset = original.chunks[original.chunk_count++].end_offset)
        assert_int_equal(segment_chunk_at(&file, offset, &original.chunks[original.chunk_count], &err), CHUNK_WHOLE);
    segment_close(&file);

    scratch.fd = memfd_create("trace", MFD_CLOEXEC);
    snprintf(scratch.path, sizeof scratch.path, "/proc/self/fd/%d", scratch.fd);
    return scratch.fd < 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_cut_anywhere_keeps_its_whole_chunks_and_says_so),
        cmocka_unit_test(a_flipped_bit_is_refused_or_harmless),
        cmocka_unit_test(corruption_behind_good_checksums_is_read_or_refused),
        cmocka_unit_test(a_second_pass_in_other_slices_gives_the_same_events_though_the_file_has_grown),
    };
    return cmocka_run_group_tests(tests, load_fixture, NULL);
}
