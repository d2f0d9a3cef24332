/* A trace made by hand, for testing the analyses without an importer. Add events in any order. */
#pragma once

#include "analysis/steps/steps.h"
#include "model/slice.h"
#include "run/result.h"

struct sketch {
    struct trace trace;
    ARRAY(struct call) calls;
    ARRAY(struct op) ops;
    ARRAY(struct memory_event) memory;
    ARRAY(struct range) ranges; /* add these in order of their ends */
    struct step_options step_options;
    struct what_ifs what_ifs;
    struct run_result run;
};

/* cmocka's set-up and tear-down: the test's state is a sketch. */
int sketch_set_up(void **state);
int sketch_tear_down(void **state);
#define SKETCH_TEST(name) cmocka_unit_test_setup_teardown(name, sketch_set_up, sketch_tear_down)

uint32_t sketch_text(struct sketch *sketch, const char *text);

/* Each returns the stack with one more frame. */
uint32_t sketch_python(struct sketch *sketch, uint32_t caller, const char *file, uint32_t line);
uint32_t sketch_native(struct sketch *sketch, uint32_t caller, const char *module, uint64_t offset);

/* Each returns the new event, for the test to fill in further before it adds another. */
struct call *sketch_call(struct sketch *sketch, const char *name, int64_t start_ns, int64_t end_ns);
struct op *sketch_kernel(struct sketch *sketch, const char *name, int64_t start_ns, int64_t end_ns,
                         const struct call *call);
struct memory_event *sketch_memory(struct sketch *sketch, enum memory_action action, uint64_t id, int64_t bytes,
                                   uint32_t python);

/* Analyses the sketch afresh, in slices of this size. The summary belongs to the sketch. */
const struct summary *sketch_analyze(struct sketch *sketch, size_t slice_events);

/* The whole JSON report, which the caller frees. */
char *json_of(const struct run_result *run);

/* Analyses the sketch afresh, and returns that. */
char *sketch_json(struct sketch *sketch, size_t slice_events);
