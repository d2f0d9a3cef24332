/* Whole numbers as a user lists them: "3", "0,2", "4-7", "10-". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool number_list_is_valid(const char *list);

/* The list must be valid, or NULL, which holds everything. O(length). */
bool number_list_holds(const char *list, int64_t number);

/* Whether two lists have a number in common. Both must be valid and ascending. O(length). */
bool number_lists_meet(const char *one, const char *other);

/* Whether one list holds all of another. Both must be as Linux writes them: ascending, with no ranges that touch. */
bool number_list_covers(const char *whole, const char *part);
