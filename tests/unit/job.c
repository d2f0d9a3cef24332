#include "job.h"

#include <ctype.h>

struct job job_begin(void **state) {
    struct fake_trace *fake = *state;
    fake->events.calls.count = fake->events.ops.count = fake->events.ranges.count = fake->events.stack_samples.count =
        0;
    return (struct job){fake, .host_now_ns = MS, .call_ns = 4 * US, .op_ns = 20 * US, .thread = 1, .grid_blocks = 1};
}

struct call *job_call(struct job *job, const char *name) {
    job->host_now_ns += 2 * US + job->call_ns;
    struct call *call = fake_call(job->fake, name, job->host_now_ns - job->call_ns, job->host_now_ns);
    call->thread = job->thread;
    call->origin.python = job->stack;
    return call;
}

static struct op *run_op(struct job *job, const char *name, const struct call *call) {
    int64_t start_ns = MAX(job->device_free_at_ns, call->end_ns) + US;
    job->device_free_at_ns = start_ns + job->op_ns;
    struct op *op = fake_kernel(job->fake, name, start_ns, job->device_free_at_ns, call);
    op->grid[0] = job->grid_blocks;
    op->grid[1] = op->grid[2] = 1;
    return op;
}

static void wait_in(struct job *job, struct call *call) {
    call->end_ns = job->host_now_ns = MAX(job->host_now_ns, job->device_free_at_ns + US);
}

static void copy(struct job *job, enum direction direction, int64_t bytes) {
    struct call *call = job_call(job, "cudaMemcpyAsync");
    struct op *op = run_op(job, "", call);
    op->kind = OP_COPY;
    op->direction = call->direction = direction;
    op->bytes = call->bytes = bytes;
    wait_in(job, job_call(job, "cudaStreamSynchronize"));
}

static void play_word(struct job *job, const char *word) {
    if (*word == '@') {
        job->thread = (uint32_t)(word[1] - '0');
    } else if (strcmp(word, "upload_4b") == 0 || strcmp(word, "upload_8b") == 0) {
        copy(job, DIRECTION_HTOD, strcmp(word, "upload_4b") == 0 ? 4 : 8);
    } else if (strcmp(word, "upload_1mb") == 0) {
        copy(job, DIRECTION_HTOD, 1000000);
    } else if (strcmp(word, "download_4b") == 0) {
        copy(job, DIRECTION_DTOH, 4);
    } else if (strcmp(word, "sync") == 0) {
        wait_in(job, job_call(job, "cudaDeviceSynchronize"));
    } else if (strcmp(word, "malloc") == 0) {
        job_call(job, "cudaMalloc");
    } else if (strcmp(word, "graph") == 0) {
        const struct call *call = job_call(job, "cudaGraphLaunch");
        run_op(job, "layer_norm", call);
        run_op(job, "gemm", call);
    } else {
        struct call *call = job_call(job, "cudaLaunchKernel");
        call->kernel = run_op(job, word, call)->name;
    }
}

void job_play(struct job *job, int repeats, const char *words) {
    struct arena arena = {0};
    for (int i = 0; i < repeats; i++)
        for (char *rest = arena_strdup(&arena, words), *word; (word = strsep(&rest, " "));)
            play_word(job, word);
    arena_free(&arena);
}

const struct device_timeline *job_timeline(const struct job *job) {
    return job->fake->run.summary.timing.timelines.items;
}

const char *job_step_kinds(struct job *job) {
    const struct summary *summary = fake_analyze(job->fake, 100);
    if (!summary->timing.timelines.count)
        return "";
    char *kinds = arena_alloc(&job->fake->run.summary.arena, job_timeline(job)->steps.count + 1), *end = kinds;
    array_each(step, &job_timeline(job)->steps) {
        char letter = *step_kind_name(step->kind);
        *end++ = (char)(step->warm_up ? toupper(letter) : letter);
    }
    return kinds;
}

struct stack_sample *job_sample(struct job *job, uint32_t thread, int64_t ns, enum thread_state state, uint32_t stack) {
    return array_push(&job->fake->events.stack_samples,
                      (struct stack_sample){job->host_now_ns,
                                            job->host_now_ns + ns,
                                            {.python = stack},
                                            thread,
                                            .name = fake_text(job->fake, thread == 1 ? "MainThread" : "helper"),
                                            .state = state});
}

struct stack_sample *job_spend(struct job *job, int64_t ns, enum thread_state state, uint32_t stack) {
    struct stack_sample *sample = job_sample(job, job->thread, ns, state, stack);
    job->host_now_ns += ns;
    return sample;
}

void job_mark_step(struct job *job, int64_t start_ns) {
    uint32_t name = fake_text(job->fake, "ProfilerStep#0");
    array_push(&job->fake->events.ranges, (struct range){start_ns, job->host_now_ns, name, .thread = 1});
}

void job_step(struct job *job, int64_t pause_ns, const char *words) {
    int64_t start_ns = job->host_now_ns;
    job->host_now_ns += pause_ns;
    job_play(job, 1, words);
    job_mark_step(job, start_ns);
}
