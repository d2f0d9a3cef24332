#include "job/task.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "runs/identity.h"

/* The innermost launcher comes first, since mpirun may itself run under Slurm. A Slurm batch script is not a task. */
static const struct launcher {
    const char *index, *count;
    const char *node_index, *node_count;
    const char *node_list; /* the node's tasks, separated by commas, if no variable counts them */
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", NULL},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", NULL},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_GTIDS"},
};

static int64_t number_in(const char *variable) {
    return fact_number(getenv(variable) ?: "", -1);
}

static int64_t items_in(const char *variable) {
    int64_t count = 0;
    for (const char *comma = getenv(variable); comma && *comma; comma = strchr(comma + 1, ','))
        count++;
    return count;
}

struct task_index task_index_find(bool on_node) {
    for (const struct launcher *launcher = launchers; launcher < launchers + COUNT_OF(launchers); launcher++) {
        int64_t index = number_in(on_node ? launcher->node_index : launcher->index);
        int64_t count = number_in(launcher->count);
        if (on_node && count > 0)
            count = launcher->node_list ? items_in(launcher->node_list) : number_in(launcher->node_count);
        if (index >= 0 && index < count)
            return (struct task_index){(size_t)index, (size_t)count};
    }
    return (struct task_index){0, 1};
}
