/* The limits that all importers share. docs/inputs.md states these, and each format's own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/strtab.h"

enum {
    MAX_LOADED_GIB = 8, /* of a file that is loaded whole, once it is decompressed */
    MAX_NAME_MIB = 1,   /* the longest real names, of templated kernels, take some tens of KiB */
    MAX_LABEL_BYTES = 4096,
    MAX_DEVICE_ID = 63, /* the analyses keep figures for every step on each device */
    MAX_DEVICES = MAX_DEVICE_ID + 1,
};

#define MAX_LOADED_BYTES ((int64_t)MAX_LOADED_GIB << 30)
#define MAX_NAME_BYTES ((size_t)MAX_NAME_MIB << 20)

/* A label is the name of a range, operator, function, file or module. The report repeats one in every site that it is
 * part of, so a long one is cut. */
static inline uint32_t label_intern(struct strtab *strings, const char *text, size_t length) {
    return strtab_intern(strings, text, strnlen(text, length < MAX_LABEL_BYTES ? length : MAX_LABEL_BYTES));
}

static inline uint32_t label_id(struct strtab *strings, const char *text) {
    return label_intern(strings, text, MAX_LABEL_BYTES);
}
