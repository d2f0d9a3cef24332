/* Putting events in order and joining them, on more of them than a hand-built file could hold. */
#include "base/time_sort.h"
#include "import/zernel/reorder_buffer.h"
#include "import/zernel/rows.h"
#include "unit.h"

static struct call launch(int64_t start_ns, uint32_t id) {
    return (struct call){start_ns, start_ns + 1, HAS_CORRELATION | id, .kind = CALL_LAUNCH, .thread = id};
}

static void add_call(struct join *join, struct call call) {
    join_add_call(join, &call);
}

static bool finds(struct join *join, uint32_t id) {
    struct op op = {.correlation = id};
    return join_match(join, &op) && op.call.thread == id;
}

TEST(the_sort_is_stable) {
    struct event {
        int64_t time_ns, arrival;
    } events[500];
    uint64_t seed = 1;
    for (size_t count = 0; count <= COUNT_OF(events); count++) {
        for (size_t i = 0; i < count; i++)
            events[i] = (struct event){random_below(&seed, 40), (int64_t)i};
        time_sort(events, count, sizeof *events, 0);
        for (size_t i = 1; i < count; i++)
            assert_true((COMPARE(events[i - 1].time_ns, events[i].time_ns)
                             ?: COMPARE(events[i - 1].arrival, events[i].arrival)) < 0);
    }
}

TEST(a_stuck_launch_and_a_graph_outlast_a_million_others) {
    struct join join = {0};
    struct call graph = launch(1, 2);
    graph.kind = CALL_GRAPH_LAUNCH;
    add_call(&join, launch(0, 1));
    add_call(&join, graph);
    assert_true(finds(&join, 2));
    for (uint32_t id = 3; id < 1000000; id++) {
        add_call(&join, launch(id, id));
        assert_true(finds(&join, id));
    }
    assert_true(finds(&join, 1) && finds(&join, 2));
    assert_int_equal(join.evicted.count, 2);
    join_free(&join);
}

TEST(calls_whose_ops_never_come_are_forgotten_oldest_first) {
    struct join join = {0};
    for (uint32_t id = 1; id <= 600000; id++)
        add_call(&join, launch(id, id));
    assert_int_equal(join.evicted.count, 1 << 18);
    assert_false(finds(&join, 1));
    assert_true(finds(&join, 600000 - (1 << 18)));
    join_free(&join);
}

TEST(ids_keep_rising_when_they_wrap) {
    struct join join = {0};
    for (uint64_t id = UINT32_MAX - 5; id < 5 * (UINT64_C(1) << 32); id += 1000000007) {
        struct call call = launch(0, (uint32_t)id);
        struct op op = {.correlation = (uint32_t)id};
        join_add_call(&join, &call);
        assert_true(join_match(&join, &op));
        assert_int_equal(call.correlation, id);
        assert_int_equal(op.correlation, id);
    }
    join_free(&join);
}

struct seen {
    int64_t calls, matched_ops, last_call_ns, last_op_ns, cut_ns;
};

static void check_slice(void *user_data, const struct slice *slice) {
    struct seen *seen = user_data;
    array_each(call, &slice->calls) {
        assert_true(call->start_ns >= seen->last_call_ns && call->start_ns > seen->cut_ns);
        seen->last_call_ns = call->start_ns;
        seen->calls++;
    }
    array_each(op, &slice->ops) {
        assert_true(op->start_ns >= seen->last_op_ns && op->start_ns > seen->cut_ns);
        seen->last_op_ns = op->start_ns;
        seen->matched_ops += op->flags & OP_HAS_CALL && op->call.thread == op->correlation;
    }
    seen->cut_ns = MAX(seen->last_call_ns, seen->last_op_ns);
}

TEST(a_long_trace_is_released_in_order_while_little_is_held) {
    enum { CHUNKS = 500, LAUNCHES = 400, CHUNK_NS = 500000000, SKEW_NS = 1000000 };
    struct reorder_buffer buffer = {0};
    struct seen seen = {0};
    uint64_t seed = 7;
    uint32_t id = 0;
    for (int64_t chunk = 1; chunk <= CHUNKS; chunk++) {
        for (int i = 0; i < LAUNCHES; i++) {
            int64_t call_ns = chunk * CHUNK_NS + random_below(&seed, CHUNK_NS);
            int64_t op_ns = call_ns - SKEW_NS + random_below(&seed, i % 2 ? SKEW_NS : CHUNK_NS);
            array_push(&buffer.events.calls, launch(call_ns, ++id));
            array_push(&buffer.events.ops, (struct op){op_ns, op_ns + 5, .correlation = id});
        }
        array_push(&buffer.events.ops, (struct op){chunk * CHUNK_NS, chunk * CHUNK_NS, .correlation = UINT32_MAX});

        int64_t watermark_ns = chunk == CHUNKS ? INT64_MAX : (chunk + 1) * CHUNK_NS - SKEW_NS;
        size_t slice_events = 1 + (size_t)random_below(&seed, 300);
        assert_true(reorder_buffer_flush(&buffer, watermark_ns, slice_events,
                                         &(struct slice_sink){check_slice, .user_data = &seen}));
        assert_in_range(buffer.events.calls.count + buffer.events.ops.count, 0, 8 * LAUNCHES);
    }
    assert_int_equal(seen.calls, CHUNKS * LAUNCHES);
    assert_int_equal(seen.matched_ops, CHUNKS * LAUNCHES);
    reorder_buffer_free(&buffer);
}

TEST(an_op_with_no_call_costs_no_other_op_its_own) {
    enum { LAUNCHES = 400000, EVERY_NS = 1000, ALIASES = 1 << 24 };
    struct reorder_buffer buffer = {0};
    struct seen seen = {0};
    array_push(&buffer.events.ops, (struct op){1, 2, .correlation = UINT32_MAX});
    for (uint32_t id = 1; id <= LAUNCHES; id++) {
        int64_t ns = (int64_t)id * EVERY_NS;
        array_push(&buffer.events.calls, launch(ns, id));
        array_push(&buffer.aliases,
                   (struct correlation_alias){.time_ns = ns, .correlation = ALIASES + id, .call_correlation = id});
        array_push(&buffer.events.ops, (struct op){ns + 5, ns + 10, .correlation = id});
    }
    assert_true(
        reorder_buffer_flush(&buffer, INT64_MAX, LAUNCHES, &(struct slice_sink){check_slice, .user_data = &seen}));
    assert_int_equal(seen.matched_ops, LAUNCHES);
    reorder_buffer_free(&buffer);
}

TEST(ranges_that_are_never_closed_do_not_pile_up) {
    struct trace trace;
    trace_init(&trace);
    struct nvtx_names names = {.trace = &trace};
    struct nvtx nvtx = {.names = &names};
    struct event_lists closed = {0};
    uint32_t name = nvtx_name(&names, "leak", 4);
    for (uint32_t i = 1; i <= 100000; i++) {
        nvtx_apply(&nvtx, &(struct nvtx_event){i, i, name, .action = TRACE_RANGE_START}, &closed);
        nvtx_apply(&nvtx, &(struct nvtx_event){i, 0, name, .thread = i % 50 ? i : 0, TRACE_RANGE_PUSH}, &closed);
    }
    assert_in_range(nvtx.started.count, 1, 1 << 16);
    assert_in_range(nvtx.threads.count, 1, 1 << 12);
    assert_in_range(trace.stacks.frames.count, 1, 130);

    nvtx_apply(&nvtx, &(struct nvtx_event){200000, 99999, .action = TRACE_RANGE_END}, &closed);
    nvtx_apply(&nvtx, &(struct nvtx_event){200001, .action = TRACE_RANGE_POP}, &closed);
    assert_int_equal(closed.ranges.count, 2);
    assert_int_equal(closed.ranges.items[0].start_ns, 99999);
    assert_int_equal(closed.ranges.items[1].start_ns, 100000);
    event_lists_free(&closed);
    nvtx_free(&nvtx);
    nvtx_names_free(&names);
    trace_free(&trace);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sort_is_stable),
        cmocka_unit_test(a_stuck_launch_and_a_graph_outlast_a_million_others),
        cmocka_unit_test(calls_whose_ops_never_come_are_forgotten_oldest_first),
        cmocka_unit_test(ids_keep_rising_when_they_wrap),
        cmocka_unit_test(a_long_trace_is_released_in_order_while_little_is_held),
        cmocka_unit_test(an_op_with_no_call_costs_no_other_op_its_own),
        cmocka_unit_test(ranges_that_are_never_closed_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
