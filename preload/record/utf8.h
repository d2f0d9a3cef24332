/* Encodes UTF-8. wcrtomb is not used, as it depends on the job's locale, which is often "C". */
#ifndef ZERNEL_RECORD_UTF8_H
#define ZERNEL_RECORD_UTF8_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { UTF8_MAX_BYTES = 4 };

/* Returns the bytes written. */
static inline size_t utf8_encode(char *out, uint32_t point) {
    /* Python keeps a file name's undecodable bytes as the surrogates from U+DC80. */
    if (point < 0x80 || point - 0xDC80 < 0x80) {
        *out = (char)point;
        return 1;
    }
    size_t count = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = count - 1; i; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3F));
    *out = (char)(0xFF00 >> count | point);
    return count;
}

/* Encodes code points of `unit_bytes` each, as many as fit and up to any NUL. Returns the bytes written. */
static inline size_t utf8_encode_units(char *out, size_t capacity, const char *units, size_t count, size_t unit_bytes) {
    size_t used = 0;
    for (size_t i = 0; i < count && used + UTF8_MAX_BYTES <= capacity; i++) {
        uint32_t point = 0;
        memcpy(&point, units + i * unit_bytes, unit_bytes);
        used += utf8_encode(out + used, point);
    }
    return strnlen(out, used);
}

#endif
