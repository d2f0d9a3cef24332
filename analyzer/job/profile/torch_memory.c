#include "job/profile/torch_memory.h"

#include <stdio.h>

#include "base/embed.h"

EMBED(hook, "analyzer/job/profile/torch_memory.py");

const char *torch_memory_hook(void) {
    return hook;
}

void torch_memory_read(const char *folder, const struct summary *summary, torch_memory_list *list) {
    struct arena arena = {0};
    array_each(process, &summary->processes) {
        FILE *file = fopen(arena_printf(&arena, "%s/torch-memory.%ld", folder, (*process)->pid), "re");
        struct torch_memory row = {.process = *process};
        while (file && fscanf(file, "%ld %ld %ld %ld %ld", &row.device, &row.peak_allocated_bytes, &row.allocated_bytes,
                              &row.peak_reserved_bytes, &row.reserved_bytes) == 5)
            array_push(list, row);
        if (file)
            fclose(file);
    }
    arena_free(&arena);
}
