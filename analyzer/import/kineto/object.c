#include <ctype.h>

#include "base/numbers.h"
#include "import/kineto/parse.h"
#include "model/events.h"

_Static_assert(FIELD_COUNT <= 64, "`present` has a bit per field");

const char *object_text(const struct object *object, enum field field) {
    return object->present >> field & 1 ? object->values[field].items : "";
}

int64_t object_integer(const struct object *object, enum field field, int64_t otherwise) {
    const char *text = object_text(object, field);
    if (!*text)
        return otherwise;
    char *end;
    long long value = strtoll(text, &end, 10);
    if (*end == '.' || *end == 'e' || *end == 'E') { /* a tool that rewrote the file made floats of the integers */
        long double real = strtold(text, &end);
        value = real >= -EVENT_VALUE_MAX && real <= EVENT_VALUE_MAX ? (long long)real : INT64_MAX;
    }
    return end == text || *end || value < -EVENT_VALUE_MAX || value > EVENT_VALUE_MAX ? otherwise : value;
}

/* Parses Kineto's usual format, with at most three decimals. This is the hot path, and strtold is slow. */
static int64_t plain_nanoseconds(const char *text) {
    uint64_t value = 0;
    int digits = 0;
    for (; isdigit((unsigned char)*text) && digits < 16; digits++)
        value = value * 10 + (uint64_t)(*text++ - '0');
    bool has_point = *text == '.';
    text += has_point;
    for (int place = 0; place < 3; place++)
        value = value * 10 + (has_point && isdigit((unsigned char)*text) ? (uint64_t)(*text++ - '0') : 0);
    return digits && !*text && value <= EVENT_VALUE_MAX ? (int64_t)value : UNKNOWN;
}

int64_t object_nanoseconds(const struct object *object, enum field field) {
    const char *text = object_text(object, field);
    int64_t value = plain_nanoseconds(text);
    if (value != UNKNOWN)
        return value;

    /* A double would hold an epoch time only to 250 ns. */
    char *end;
    long double real = strtold(text, &end) * 1000;
    return end != text && !*end && real >= 0 && real < EVENT_VALUE_MAX ? (int64_t)(real + 0.5L) : UNKNOWN;
}
