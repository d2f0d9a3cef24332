/* Whether the shim takes a GPU to have gaps, from the records that it has so far. */
#include "record/gpu_gaps.c" /* NOLINT(bugprone-suspicious-include): unit tests link only the analyzer */
#include "unit.h"

static const int64_t STEP_NS = 20 * MILLISECOND;

/* Adds one op for each step of the last two seconds, each launched `lead_ns` before it ran. */
static enum gpu_gaps gaps_with(int64_t duration_ns, int64_t lead_ns, bool is_newest_first) {
    enum { STEPS = 100 };
    memset(devices, 0, sizeof devices);
    int64_t now_ns = clock_now();
    for (int64_t i = 0; i < STEPS; i++) {
        int64_t step = is_newest_first && i ? STEPS - i : i, start_ns = now_ns - (STEPS - step) * STEP_NS;
        gpu_gaps_add_launch(&(struct trace_call){
            .start_ns = start_ns - lead_ns, .flags = TRACE_CALL_CORRELATED, .correlation = 64 * step});
        gpu_gaps_add(&(struct trace_op){.start_ns = start_ns, .duration_ns = duration_ns, .correlation = 64 * step});
    }
    return gaps_of(devices);
}

TEST(a_gpu_that_is_always_busy_has_no_gaps) {
    for (int order = 0; order < 2; order++)
        assert_int_equal(gaps_with(STEP_NS, 10 * MICROSECOND, order), GPU_GAPS_NONE);
}

TEST(a_gpu_that_waits_for_each_launch_has_recurring_gaps) {
    for (int order = 0; order < 2; order++)
        assert_int_equal(gaps_with(STEP_NS / 2, STEP_NS / 4, order), GPU_GAPS_RECURRING);
}

TEST(ops_that_were_queued_have_no_gaps_though_another_threads_records_are_late) {
    for (int order = 0; order < 2; order++)
        assert_int_equal(gaps_with(MILLISECOND, 800 * MILLISECOND, order), GPU_GAPS_NONE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_that_is_always_busy_has_no_gaps),
        cmocka_unit_test(a_gpu_that_waits_for_each_launch_has_recurring_gaps),
        cmocka_unit_test(ops_that_were_queued_have_no_gaps_though_another_threads_records_are_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
