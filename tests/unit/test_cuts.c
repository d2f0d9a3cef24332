/* No result may depend on where a trace is cut into slices. Whole JSON reports are compared, so that every analysis is
 * covered, present and future. A slice size of 1 cuts at every instant, and SIZE_MAX nowhere that it need not. */
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "fake_trace.h"
#include "run/run.h"
#include "unit.h"

enum { SEEDS = 25, EVENTS = 400, HORIZON_NS = 4000 };

#define PICK(seed, choices) (choices)[random_below(seed, COUNT_OF(choices))]

/* So crowded that many events share an instant. */
static void add_random_events(struct fake_trace *fake, uint64_t *seed) {
    static const char *const calls[] = {"cudaLaunchKernel", "cudaGraphLaunch", "cudaMemcpy", "cudaStreamSynchronize"};
    static const char *const kernels[] = {"gemm", "ncclKernel", "softmax"};
    for (int i = 0; i < EVENTS; i++) {
        uint32_t stack = fake_python(fake, 0, "train.py", 1 + random_below(seed, 6));
        int64_t start_ns = random_below(seed, HORIZON_NS);
        const char *name = PICK(seed, calls);
        struct call *call = fake_call(fake, name, start_ns, start_ns + random_below(seed, 20));
        call->origin.python = stack;

        start_ns += random_below(seed, 500);
        int64_t end_ns = start_ns + random_below(seed, 40);
        struct op *op = fake_kernel(fake, kernels[i % COUNT_OF(kernels)], start_ns, end_ns, i % 10 ? call : NULL);
        op->kind = call->kind == CALL_COPY ? OP_COPY : OP_KERNEL;
        op->device = (int32_t)random_below(seed, 2);

        uint64_t id = random_below(seed, 30);
        int64_t bytes = random_below(seed, 1000);
        fake_memory(fake, random_below(seed, 2) ? MEMORY_ALLOCATE : MEMORY_FREE, id, bytes, stack)->time_ns *= 10;
    }
}

/* A job with steps, on a coarse clock so that instants are shared here too. */
struct job {
    struct fake_trace *fake;
    uint64_t *seed;
    int64_t host_ns, device_ns[2];
};

enum { TICK_NS = 2000 };

/* Mostly a few ticks, and now and then over a millisecond. */
static int64_t some_time(struct job *job) {
    return TICK_NS * random_below(job->seed, random_below(job->seed, 12) ? 5 : 1000);
}

static struct call *add_call(struct job *job, const char *name, uint32_t line) {
    int64_t start_ns = job->host_ns + some_time(job);
    job->host_ns = start_ns + some_time(job);
    uint32_t stack = fake_python(job->fake, 0, "train.py", line);
    struct call *call = fake_call(job->fake, name, start_ns, job->host_ns);
    call->origin.python = stack;
    return call;
}

/* One op in twenty loses its call. */
static void add_op(struct job *job, const char *kernel, const struct call *call) {
    int32_t device = random_below(job->seed, 8) == 0;
    int64_t start_ns = MAX(job->device_ns[device], call->end_ns) + TICK_NS * random_below(job->seed, 2);
    job->device_ns[device] = start_ns + some_time(job);
    struct op *op =
        fake_kernel(job->fake, kernel, start_ns, job->device_ns[device], random_below(job->seed, 20) ? call : NULL);
    op->kind = call->kind == CALL_COPY ? OP_COPY : OP_KERNEL;
    op->device = device;
    op->bytes = call->bytes;
    op->direction = call->direction;
    op->grid[0] = op->grid[1] = 1 + (uint32_t)random_below(job->seed, 3);
}

static void add_step(struct job *job, const char *last_kernel) {
    const char *const kernels[] = {"sgemm", "layer_norm", "elementwise", "sgemm", "ncclKernel", "softmax", last_kernel};
    struct call *call = add_call(job, "cudaMemcpyAsync", 1);
    call->direction = DIRECTION_HTOD;
    call->bytes = 1 << 20;
    add_op(job, "", call);
    for (uint32_t i = 0; i < COUNT_OF(kernels); i++) {
        call = add_call(job, "cudaLaunchKernel", 2 + i);
        call->kernel = fake_text(job->fake, kernels[i]);
        add_op(job, kernels[i], call);
    }
    if (random_below(job->seed, 2)) {
        call = add_call(job, "cudaMalloc", 10);
        enum memory_action action = (enum memory_action)random_below(job->seed, 5) % 3;
        fake_memory(job->fake, action, random_below(job->seed, 9), 1 << 20, call->origin.python)->time_ns =
            job->host_ns;
    }
    call = add_call(job, "cudaStreamSynchronize", 11);
    job->host_ns = call->end_ns = MAX(call->end_ns, job->device_ns[0]);
}

static void add_random_job(struct fake_trace *fake, uint64_t *seed) {
    static const char *const last_kernels[] = {"multi_tensor_apply_kernel<FusedAdamMathFunctor>",
                                               "reduce_kernel<ArgMaxOps>"};
    static const char *const ranges[] = {"ProfilerStep#1", "work"};
    struct job job = {fake, seed, .host_ns = TICK_NS};
    const char *last_kernel = PICK(seed, last_kernels), *range = PICK(seed, ranges);
    for (int64_t steps = 12 + random_below(seed, 20); steps > 0; steps--) {
        int64_t start_ns = job.host_ns;
        add_step(&job, last_kernel);
        array_push(&fake->events.ranges,
                   (struct range){start_ns, job.host_ns, fake_text(fake, range), .kind = RANGE_ANNOTATION});
    }
}

/* Returns the report, which the caller frees. */
static char *check_fake_trace(struct fake_trace *fake, void (*add)(struct fake_trace *, uint64_t *),
                              uint64_t first_seed) {
    uint64_t seed = first_seed;
    fake->events.calls.count = fake->events.ops.count = fake->events.memory.count = fake->events.ranges.count = 0;
    add(fake, &seed);
    char *uncut = fake_json(fake, SIZE_MAX);
    for (int64_t bound = 1; bound < EVENTS; bound *= 4) {
        size_t slice_events = 1 + (size_t)random_below(&seed, bound);
        char *cut = fake_json(fake, slice_events);
        if (strcmp(cut, uncut) != 0)
            fail_msg("seed %lu differs in slices of %zu", first_seed, slice_events);
        free(cut);
    }
    return uncut;
}

/* Counts nanosecond by nanosecond. */
static int64_t busy_time(const struct fake_trace *fake, int32_t device) {
    bool busy[2 * HORIZON_NS] = {0};
    int64_t total_ns = 0;
    array_each(op, &fake->events.ops) {
        for (int64_t ns = op->start_ns; op->device == device && ns < op->end_ns; ns++) {
            total_ns += !busy[ns];
            busy[ns] = true;
        }
    }
    return total_ns;
}

static void random_traces_give_the_same_report_wherever_they_are_cut(void **state) {
    struct fake_trace *fake = *state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        free(check_fake_trace(fake, add_random_events, seed));
        assert_int_equal(fake->run.summary.devices.items[1].busy_ns, busy_time(fake, 1));
    }
}

static void so_do_random_jobs_with_steps(void **state) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        char *report = check_fake_trace(*state, add_random_job, seed);
        assert_non_null(strstr(report, "\"p50_ns\"")); /* it found some */
        free(report);
    }
}

static char *report_on(const char *path, struct selection selection, size_t slice_events) {
    struct run_result run = {0};
    struct error err;
    if (run_analyze(&path, 1, &(struct run_options){selection, .slice_events = slice_events}, &run, &err))
        fail_msg("%s", err.message);
    char *json = json_of(&run);
    run_result_free(&run);
    return json;
}

static void check_file(const char *path, struct selection selection, size_t slice_events, const char *expected) {
    char *cut = report_on(path, selection, slice_events);
    if (strcmp(cut, expected) != 0)
        fail_msg("%s differs in slices of %zu", path, slice_events);
    free(cut);
}

static void write_synthetic_trace(const char *path, uint64_t seed, int64_t append_ms) {
    char command[512];
    snprintf(command, sizeof command, "%s/synthetic-job %s 12000 seed=%lu append_ms=%ld sample_ms=20 >/dev/null",
             getenv("BUILD") ?: "build", path, seed, append_ms);
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
}

/* A Zernel trace is also cut where its chunks end, so the same job is written with chunks of other lengths. */
TEST(so_do_zernel_traces_and_selections_from_them) {
    char path[] = "/tmp/zernel-cuts-XXXXXX";
    close(mkstemp(path));
    for (uint64_t first_seed = 1; first_seed <= 10; first_seed++) {
        uint64_t seed = first_seed;
        int64_t time_ns = 10000000 + random_below(&seed, 100000000);
        const struct selection selections[] = {
            {.range = NULL},
            {.from = {MOMENT_AFTER_START, time_ns}, .to = {MOMENT_AFTER_START, time_ns + 200000000}},
            {.last_ns = time_ns + 100000000, .devices = "0"},
            {.steps = "1,3-5"},
            {.range = "layer"},
        };
        struct selection selection = selections[first_seed % COUNT_OF(selections)];
        write_synthetic_trace(path, first_seed, 1000);
        char *uncut = report_on(path, selection, SIZE_MAX);
        check_file(path, selection, 1, uncut);
        write_synthetic_trace(path, first_seed, 1 + random_below(&seed, 30));
        check_file(path, selection, 2 + (size_t)random_below(&seed, 500), uncut);
        free(uncut);
    }
    unlink(path);
}

TEST(so_do_real_traces) {
    glob_t found;
    if (glob("../shared/traces/{kineto,nsys}/*", GLOB_BRACE, NULL, &found) != 0) {
        print_message("needs the recordings in ../shared, which are not part of the repository\n");
        skip();
    }
    uint64_t seed = 1;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const struct selection all = {0};
        char *uncut = report_on(found.gl_pathv[i], all, SIZE_MAX);
        check_file(found.gl_pathv[i], all, 1, uncut);
        check_file(found.gl_pathv[i], all, 2 + (size_t)random_below(&seed, 500), uncut);
        free(uncut);
    }
    globfree(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FAKE_TRACE_TEST(random_traces_give_the_same_report_wherever_they_are_cut),
        FAKE_TRACE_TEST(so_do_random_jobs_with_steps),
        cmocka_unit_test(so_do_zernel_traces_and_selections_from_them),
        cmocka_unit_test(so_do_real_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
