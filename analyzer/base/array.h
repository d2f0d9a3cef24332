/* Flat growable arrays of any type. A zeroed array is empty. Growth moves the items, so hold indices rather than
 * pointers across it. The macros take a pointer to the array and evaluate it more than once. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

#define ARRAY(type)             \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define array_item_size(array) sizeof(__typeof__(*(array)->items))

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size) __attribute__((returns_nonnull));

#define array_reserve(array, wanted)        \
    ((void)((wanted) > (array)->capacity && \
            ((array)->items = array_grow((array)->items, &(array)->capacity, (wanted), array_item_size(array)))))

/* Appends a value, and gives a pointer to the new item: `array_push(&calls, (struct call){...})`. */
#define array_push(array, ...)                               \
    ({                                                       \
        __typeof__(*(array)->items) pushed_ = (__VA_ARGS__); \
        array_reserve(array, (array)->count + 1);            \
        (array)->items[(array)->count++] = pushed_;          \
        array_last(array);                                   \
    })

/* Appends all of anything with `items` and `count`. */
#define array_append(array, more)                                                                           \
    do {                                                                                                    \
        array_reserve(array, (array)->count + (more)->count);                                               \
        if ((more)->count)                                                                                  \
            memcpy((array)->items + (array)->count, (more)->items, (more)->count * array_item_size(array)); \
        (array)->count += (more)->count;                                                                    \
    } while (0)

/* A pointer to item `index`, after extending the array with zeroed items to reach it: a table keyed by dense ids. */
#define array_at(array, index)                                                                                  \
    ({                                                                                                          \
        size_t index_ = (index);                                                                                \
        if (index_ >= (array)->count) {                                                                         \
            array_reserve(array, index_ + 1);                                                                   \
            memset((array)->items + (array)->count, 0, (index_ + 1 - (array)->count) * array_item_size(array)); \
            (array)->count = index_ + 1;                                                                        \
        }                                                                                                       \
        &(array)->items[index_];                                                                                \
    })

/* Removes the first `dropped` items. O(the rest). */
#define array_drop_front(array, dropped)                                               \
    ((dropped) ? (void)memmove((array)->items, (array)->items + (dropped),             \
                               ((array)->count -= (dropped)) * array_item_size(array)) \
               : (void)0)

/* Keeps, in order, the items for which the condition holds. It sees each as the pointer `item`. */
#define array_keep_if(item, array, condition)      \
    do {                                           \
        size_t kept_ = 0;                          \
        array_each(item, array) {                  \
            if (condition)                         \
                (array)->items[kept_++] = *(item); \
        }                                          \
        (array)->count = kept_;                    \
    } while (0)

/* Gives the first item for which the condition holds, or NULL. */
#define array_find(item, array, condition)          \
    ({                                              \
        __typeof__(&*(array)->items) found_ = NULL; \
        array_each(item, array) {                   \
            if (condition) {                        \
                found_ = item;                      \
                break;                              \
            }                                       \
        }                                           \
        found_;                                     \
    })

/* Gives the first item with the largest integer key, of those for which the condition holds; or NULL. */
#define array_max_by(item, array, condition, key)           \
    ({                                                      \
        __typeof__(&*(array)->items) best_ = NULL;          \
        int64_t most_ = 0;                                  \
        array_each(item, array) {                           \
            if ((condition) && (!best_ || (key) > most_)) { \
                best_ = item;                               \
                most_ = (key);                              \
            }                                               \
        }                                                   \
        best_;                                              \
    })

#define array_count_if(item, array, condition) \
    ({                                         \
        size_t count_ = 0;                     \
        array_each(item, array) {              \
            count_ += (condition) ? 1 : 0;     \
        }                                      \
        count_;                                \
    })

/* Adds up an int64_t of each item, as `accumulate` does. */
#define array_sum(item, array, value) \
    ({                                \
        int64_t sum_ = 0;             \
        array_each(item, array) {     \
            accumulate(&sum_, value); \
        }                             \
        sum_;                         \
    })

#define array_sum_real(item, array, value) \
    ({                                     \
        double sum_ = 0;                   \
        array_each(item, array) {          \
            sum_ += (value);               \
        }                                  \
        sum_;                              \
    })

/* Binary search: counts the indices below `count` for which the condition holds. They must come before all the rest. */
#define partition_point(index, count, condition)      \
    ({                                                \
        size_t low_ = 0, high_ = (count);             \
        while (low_ < high_) {                        \
            size_t index = low_ + (high_ - low_) / 2; \
            if (condition)                            \
                low_ = index + 1;                     \
            else                                      \
                high_ = index;                        \
        }                                             \
        low_;                                         \
    })

#define array_last(array) (&(array)->items[(array)->count - 1])

/* Declares `item`, a pointer to each item in turn. Works on anything with `items` and `count`. */
#define array_each(item, array) \
    for (__typeof__(&*(array)->items) item = (array)->items; item && item < (array)->items + (array)->count; item++)

/* These let the macros that only read an array take a pointer and a count, or a C array. */
#define array_view(first, length)    \
    (&(struct {                      \
        __typeof__(&*(first)) items; \
        size_t count;                \
    }){first, length})
#define array_of(table) array_view(table, COUNT_OF(table))

/* Not stable: the comparison must break its own ties. */
#define array_sort(array, compare) \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, array_item_size(array), compare) : (void)0)

/* Sorts the array, and calls `merge(first, other)` to add each run of equal items to its first. */
#define array_merge_equal(array, compare, merge)                          \
    do {                                                                  \
        array_sort(array, compare);                                       \
        size_t kept_ = 0;                                                 \
        array_each(item_, array) {                                        \
            if (kept_ && compare(&(array)->items[kept_ - 1], item_) == 0) \
                merge(&(array)->items[kept_ - 1], item_);                 \
            else                                                          \
                (array)->items[kept_++] = *item_;                         \
        }                                                                 \
        (array)->count = kept_;                                           \
    } while (0)

#define array_free(array) (free((array)->items), (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

/* Releases each item with this expression, and then frees the array. */
#define array_free_each(item, array, release) \
    do {                                      \
        array_each(item, array) {             \
            release;                          \
        }                                     \
        array_free(array);                    \
    } while (0)
