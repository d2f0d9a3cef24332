#include "harness.h"

#include <locale.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/json_reader.h"
#include "digest/digest.h"
#include "format/trace_chunk.h"
#include "render/render.h"
#include "report/charts/charts.h"
#include "symbols/native/elf_file.h"

/* The paths in a made-up trace must lead to no real file, so the linker puts this in elf_file_open's place. */
__typeof__(elf_file_open) no_elf_file __asm__("__wrap_elf_file_open");
Elf *no_elf_file(const char *path __attribute__((unused)), struct stat *file __attribute__((unused))) {
    return NULL;
}

/* An input's size picks one. */
static const struct run_options variations[] = {
    {.steps.source = STEP_SOURCE_AUTO},
    {.steps.source = STEP_SOURCE_DETECT},
    {.steps = {.range = "*", .tokens_per_step = 1000}},
    {.selection.steps = "1-2"},
    {.selection.last_ns = 20000},
    {.selection = {.to = {MOMENT_AFTER_START, 20000}, .devices = "0"}},
    {.selection.range = "*e*"},
};

static void require(bool condition, const char *claim) {
    if (condition)
        return;
    fprintf(stderr, "It is not true that %s.\n", claim);
    abort();
}

/* A file in memory, with no trace.d/ beside it. */
static const char *file_with(const void *bytes, size_t size) {
    static int fd;
    static char path[32];
    if (!*path) {
        setlocale(LC_CTYPE, "C.UTF-8");
        fd = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    require(ftruncate(fd, 0) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size, "the input can be written");
    return path;
}

static char *rendered(const struct report *report, renderer *render, int width) {
    char *text;
    size_t size;
    FILE *out = must_have(open_memstream(&text, &size));
    render(report, &(struct render_options){.top = 5, .width = width}, out);
    fclose(out);
    return text;
}

static bool is_json(const char *text) {
    struct arena arena = {0};
    bool valid = json_parse(&arena, "the report", text, &(struct error){""});
    arena_free(&arena);
    return valid;
}

static void check_devices(const struct summary *summary) {
    array_each(device, &summary->devices) {
        if (device->span_ns == UNKNOWN)
            continue;
        require(device->busy_ns >= 0 && device->idle_ns >= 0 && device->busy_ns + device->idle_ns == device->span_ns,
                "busy and idle time sum to the span");
        require(device->compute_ns + device->comm_exposed_ns + device->copy_exposed_ns == device->busy_ns,
                "the classes of busy time sum to it");
    }
}

static void check_records(const struct summary *summary) {
    array_each(process, &summary->processes) {
        require(rank_record_is_valid(&(*process)->record), "a digest could hold what was found of its collectives");
    }
}

static void check_texts(const struct report *report, int width) {
    renderer *const renderers[] = {render_text, render_markdown, render_html};
    for (size_t i = 0; i < COUNT_OF(renderers); i++) {
        char *text = rendered(report, renderers[i], width);
        require(!strpbrk(text, "\033\r\b\a"), "a trace's text cannot steer a terminal");
        free(text);
    }
}

static void check_time_tree(const struct run_result *run) {
    int64_t leaves_ns = 0;
    array_each(node, &run->tree.nodes) {
        accumulate(&leaves_ns, time_node_is_leaf(&run->tree, node) ? node->ns : 0);
    }
    require(leaves_ns == run->tree.step.ns, "the time tree's leaves sum to the step");
}

/* Returns the JSON report, or NULL if the file is refused. The other formats are tried too if there is a width. */
static char *analyze(__typeof__(run_analyze) *summarize, const char *path, const struct run_options *options,
                     int width) {
    struct run_result run = {0};
    struct error err = {""};
    char *json = NULL;
    if (summarize(&path, 1, options, &run, &err) == 0) {
        if (!run.summary.from_digests)
            check_devices(&run.summary);
        check_records(&run.summary);
        check_time_tree(&run);
        struct report report = {0};
        report_build(&report, &run);
        json = rendered(&report, render_json, 0);
        if (width) {
            report_add_charts(&report, &run);
            check_texts(&report, width);
        }
        report_free(&report);
    }
    require(json || *err.message, "a refusal has a message");
    run_result_free(&run);
    return json;
}

void fuzz_analyze(const void *bytes, size_t size) {
    const char *path = file_with(bytes, size);
    struct run_options options = variations[size % COUNT_OF(variations)];
    options.wants_flame_graph = options.wants_timeline = size % 2;
    options.threads = 1;
    char *json = analyze(run_analyze, path, &options, 60 + (int)(size % 101));
    if (!json)
        return;
    require(is_json(json), "the JSON is valid");

    if (size % 3 == 0) { /* not always, as it halves the rate */
        options.slice_events = 1 + size % 2;
        char *recut = analyze(run_analyze, path, &options, 0);
        require(recut && strcmp(json, recut) == 0, "the report is the same wherever the slices are cut");
        free(recut);
    }
    free(json);
}

void fuzz_merge(const void *bytes, size_t size) {
    char *json =
        analyze(digests_merge, file_with(bytes, size), &(struct run_options){.threads = 1}, 60 + (int)(size % 101));
    require(!json || is_json(json), "the JSON is valid");
    free(json);
}

bool raw_chunk_take(struct raw_chunk *chunk, const uint8_t **data, size_t *size) {
    if (*size < sizeof chunk->header)
        return false;
    memcpy(&chunk->header, *data, sizeof chunk->header);
    chunk->content = *data + sizeof chunk->header;
    chunk->size = MIN(chunk->header.size_bytes, *size - sizeof chunk->header);
    *data = chunk->content + chunk->size;
    *size -= sizeof chunk->header + chunk->size;
    return true;
}

void raw_chunk_frame(const struct raw_chunk *chunk, FILE *out) {
    size_t capacity = ZSTD_compressBound(chunk->size);
    void *frame = xcalloc(capacity, 1);
    struct trace_chunk_header header = {
        .magic = TRACE_CHUNK_MAGIC,
        .frame_bytes = sizeof header - offsetof(struct trace_chunk_header, signature),
        .signature = TRACE_CHUNK_SIGNATURE,
        .version = TRACE_VERSION,
        .kind = chunk->header.kind,
        .flags = chunk->header.flags,
        .stored_bytes = (uint32_t)ZSTD_compress(frame, capacity, chunk->content, chunk->size, ZSTD_minCLevel()),
        .raw_bytes = (uint32_t)chunk->size,
        .first_ns = chunk->header.first_ns,
        .last_ns = chunk->header.last_ns,
    };
    header.checksum = trace_chunk_checksum(&header, sizeof header);
    fwrite(&header, sizeof header, 1, out);
    fwrite(frame, header.stored_bytes, 1, out);
    free(frame);
}
