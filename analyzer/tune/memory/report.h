/* The report of `zernel optimize memory`. */
#pragma once

#include "report/report.h"
#include "tune/memory/allocator_choice.h"

/* With no job, `summary` is NULL. */
void report_allocator(struct report *report, const struct summary *summary, const struct allocator_choice *choice);
