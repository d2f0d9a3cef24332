/* The count of DataLoader workers that the input-stall finding and the `optimize` commands share. */
#include <math.h>

#include "findings/shared/workers.h"
#include "unit.h"

TEST(the_count_is_twice_what_keeps_up_and_from_4_to_32) {
    assert_int_equal(workers_needed(25, 35, 25), 6); /* three workers load in 25 what the rest of the step uses in 10 */
    assert_int_equal(workers_needed(1, 100, 1), 4);
    assert_int_equal(workers_needed(1000, 1000, 1000), 32);
}

TEST(usable_cpus_are_the_fewer_of_the_affinity_and_the_quota) {
    assert_true(usable_cpus("0-3,8", NAN) == 5);
    assert_true(usable_cpus("0-3,8", 2.5) == 2.5);
    assert_true(usable_cpus("0-1", 16) == 2);
    assert_true(usable_cpus(NULL, 3) == 3);
    assert_true(isnan(usable_cpus("not a list", 0)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_count_is_twice_what_keeps_up_and_from_4_to_32),
        cmocka_unit_test(usable_cpus_are_the_fewer_of_the_affinity_and_the_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
