#include "analysis/summary.h"

int work_compare(const struct work *a, const struct work *b) {
    return COMPARE(b->gpu_ns, a->gpu_ns) ?: COMPARE(b->calls, a->calls);
}

static int functions_by_time(const void *left, const void *right) {
    const struct function_summary *a = left, *b = right;
    return work_compare(&a->self, &b->self) ?: work_compare(&a->total, &b->total) ?: strcmp(a->site->label, b->site->label);
}

static int operators_by_time(const void *left, const void *right) {
    const struct operator_summary *a = left, *b = right;
    return work_compare(&a->work, &b->work) ?: strcmp(a->outer, b->outer) ?: strcmp(a->name, b->name) ?: COMPARE(a->backward, b->backward);
}

static int ranges_by_time(const void *left, const void *right) {
    const struct range_summary *a = left, *b = right;
    return work_compare(&a->total, &b->total) ?: COMPARE(a->depth, b->depth) ?: COMPARE(b->host_ns, a->host_ns) ?: strcmp(a->path, b->path);
}

void hotspot_summary_sort(struct hotspot_summary *hotspots) {
    array_keep_if(function, &hotspots->functions, function->site);
    array_sort(&hotspots->functions, functions_by_time);
    array_sort(&hotspots->operators, operators_by_time);
    array_sort(&hotspots->ranges, ranges_by_time);
}

void hotspot_summary_free(struct hotspot_summary *hotspots) {
    array_free(&hotspots->functions);
    array_free(&hotspots->operators);
    array_free(&hotspots->ranges);
    strtab_free(&hotspots->operator_keys);
    strtab_free(&hotspots->range_keys);
}
