#include "findings/registry.h"

#define RULE_ROW(name) &rule_##name,
const struct rule *const all_rules[RULE_COUNT] = {RULES(RULE_ROW)};
