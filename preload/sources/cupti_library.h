/* Finds and opens libcupti. The shim is not linked to it, so one shim works with every CUDA version, and without
 * CUDA. */
#ifndef ZERNEL_SOURCES_CUPTI_LIBRARY_H
#define ZERNEL_SOURCES_CUPTI_LIBRARY_H

#include <cupti.h>
#include <stdbool.h>

#define CUPTI_FUNCTIONS(X)               \
    X(cuptiActivityDisable)              \
    X(cuptiActivityEnable)               \
    X(cuptiActivityEnableAndDump)        \
    X(cuptiActivityFlushAll)             \
    X(cuptiActivityGetAttribute)         \
    X(cuptiActivityGetNextRecord)        \
    X(cuptiActivityGetNumDroppedRecords) \
    X(cuptiActivityRegisterCallbacks)    \
    X(cuptiActivitySetAttribute)         \
    X(cuptiEnableCallback)               \
    X(cuptiGetCallbackName)              \
    X(cuptiGetResultString)              \
    X(cuptiGetTimestamp)                 \
    X(cuptiGetVersion)                   \
    X(cuptiSubscribe)                    \
    X(cuptiUnsubscribe)

/* Up to 12.9, cuptiGetVersion gives a serial number. Since then it encodes the version: 130200 is 13.2. */
enum { CUPTI_12_1 = 18, CUPTI_14_0 = 140000 };

#define CUPTI_DECLARE(name) __typeof__(&name) name;
extern struct cupti_functions {
    CUPTI_FUNCTIONS(CUPTI_DECLARE)
    uint32_t version;
} cupti;

/* Fills in `cupti`. On failure it prints a warning and returns false. */
bool cupti_library_open(void);

#endif
