#include "findings/registry.h"

#define RULE_ROW(name) &rule_##name,
const struct rule *const all_rules[RULE_COUNT] = {RULES(RULE_ROW)};

const struct rule *rule_named(const char *id) {
    static const struct rule unknown;
    for (size_t i = 0; i < RULE_COUNT; i++)
        if (strcmp(all_rules[i]->id, id) == 0)
            return all_rules[i];
    return &unknown;
}

const char *precision_choices_note(struct precision_choices choices) {
    if (!choices.wants_fp32)
        return NULL;
    return choices.turns_tf32_off ? "The job asks for full FP32, so neither TF32 nor autocast is advised."
                                  : "The job asks for full FP32 in places, so TF32 is not advised.";
}

const char *rule_share_in_words(const struct rule_context *context, int64_t ns) {
    return rule_printf(context, "%s of the %s", units_share((double)ns / (double)MAX(context->step.ns, 1)).text,
                       context->step.group ? "step" : "window");
}

const char *job_variable(const struct rule_context *context, const char *name) {
    return named_text_find(&context->process->environment, name);
}

const char *advice_since(const struct rule_context *context, int version, const char *advice) {
    if (context->platform.pytorch_version >= version)
        return advice;
    return rule_printf(context, "%s This needs PyTorch %d.%d or later.", advice, version / 100, version % 100);
}

uint32_t job_roles(const struct rule_context *context) {
    const struct window *window = context->window;
    uint32_t roles = 0;
    for (size_t i = 0; context->step.timeline && i < context->step.timeline->steps.count; i++)
        roles |= context->step.timeline->steps.items[i].roles;
    for (size_t i = 0; i < window->events.calls.count; i++)
        roles |= window->call_facts[i].roles;
    for (size_t i = 0; i < window->events.ops.count; i++)
        roles |= window->op_facts[i].roles;
    return roles;
}

void site_tally_add(struct site_tally *tally, const struct site *site, int64_t weight) {
    struct site_weight *entry =
        array_at(&tally->sites, idmap_row(&tally->positions, (uintptr_t)site, tally->sites.count));
    entry->site = site;
    accumulate(&entry->weight, weight);
}

const struct site *site_tally_finish(struct site_tally *tally) {
    struct site_weight top = {0};
    array_each(entry, &tally->sites) {
        if (!top.site ||
            (COMPARE(site_has_stack(entry->site), site_has_stack(top.site)) ?: COMPARE(entry->weight, top.weight)) > 0)
            top = *entry;
    }
    array_free(&tally->sites);
    idmap_free(&tally->positions);
    return top.site;
}
