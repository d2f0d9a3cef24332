/* What every row of EVENT_STREAMS gets. These tests expand the list, so they cover a new stream too. */
#include "model/slice.h"
#include "unit.h"

enum { EVENTS = 200, TIMES = 50 };

/* Gives each stream EVENTS events in no order, many with the same time. */
static struct event_lists shuffled_events(void) {
    struct event_lists lists = {0};
    uint64_t seed = 3;
#define FILL(name, type, time, start, end)             \
    for (size_t i = 0; i < EVENTS; i++) {              \
        __auto_type event = array_at(&lists.name, i);  \
        event->start = 1 + random_below(&seed, TIMES); \
        event->end = event->start;                     \
    }
    EVENT_STREAMS(FILL)
    return lists;
}

struct seen {
    size_t events, slices;
    int64_t cut_ns;
};

static void check_slice(void *user_data, const struct slice *slice) {
    struct seen *seen = user_data;
#define CHECK_ORDER(name, type, time, ...)                                                                        \
    array_each(event, &slice->name) {                                                                             \
        assert_true(event->time > seen->cut_ns && (event == slice->name.items || event[-1].time <= event->time)); \
    }
    EVENT_STREAMS(CHECK_ORDER)
    *seen = (struct seen){seen->events + slice_event_count(slice), seen->slices + 1, slice_last_ns(slice)};
}

TEST(every_stream_is_sorted_and_cut_at_the_same_instants) {
    struct event_lists lists = shuffled_events();
    event_lists_sort(&lists);
    struct slice whole = event_lists_view(&lists);
    for (size_t events = 1; events <= EVENTS / 2; events *= 3) {
        struct seen seen = {0};
        slice_feed(whole, events, &(struct slice_sink){check_slice, .user_data = &seen});
        assert_int_equal(seen.events, slice_event_count(&whole));
        assert_in_range(seen.slices, 2, TIMES);
    }
    event_lists_free(&lists);
}

TEST(dropping_the_front_leaves_the_later_events_of_every_stream) {
    struct event_lists lists = shuffled_events(), more = shuffled_events();
    event_lists_append(&lists, &more);
    event_lists_sort(&lists);
    struct slice rest = event_lists_view(&lists), front = slice_take_until(&rest, TIMES / 2);
    assert_int_equal(slice_extent(&front).end_ns, TIMES / 2);

    event_lists_drop(&lists, front);
    struct slice left = event_lists_view(&lists);
#define CHECK_COUNT(name, ...) assert_int_equal(left.name.count + front.name.count, 2 * EVENTS);
    EVENT_STREAMS(CHECK_COUNT)
    assert_int_equal(slice_extent(&left).start_ns, TIMES / 2 + 1);
    assert_int_equal(slice_extent(&left).end_ns, TIMES);
    event_lists_free(&lists);
    event_lists_free(&more);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_stream_is_sorted_and_cut_at_the_same_instants),
        cmocka_unit_test(dropping_the_front_leaves_the_later_events_of_every_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
