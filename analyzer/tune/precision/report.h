/* The report of `zernel optimize precision`. */
#pragma once

#include "report/report.h"
#include "tune/precision/precision_choice.h"

void report_precision(struct report *report, const struct summary *summary, const struct precision_choice *choice);
