/* The report of `zernel optimize sweep`, which may be unfinished. */
#pragma once

#include "report/report.h"
#include "tune/sweep/sweep.h"

void report_sweep(struct report *report, const struct sweep *sweep);

/* Returns "1,250 samples/s, 12.8 ms a step, peak 3.20 GiB", or why the run gave no figures. */
const char *trial_in_words(const struct trial *trial, struct arena *arena);
