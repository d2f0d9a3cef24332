/* A training job with stack samples, for the tests of the rules that read them. A step has 5 ms of GPU work. */
#pragma once

#include "rule_asserts.h"

#define SITE_PACKAGES "/env/lib/python3.11/site-packages/"
#define STANDARD "/env/lib/python3.11/"
#define DATA_LOADER SITE_PACKAGES "torch/utils/data/dataloader.py"

enum { STEPS = 40 };
static const char STEP[] = "upload_1mb gemm relu gemm_backward adam_step";

static inline uint32_t line(const struct job *job, uint32_t number) {
    return fake_python(job->fake, 0, "/job/train.py", number);
}

static inline struct job begin(void **state) {
    struct job job = job_begin(state);
    job.op_ns = MS;
    job.stack = line(&job, 50);
    fake_pytorch(job.fake, "2.11.0");
    return job;
}

/* Each step begins with what `host` does. */
static inline struct job train(void **state, void (*host)(struct job *job, int step), const char *words) {
    struct job job = begin(state);
    for (int step = 0; step < STEPS; step++) {
        int64_t start_ns = job.host_now_ns;
        host(&job, step);
        job_play(&job, 1, words);
        job_mark_step(&job, start_ns);
    }
    return job;
}

static inline int64_t idle_ns(const struct job *job, enum time_category cause) {
    return job->fake->run.tree.step.breakdown.category_ns[cause];
}

static inline void assert_tree_has(const struct job *job, const char *thread, const char *site) {
    const struct time_tree *tree = &job->fake->run.tree;
    assert_non_null(
        array_find(node, &tree->nodes,
                   node->kind == NODE_THREAD && strcmp(node->name, thread) == 0 && strstr(node[1].name, site)));
}

static inline uint32_t logging(const struct job *job) {
    uint32_t library = fake_function(job->fake, line(job, 20), "Logger.handle", STANDARD "logging/__init__.py", 1);
    return fake_function(job->fake, library, "Sink.emit", "/job/train.py", 7);
}

static inline void log_slowly(struct job *job, int step) {
    (void)step;
    job_spend(job, 24 * MS, STATE_SLEEPING, logging(job));
}
