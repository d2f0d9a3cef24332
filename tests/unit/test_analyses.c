#include "fake_trace.h"
#include "unit.h"

static const char TORCH[] = "/venv/lib/python3.12/site-packages/torch/nn/functional.py";

static void busy_time_is_a_union_and_splits_exactly(void **state) {
    struct fake_trace *fake = *state;
    fake_kernel(fake, "gemm", 100, 200, NULL);
    fake_kernel(fake, "gemm", 120, 150, NULL);
    fake_kernel(fake, "ncclKernel_AllReduce", 180, 260, NULL);
    fake_kernel(fake, "", 250, 300, NULL)->kind = OP_COPY;
    fake_kernel(fake, "gemm", 400, 410, NULL);
    fake_kernel(fake, "gemm", 900, 900, NULL)->flags = OP_UNTIMED;
    fake_kernel(fake, "gemm", 0, 1000, NULL)->device = 1;

    const struct summary *summary = fake_analyze(fake, 2);
    const struct device_summary *device = &summary->devices.items[0];
    assert_int_equal(summary->devices.count, 2);
    assert_int_equal(device->span_ns, 310);
    assert_int_equal(device->busy_ns, 210);
    assert_int_equal(device->idle_ns, 100);
    assert_int_equal(device->compute_ns, 110);
    assert_int_equal(device->comm_ns, 80);
    assert_int_equal(device->comm_exposed_ns, 60);
    assert_int_equal(device->copy_exposed_ns, 40);
    assert_int_equal(summary->kernels.items[0].count, 5);
    assert_int_equal(summary->kernels.items[0].durations.count, 4);
}

static void launches_and_ops_account_for_each_other(void **state) {
    struct fake_trace *fake = *state;
    fake_kernel(fake, "early", 8, 20, fake_call(fake, "cudaLaunchKernel", 0, 10));
    const struct call *graph = fake_call(fake, "cudaGraphLaunch", 20, 30);
    fake_kernel(fake, "node", 35, 40, graph);
    fake_kernel(fake, "node", 40, 45, graph);
    fake_kernel(fake, "orphan", 50, 55, NULL);
    fake_call(fake, "cudaLaunchKernel", 60, 70);
    fake_call(fake, "cuLaunchKernel", 62, 68)->flags = CALL_NESTED;
    fake_call(fake, "cudaLaunchKernel", 70, 80)->flags = CALL_CAPTURED;
    fake_call(fake, "cudaLaunchKernel", 80, 90)->status = 9;

    const struct launch_summary *launch = &fake_analyze(fake, 1)->launch;
    assert_int_equal(launch->kernel_calls.count, 2);
    assert_int_equal(launch->captured_calls, 1);
    assert_int_equal(launch->matched_ops, 3);
    assert_int_equal(launch->graph_ops, 2);
    assert_int_equal(launch->ops_without_call, 1);
    assert_int_equal(launch->launches_without_op, 1);
    assert_int_equal(launch->delays.min, -2);
    assert_int_equal(histogram_percentile(&launch->delays, 50), 5);
    assert_int_equal(fake->run.summary.calls.items[0].failed, 1);
}

static void without_device_records_calls_give_counts_and_times_stay_unknown(void **state) {
    struct fake_trace *fake = *state;
    fake->trace.health.no_device_times = fake_text(fake, "CUPTI was turned off");
    trace_device(&fake->trace, 0)->name = fake_text(fake, "Simulated H100");
    fake_call(fake, "cudaLaunchKernel", 0, 10)->kernel = fake_text(fake, "_Z5saxpyv");
    struct call *copy = fake_call(fake, "cudaMemcpy", 10, 20);
    copy->bytes = 4096;
    copy->direction = DIRECTION_HTOD;

    const struct summary *summary = fake_analyze(fake, 10);
    assert_int_equal(summary->devices.items[0].idle_ns, UNKNOWN);
    assert_string_equal(summary->kernels.items[0].name, "saxpy()");
    assert_int_equal(summary->kernels.items[0].count, 1);
    assert_int_equal(summary->transfers[DIRECTION_HTOD][HOST_MEMORY_UNKNOWN].bytes, 4096);

    char *json = json_of(&fake->run);
    assert_non_null(strstr(json, "\"simulated\": true"));
    assert_non_null(strstr(json, "No device times: CUPTI was turned off"));
    assert_non_null(strstr(json, "\"kernels\": [\n    {\n      \"total_ns\": null"));
    assert_non_null(strstr(json, "\"transfers\": [\n    {\n      \"total_ns\": null"));
    assert_non_null(strstr(json, "\"launches_without_op\": null"));
    free(json);
}

static void the_peak_is_shared_among_those_who_held_it_then(void **state) {
    struct fake_trace *fake = *state;
    uint32_t model = fake_python(fake, 0, "train.py", 1), step = fake_python(fake, 0, "train.py", 2);
    fake_memory(fake, MEMORY_ALLOCATE, 1, 100, model);
    fake_memory(fake, MEMORY_ALLOCATE, 2, 300, fake_python(fake, step, TORCH, 5));
    fake_memory(fake, MEMORY_ALLOCATE, 2, 200, step)->kind = MEMORY_PHYSICAL;
    fake_memory(fake, MEMORY_ALLOCATE, 3, 9000, model)->kind = MEMORY_PINNED;
    fake_memory(fake, MEMORY_FAIL, 0, 7000, step);
    fake_memory(fake, MEMORY_FREE, 2, 0, 0);
    fake_memory(fake, MEMORY_FREE, 99, 50, 0);
    fake_memory(fake, MEMORY_ALLOCATE, 4, 250, model);

    const struct summary *summary = fake_analyze(fake, 3);
    const struct memory_summary *memory = &summary->memory.items[0];
    assert_int_equal(memory->peak_bytes, 600);
    assert_int_equal(memory->live_bytes, 550);
    assert_int_equal(memory->largest_failure_bytes, 7000);
    assert_int_equal(memory->holders.count, 2);
    assert_int_equal(memory->holders.items[0].site->line, 2);
    assert_int_equal(memory->holders.items[0].at_peak_bytes, 500);
    assert_int_equal(memory->holders.items[1].at_peak_bytes, 100);
    assert_int_equal(memory->holders.items[1].live_bytes, 350);
    assert_int_equal(summary->memory.items[1].peak_bytes, 9000);
}

static const char *site_of_launch(struct fake_trace *fake, struct origin origin) {
    fake->events.calls.count = 0;
    struct call *call = fake_call(fake, "cudaLaunchKernel", 0, 1);
    call->origin = origin;
    call->kernel = fake_text(fake, "_Z5saxpyi");
    return fake_analyze(fake, 1)->sites.items[0].site->label;
}

static void an_installed_program_is_its_own_site(void **state) {
    struct fake_trace *fake = *state;
    uint32_t stack = fake_python(fake, 0, "/venv/bin/serve", 8);
    stack = fake_python(fake, stack, "/venv/site-packages/serve/main.py", 20);
    stack = fake_python(fake, stack, "/venv/site-packages/serve/model.py", 30);
    stack = fake_python(fake, stack, TORCH, 40);
    assert_string_equal(site_of_launch(fake, (struct origin){.python = stack}),
                        "/venv/site-packages/serve/model.py:30 in f");
}

/* A native frame's offset is an index into this. */
static const char *const FUNCTIONS[] = {
    "", "cudaLaunchKernel", "__device_stub__Z5saxpyi(int)", "saxpy(int)", "solve(int)", "main",
};
static int symbolized;

static size_t name_function(void *fake, struct location locations[MAX_INLINED_FRAMES]) {
    locations->function = fake_text(fake, FUNCTIONS[locations->offset]);
    symbolized++;
    return 1;
}

static void a_native_site_is_past_cuda_and_its_stubs_and_no_library_is_symbolized(void **state) {
    struct fake_trace *fake = *state;
    fake->trace.stacks.symbolizer = (struct symbolizer){name_function, fake};
    uint32_t stack = 0;
    for (int offset = COUNT_OF(FUNCTIONS) - 1; offset >= 0; offset--)
        stack = fake_native(fake, stack, "/opt/solver", offset);
    stack = fake_native(fake, stack, "/usr/lib/libcuda.so.1", 1);
    assert_string_equal(site_of_launch(fake, (struct origin){.native = stack}), "solve(int) in solver");
    assert_int_equal(symbolized, COUNT_OF(FUNCTIONS));
}

static void a_stripped_program_is_named_by_its_offset(void **state) {
    struct fake_trace *fake = *state;
    uint32_t stack = fake_native(fake, 0, "/lib/libc.so.6", 0x10);
    stack = fake_native(fake, stack, "/opt/solver", 0x20);
    stack = fake_native(fake, stack, "/opt/solver", 0x30);
    stack = fake_native(fake, stack, "/lib/libcudart.so.13", 0x40);
    assert_string_equal(site_of_launch(fake, (struct origin){.native = stack}), "solver+0x30");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(busy_time_is_a_union_and_splits_exactly),
        FAKE_TRACE_TEST(launches_and_ops_account_for_each_other),
        FAKE_TRACE_TEST(without_device_records_calls_give_counts_and_times_stay_unknown),
        FAKE_TRACE_TEST(the_peak_is_shared_among_those_who_held_it_then),
        FAKE_TRACE_TEST(an_installed_program_is_its_own_site),
        FAKE_TRACE_TEST(a_native_site_is_past_cuda_and_its_stubs_and_no_library_is_symbolized),
        FAKE_TRACE_TEST(a_stripped_program_is_named_by_its_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
