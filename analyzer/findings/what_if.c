#include "findings/what_if.h"

#include <fnmatch.h>

#include "base/text.h"
#include "findings/registry.h"

static const double MAX_FACTOR = 1e6;

static const char *parse_fix(struct arena *arena, struct what_if *what_if, const char *id) {
    what_if->kind = strcmp(id, "all") == 0 ? WHAT_IF_ALL_FIXES : WHAT_IF_FIX;
    if (what_if->kind == WHAT_IF_ALL_FIXES)
        return NULL;
    const char *choices = "fix=all, or a finding's id";
    for (; what_if->index < RULE_COUNT; what_if->index++) {
        if (all_rules[what_if->index]->checks_whole_run)
            continue;
        if (strcmp(id, all_rules[what_if->index]->id) == 0)
            return NULL;
        choices = arena_printf(arena, "%s%s%s", choices, what_if->index ? ", " : " (", all_rules[what_if->index]->id);
    }
    return arena_printf(arena, "%s)", choices);
}

static void parse_target(struct what_if *what_if, const char *target) {
    static const char *const classes[] = {
        [WHAT_IF_KERNELS] = "kernels", [WHAT_IF_HOST] = "host", [WHAT_IF_COPIES] = "copies"};
    for (what_if->kind = 0; what_if->kind < COUNT_OF(classes); what_if->kind++)
        if (classes[what_if->kind] && strcmp(target, classes[what_if->kind]) == 0)
            return;
    what_if->kind = WHAT_IF_CATEGORY;
    for (; what_if->index < CATEGORY_COUNT; what_if->index++)
        if (strcmp(target, category_name((enum kernel_category)what_if->index)) == 0)
            return;
    what_if->kind = WHAT_IF_KERNEL;
    what_if->pattern = text_starts_with(target, "kernel:") ? target + strlen("kernel:") : target;
}

static const char *add_one(struct what_ifs *what_ifs, const char *text, size_t length) {
    static const char FORM[] =
        "a change like kernels=2x, host=1.5x, copies=2x, matmul=3x, KERNEL=2x or fix=input-stall";
    struct what_if what_if = {.text = arena_strndup(&what_ifs->arena, text, length)};
    char *target = arena_strdup(&what_ifs->arena, what_if.text), *value = strrchr(target, '='), *unit;
    if (!value || value == target)
        return FORM;
    *value++ = 0;
    if (strcmp(target, "fix") == 0) {
        const char *wanted = parse_fix(&what_ifs->arena, &what_if, value);
        if (wanted)
            return wanted;
    } else {
        what_if.speed = strtod(value, &unit);
        parse_target(&what_if, target);
        if (unit == value || unit > value + strcspn(value, "xX") || (*unit && strcasecmp(unit, "x") != 0) ||
            (what_if.pattern && !*what_if.pattern))
            return FORM;
        if (!(what_if.speed >= 1 / MAX_FACTOR && what_if.speed <= MAX_FACTOR))
            return "a speed from 0.000001x to 1000000x";
    }
    array_push(&what_ifs->list, what_if);
    return NULL;
}

/* A kernel's name may have commas, so only one that follows a value ends a change. */
const char *what_ifs_add(struct what_ifs *what_ifs, const char *text) {
    for (;;) {
        const char *end = strchrnul(strchrnul(text, '='), ','), *wanted = add_one(what_ifs, text, (size_t)(end - text));
        if (wanted || !*end)
            return wanted;
        text = end + 1 + strspn(end + 1, " ");
    }
}

static bool is_named(const char *pattern, const char *name) {
    return strstr(name, pattern) || fnmatch(pattern, name, 0) == 0;
}

static bool matches_kernel(const struct what_if *what_if, const struct kernel_facts *kernel) {
    if (what_if->kind == WHAT_IF_KERNEL)
        return is_named(what_if->pattern, kernel->name) || is_named(what_if->pattern, kernel->short_name);
    return what_if->kind == WHAT_IF_KERNELS ||
           (what_if->kind == WHAT_IF_CATEGORY && kernel->category == what_if->index);
}

/* How many of the run's kernels a change matches, and their share of kernel time. */
static size_t count_matches(const struct what_if *what_if, const struct summary *summary, double *share) {
    size_t count = 0;
    double matched_ns = 0, all_ns = 0;
    array_each(kernel, &summary->kernels) {
        bool matches = matches_kernel(what_if, kernel->facts);
        count += matches;
        matched_ns += matches ? (double)kernel->durations.total : 0;
        all_ns += (double)kernel->durations.total;
    }
    *share = matched_ns / MAX(all_ns, 1);
    return count;
}

const char *what_ifs_matches_in_words(const struct what_ifs *what_ifs, const struct summary *summary,
                                      struct arena *arena) {
    const char *text = "";
    array_each(what_if, &what_ifs->list) {
        double share;
        size_t count = what_if->kind == WHAT_IF_KERNEL ? count_matches(what_if, summary, &share) : 0;
        if (count)
            text = arena_printf(arena, "%s '%s' matches %zu of %zu kernels, with %s of kernel time.", text,
                                what_if->pattern, count, summary->kernels.count, units_share(share).text);
    }
    return text;
}

int what_ifs_check(const struct what_ifs *what_ifs, const struct summary *summary, struct error *err) {
    array_each(what_if, &what_ifs->list) {
        double share;
        if ((what_if->kind == WHAT_IF_KERNEL || what_if->kind == WHAT_IF_CATEGORY) &&
            !count_matches(what_if, summary, &share))
            return error_set(err,
                             "--what-if %s matches no kernel of this trace; --section kernels,categories lists them",
                             what_if->text);
    }
    return 0;
}

static void edit_ops(const struct what_if *what_if, const struct window *window, struct edits *edits) {
    enum { UNTRIED, DIFFERS, MATCHES };
    ARRAY(uint8_t) by_name = {0};
    for (size_t i = 0; i < window->events.ops.count; i++) {
        const struct op *op = &window->events.ops.items[i];
        uint8_t *known = array_at(&by_name, op->name);
        if (op->kind == OP_KERNEL && *known == UNTRIED)
            *known = matches_kernel(what_if, window->op_facts[i].kernel) ? MATCHES : DIFFERS;
        if (op->kind == OP_KERNEL ? *known == MATCHES : op->kind == OP_COPY && what_if->kind == WHAT_IF_COPIES)
            edit_scale(edits, EDIT_SCALE_OP, i, EXACTLY(1 / what_if->speed));
    }
    array_free(&by_name);
}

void what_ifs_edit(const struct what_ifs *what_ifs, const struct window *window, struct edits *edits) {
    edits->compounds = true;
    array_each(what_if, &what_ifs->list) {
        if (what_if->kind == WHAT_IF_HOST)
            edit_scale(edits, EDIT_SCALE_HOST, 0, EXACTLY(1 / what_if->speed));
        else if (what_if->speed)
            edit_ops(what_if, window, edits);
    }
}

void what_ifs_free(struct what_ifs *what_ifs) {
    array_free(&what_ifs->list);
    arena_free(&what_ifs->arena);
}
