#include "knowledge/operator_name.h"

#include <string.h>

#include "base/text.h"

enum loader_range loader_range_of(const char *range) {
    if (!text_starts_with(range, "enumerate(DataLoader)"))
        return LOADER_NONE;
    return strstr(range, "MultiProcessing") ? LOADER_WITH_WORKERS : LOADER_IN_PROCESS;
}
