/* Encodes UTF-8. wcrtomb is not used, as it depends on the job's locale, which is often "C". */
#ifndef ZERNEL_RECORD_UTF8_H
#define ZERNEL_RECORD_UTF8_H

#include <stddef.h>
#include <stdint.h>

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

#endif
