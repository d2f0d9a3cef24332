#include "sketch.h"

#include "analysis/analysis.h"
#include "base/alloc.h"
#include "knowledge/cuda_function.h"
#include "render/render.h"

int sketch_set_up(void **state) {
    struct sketch *sketch = *state = xcalloc(1, sizeof(struct sketch));
    trace_init(&sketch->trace);
    return 0;
}

int sketch_tear_down(void **state) {
    struct sketch *sketch = *state;
    run_result_free(&sketch->run);
    trace_free(&sketch->trace);
    what_ifs_free(&sketch->what_ifs);
    array_free(&sketch->calls);
    array_free(&sketch->ops);
    array_free(&sketch->memory);
    array_free(&sketch->ranges);
    free(sketch);
    return 0;
}

uint32_t sketch_text(struct sketch *sketch, const char *text) {
    return strtab_id(&sketch->trace.strings, text);
}

static uint32_t add_frame(struct sketch *sketch, uint32_t caller, struct location location) {
    return stacks_add_frame(&sketch->trace.stacks, caller, stacks_add_location(&sketch->trace.stacks, location));
}

uint32_t sketch_python(struct sketch *sketch, uint32_t caller, const char *file, uint32_t line) {
    struct location location = {LOCATION_PYTHON, sketch_text(sketch, "f"), sketch_text(sketch, file), .line = line};
    return add_frame(sketch, caller, location);
}

uint32_t sketch_native(struct sketch *sketch, uint32_t caller, const char *module, uint64_t offset) {
    struct location location = {LOCATION_NATIVE, .module = sketch_text(sketch, module), .offset = offset};
    return add_frame(sketch, caller, location);
}

struct call *sketch_call(struct sketch *sketch, const char *name, int64_t start_ns, int64_t end_ns) {
    array_push(&sketch->calls,
               (struct call){start_ns, end_ns, .name = sketch_text(sketch, name), .kind = call_kind_of(name)});
    return array_last(&sketch->calls);
}

struct op *sketch_kernel(struct sketch *sketch, const char *name, int64_t start_ns, int64_t end_ns,
                         const struct call *call) {
    struct op op = {start_ns, end_ns, .name = sketch_text(sketch, name), .kind = OP_KERNEL};
    if (call) {
        op.call = submission_of(call);
        op.flags = OP_HAS_CALL;
    }
    array_push(&sketch->ops, op);
    return array_last(&sketch->ops);
}

struct memory_event *sketch_memory(struct sketch *sketch, enum memory_action action, uint64_t id, int64_t bytes,
                                   uint32_t python) {
    int64_t time_ns = (int64_t)sketch->memory.count;
    array_push(&sketch->memory, (struct memory_event){time_ns, id, bytes, .origin.python = python, .action = action});
    return array_last(&sketch->memory);
}

static int calls_by_start(const void *a, const void *b) {
    return COMPARE(((const struct call *)a)->start_ns, ((const struct call *)b)->start_ns);
}

static int ops_by_start(const void *a, const void *b) {
    return COMPARE(((const struct op *)a)->start_ns, ((const struct op *)b)->start_ns);
}

const struct summary *sketch_analyze(struct sketch *sketch, size_t slice_events) {
    array_sort(&sketch->calls, calls_by_start);
    array_sort(&sketch->ops, ops_by_start);
    struct slice whole = {
        .calls = {sketch->calls.items, sketch->calls.count},
        .ops = {sketch->ops.items, sketch->ops.count},
        .memory = {sketch->memory.items, sketch->memory.count},
        .ranges = {sketch->ranges.items, sketch->ranges.count},
    };
    run_result_free(&sketch->run);
    sketch->run = (struct run_result){0};

    struct step_finder *finder = step_finder_begin(&sketch->trace, &sketch->step_options);
    struct slice_sink sink = step_finder_sink(finder);
    slice_feed(whole, slice_events, &sink);
    struct steps steps = step_finder_finish(finder);

    struct pass *pass = pass_begin(&sketch->trace, &steps, (struct optional_analysis){0});
    sink = pass_sink(pass);
    slice_feed(whole, slice_events, &sink);
    pass_finish(pass, &sketch->run.summary, "sketch", "sketch");
    pass_free(pass);
    steps_free(&steps);
    run_result_measure(&sketch->run);
    diagnose(&sketch->run.diagnosis, run_evidence(&sketch->run, NULL), &sketch->what_ifs);
    return &sketch->run.summary;
}

char *json_of(const struct run_result *run) {
    char *json;
    size_t size;
    FILE *out = must_have(open_memstream(&json, &size));
    struct report report = {0};
    report_build(&report, run);
    render_json(&report, NULL, out);
    report_free(&report);
    fclose(out);
    return json;
}

char *sketch_json(struct sketch *sketch, size_t slice_events) {
    sketch_analyze(sketch, slice_events);
    return json_of(&sketch->run);
}
