/* A trace made by hand, for testing the analyses without an importer. Add events in any order. */
#pragma once

#include "analysis/steps/steps.h"
#include "model/slice.h"
#include "run/result.h"

struct fake_trace {
    struct trace trace;
    struct event_lists events; /* a list for every event stream */
    struct step_options step_options;
    struct what_ifs what_ifs; /* the --what-if options to analyse with */
    struct run_result run;
};

/* cmocka's set-up and tear-down: the test's state is a fake trace. */
int fake_set_up(void **state);
int fake_tear_down(void **state);
#define FAKE_TRACE_TEST(name) cmocka_unit_test_setup_teardown(name, fake_set_up, fake_tear_down)

uint32_t fake_text(struct fake_trace *fake, const char *text);

/* Each returns the stack with one more frame. */
uint32_t fake_python(struct fake_trace *fake, uint32_t caller, const char *file, uint32_t line);
uint32_t fake_function(struct fake_trace *fake, uint32_t caller, const char *function, const char *file, uint32_t line);
uint32_t fake_native(struct fake_trace *fake, uint32_t caller, const char *module, uint64_t offset);

/* Each returns the new event, for the test to fill in further before it adds another. A call gets its
 * kind from its name, and is on thread 0. To make a copy or a memset, add a kernel and change its `kind`. */
struct call *fake_call(struct fake_trace *fake, const char *name, int64_t start_ns, int64_t end_ns);
struct op *fake_kernel(struct fake_trace *fake, const char *name, int64_t start_ns, int64_t end_ns,
                       const struct call *call);
struct memory_event *fake_memory(struct fake_trace *fake, enum memory_action action, uint64_t id, int64_t bytes,
                                 uint32_t python);

/* Analyses the fake trace afresh, in slices of this size. The summary belongs to the fake trace. */
const struct summary *fake_analyze(struct fake_trace *fake, size_t slice_events);

/* The whole JSON report, which the caller frees. */
char *json_of(const struct run_result *run);

/* Analyses the fake trace afresh, and returns that. */
char *fake_json(struct fake_trace *fake, size_t slice_events);
