/* What is known to go wrong in each version of CUPTI. cupti_defects.c has the table, and what the shim does instead. */
#ifndef ZERNEL_SOURCES_CUPTI_DEFECTS_H
#define ZERNEL_SOURCES_CUPTI_DEFECTS_H

#include <stdbool.h>

enum cupti_defect {
    CUPTI_GRAPH_TRACE_CRASHES,
    CUPTI_REFUSAL_CRASHES,
    CUPTI_DISABLING_DEADLOCKS,
    CUPTI_FLUSH_CRASHES,
    CUPTI_LATER_GRAPH_IDS_ARE_WRONG,
    CUPTI_CPU_USE_GROWS,
    CUPTI_NAMES_GO_STALE,
    CUPTI_DEVICE_MEMORY_GROWS,
};

/* The library must be open. */
bool cupti_has_defect(enum cupti_defect defect);

#endif
