#include "cli/sizing_options.h"

#include "base/text.h"

/* A GPU sold as 80 GB has 80 GiB, or nearly, so every spelling is a power of two. */
const char *option_capacity(void *field, const char *value) {
    static const char UNITS[] = "MGT";
    char *unit;
    double bytes = strtod(value, &unit);
    const char *power = *unit ? strchr(UNITS, *unit & ~0x20) : NULL;
    bool has_unit = power && *power && (!unit[1] || !strcasecmp(unit + 1, "B") || !strcasecmp(unit + 1, "iB"));
    bytes = has_unit ? ldexp(bytes, 20 + 10 * (int)(power - UNITS)) : 0;
    if (!(bytes >= 0x1p20 && bytes <= 0x1p44))
        return "a size from 1M to 16T, such as 80G";
    *(int64_t *)field = (int64_t)bytes;
    return NULL;
}

const char *option_optimizer(void *field, const char *value) {
    return (*(const struct optimizer **)field = optimizer_named(value)) ? NULL : OPTIMIZER_NAMES;
}

const char *option_weight_bits(void *field, const char *value) {
    return name_is_among(value, "32 16 8 4") ? option_count(field, value) : "32, 16, 8 or 4";
}
