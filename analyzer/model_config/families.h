/* What each model_type's code is like, and the defaults of its config class. Adding one means a row in families.c. */
#pragma once

#include "model_config/model_config.h"

/* NULL if it has no row. Dimensions of 0 must come from the config, or follow from the others. */
const struct model_config *model_family(const char *model_type);
