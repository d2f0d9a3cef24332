#include "fake_trace.h"

#include "analysis/analysis.h"
#include "base/alloc.h"
#include "knowledge/cuda_function.h"
#include "render/render.h"

int fake_set_up(void **state) {
    struct fake_trace *fake = *state = xcalloc(1, sizeof(struct fake_trace));
    trace_init(&fake->trace);
    return 0;
}

int fake_tear_down(void **state) {
    struct fake_trace *fake = *state;
    run_result_free(&fake->run);
    trace_free(&fake->trace);
    what_ifs_free(&fake->what_ifs);
    event_lists_free(&fake->events);
    free(fake);
    return 0;
}

uint32_t fake_text(struct fake_trace *fake, const char *text) {
    return strtab_id(&fake->trace.strings, text);
}

static uint32_t add_frame(struct fake_trace *fake, uint32_t caller, struct location location) {
    return stacks_add_frame(&fake->trace.stacks, caller, stacks_add_location(&fake->trace.stacks, location));
}

uint32_t fake_function(struct fake_trace *fake, uint32_t caller, const char *function, const char *file,
                       uint32_t line) {
    struct location location = {LOCATION_PYTHON, fake_text(fake, function), fake_text(fake, file), .line = line};
    return add_frame(fake, caller, location);
}

uint32_t fake_python(struct fake_trace *fake, uint32_t caller, const char *file, uint32_t line) {
    return fake_function(fake, caller, "f", file, line);
}

uint32_t fake_native(struct fake_trace *fake, uint32_t caller, const char *module, uint64_t offset) {
    struct location location = {LOCATION_NATIVE, .module = fake_text(fake, module), .offset = offset};
    return add_frame(fake, caller, location);
}

struct call *fake_call(struct fake_trace *fake, const char *name, int64_t start_ns, int64_t end_ns) {
    array_push(&fake->events.calls,
               (struct call){start_ns, end_ns, .name = fake_text(fake, name), .kind = call_kind_of(name)});
    return array_last(&fake->events.calls);
}

struct op *fake_kernel(struct fake_trace *fake, const char *name, int64_t start_ns, int64_t end_ns,
                       const struct call *call) {
    struct op op = {start_ns, end_ns, .name = fake_text(fake, name), .kind = OP_KERNEL};
    if (call) {
        op.call = submission_of(call);
        op.flags = OP_HAS_CALL;
        op.correlation = (uint64_t)call->start_ns;
    }
    array_push(&fake->events.ops, op);
    return array_last(&fake->events.ops);
}

struct memory_event *fake_memory(struct fake_trace *fake, enum memory_action action, uint64_t id, int64_t bytes,
                                 uint32_t python) {
    int64_t time_ns = (int64_t)fake->events.memory.count;
    array_push(&fake->events.memory,
               (struct memory_event){time_ns, id, bytes, .origin.python = python, .action = action});
    return array_last(&fake->events.memory);
}

const struct summary *fake_analyze(struct fake_trace *fake, size_t slice_events) {
    event_lists_sort(&fake->events);
    struct slice whole = event_lists_view(&fake->events);
    run_result_free(&fake->run);
    fake->run = (struct run_result){0};

    struct step_finder *finder = step_finder_begin(&fake->trace, &fake->step_options);
    struct slice_sink sink = step_finder_sink(finder);
    slice_feed(whole, slice_events, &sink);
    struct steps steps = step_finder_finish(finder);

    struct pass *pass = pass_begin(&fake->trace, &steps, (struct optional_analysis){0});
    sink = pass_sink(pass);
    slice_feed(whole, slice_events, &sink);
    pass_finish(pass, &fake->run.summary, "fake trace", "fake trace");
    pass_free(pass);
    steps_free(&steps);
    run_result_measure(&fake->run);
    diagnose(&fake->run.diagnosis, run_rule_context(&fake->run, NULL), &fake->what_ifs);
    return &fake->run.summary;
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

char *fake_json(struct fake_trace *fake, size_t slice_events) {
    fake_analyze(fake, slice_events);
    return json_of(&fake->run);
}
