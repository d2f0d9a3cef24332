#include "cli/selection_options.h"

#include "base/number_list.h"

static const struct {
    const char *name;
    double ns;
} units[] = {{"", 1e9},   {"ns", 1},     {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
             {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}};

/* Longer durations are clamped to this, so that adding one to a time cannot overflow. */
static const int64_t LONGEST_NS = EVENT_VALUE_MAX / 2;

/* Returns a negative number if the text is not a duration. */
static int64_t duration_of(const char *text) {
    char *unit;
    long double number = strtold(text, &unit);
    if (unit == text || unit > text + strspn(text, "0123456789."))
        return -1;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return (int64_t)MIN(number * units[i].ns + 0.5, (long double)LONGEST_NS);
    return -1;
}

const char *option_duration(void *field, const char *value) {
    return (*(int64_t *)field = duration_of(value)) > 0 ? NULL : "a length of time, such as 30, 2.5s, 400ms or 10m";
}

const char *option_moment(void *field, const char *value) {
    struct moment *moment = field;
    if (value[0] == '@' && value[1] && !value[1 + strspn(value + 1, "0123456789")])
        *moment = (struct moment){MOMENT_ON_CLOCK, MIN(strtoll(value + 1, NULL, 10), EVENT_VALUE_MAX)};
    else
        *moment = (struct moment){MOMENT_AFTER_START, duration_of(value)};
    return moment->ns >= 0 ? NULL : "a time after the start, such as 30, 2.5s, 400ms or 10m";
}

const char *option_number_list(void *field, const char *value) {
    *(const char **)field = value;
    return number_list_is_valid(value) ? NULL : "numbers, such as 3, 0,2, 4-7 or 10-";
}

const char *option_step_source(void *field, const char *value) {
    static const char *const names[] = {
        [STEP_SOURCE_AUTO] = "auto", [STEP_SOURCE_MARKS] = "marks", [STEP_SOURCE_DETECT] = "detect"};
    for (size_t source = 0; source < COUNT_OF(names); source++) {
        if (strcmp(value, names[source]) == 0) {
            *(enum step_source *)field = (enum step_source)source;
            return NULL;
        }
    }
    return "auto, marks or detect";
}

int selection_check(const struct run_options *options, struct error *err) {
    if (options->steps.range && options->steps.source == STEP_SOURCE_DETECT)
        return error_set(err, "--step-range names marks, which --step-source detect ignores; give only one");

    const struct selection *selection = &options->selection;
    struct moment from = selection->from, to = selection->to;
    if (selection->last_ns && (from.kind || to.kind))
        return error_set(err, "--last cannot be given with --from or --to");
    if (to.kind && (!from.kind || from.kind == to.kind) && to.ns <= from.ns)
        return error_set(err, "--to must be later than %s", from.kind ? "--from" : "the start");
    return 0;
}
