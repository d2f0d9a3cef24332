/* Writes the report's part of a page: JSON for page/data.js, and the headline for a viewer that runs no
 * scripts. Tables are written by column, and each distinct string once. */
#pragma once

#include <stdio.h>

#include "report/report.h"

struct html_limits {
    size_t rows, chart_rows;
    size_t text_bytes; /* of a name; prose may be a few times as long */
};

void html_write_data(const struct report *report, const struct html_limits *limits, size_t top, FILE *out);
