#include "base/number_list.h"
#include "findings/rules/numa.h"
#include "report/sections.h"
#include "tune/tune.h"

/* Where a process may run, as seen from its GPU. */
enum placement { PLACEMENT_UNKNOWN, PLACEMENT_LOCAL, PLACEMENT_UNBOUND, PLACEMENT_REMOTE, PLACEMENT_COUNT };

static enum placement placement_of(const struct environment_gpu *gpu) {
    if (!gpu->local_cpus || !gpu->allowed_cpus)
        return PLACEMENT_UNKNOWN;
    if (gpu->is_remote)
        return PLACEMENT_REMOTE;
    return number_list_covers(gpu->local_cpus, gpu->allowed_cpus) ? PLACEMENT_LOCAL : PLACEMENT_UNBOUND;
}

static const char *binding_of(struct report *report, const struct environment_gpu *gpu) {
    return gpu->numa_node == UNKNOWN ? NULL : numa_binding(gpu->numa_node, &report->arena);
}

static void add_gpus(struct report *report, const struct environment *environment, const struct summary *summary) {
    static const char *const placements[PLACEMENT_COUNT] = {NULL, "local", "unbound", "remote"};
    static const struct column columns[] = {
        PROCESS_COLUMNS,
        {"device", "GPU", .type = COLUMN_ID},
        {"name", "Name", .type = COLUMN_TEXT, .expendable = 2, .sparse = true},
        {"pci_address", "PCI address", .type = COLUMN_TEXT, .expendable = 1, .sparse = true},
        {"numa_node", "Node", .type = COLUMN_ID, .sparse = true},
        {"local_cpus", "Its CPUs", .type = COLUMN_TEXT, .sparse = true},
        {"allowed_cpus", "May run on", .type = COLUMN_TEXT, .sparse = true},
        {"placement", "Placement", .type = COLUMN_TEXT, .sparse = true},
        {"binding", NULL, .type = COLUMN_CODE},
    };
    struct table *table = report_add_table(report, columns, .key = "gpus", .title = "GPUs");
    array_each(gpu, &environment->gpus) {
        table_add_row(table, ENVIRONMENT_GPU_CELLS(report, summary, gpu), TEXT(gpu->name), TEXT(gpu->pci_address),
                      NUMBER(gpu->numa_node), TEXT(gpu->local_cpus), TEXT(gpu->allowed_cpus),
                      TEXT(placements[placement_of(gpu)]), TEXT(binding_of(report, gpu)));
    }
}

static bool needs_binding(const struct environment_gpu *gpu) {
    return gpu->numa_node != UNKNOWN && placement_of(gpu) != PLACEMENT_LOCAL;
}

static void add_bindings(struct report *report, const struct environment *environment, const struct summary *summary) {
    static const struct column columns[] = {{NULL, "For", .type = COLUMN_PROSE}, {NULL, "", .type = COLUMN_CODE}};
    struct table *table = report_add_table(report, columns, .title = "Bindings", .shape = TABLE_CARDS);
    bool has_ranks = !environment->is_from_trace && environment->gpus.count > 1;
    array_each(gpu, &environment->gpus) {
        has_ranks |= gpu->process && gpu->process->world_size > 1;
        if (needs_binding(gpu))
            table_add_row(table, TEXT(gpu_in_words(report, summary, gpu->process, gpu->device)),
                          TEXT(binding_of(report, gpu)));
    }
    if (table->cells.count && has_ranks && version_number(environment->pytorch ?: "") >= PYTORCH_WITH_NUMA_BINDING)
        table_add_row(table, TEXT("Or every rank at once"), TEXT(TORCHRUN_BINDING));
    table->footnote = "Under a scheduler, numactl can choose only among the CPUs granted: ask for those near the GPU.";
}

static void headline_placement(struct report *report, const struct environment *environment) {
    size_t counts[PLACEMENT_COUNT] = {0}, located = 0, gpus = environment->gpus.count;
    array_each(gpu, &environment->gpus) {
        counts[placement_of(gpu)]++;
        located += gpu->numa_node != UNKNOWN;
    }
    if (!environment->is_from_trace && environment->nodes.count == 1)
        HEADLINE(report, "This machine has one NUMA node, so there is nothing to bind.");
    else if (gpus && !located)
        HEADLINE(report,
                 environment->is_from_trace
                     ? "The trace gives no GPU's NUMA node: the machine may have just one, or the trace no telemetry. "
                       "With no job, `zernel optimize numa` reads the machine itself."
                     : "The kernel does not say which NUMA node any GPU is on, as is usual in a virtual machine.");
    else if (gpus && counts[PLACEMENT_LOCAL] == gpus)
        HEADLINE(report, "Every GPU is driven from its own NUMA node, so there is nothing to change.");
    if (environment->no_gpu)
        HEADLINE(report, "There is no GPU: %s.", environment->no_gpu);
    if (counts[PLACEMENT_REMOTE])
        HEADLINE(report, "GPUs whose process may run on no CPU of their node: %zu of %zu.", counts[PLACEMENT_REMOTE],
                 gpus);
    if (counts[PLACEMENT_UNBOUND])
        HEADLINE(
            report,
            "GPUs whose process may stray from their node: %zu of %zu. Binding helps most where copies take much of a step.",
            counts[PLACEMENT_UNBOUND], gpus);
}

int optimize_numa(struct job *job, struct report *report, struct error *err) {
    /* A process's CPUs are known only from samples, which a short run would otherwise lack. */
    job->launch.setting = "ZERNEL_TELEMETRY=100ms";
    bool has_job = job->workload.kind != WORKLOAD_NONE;
    const struct run_result *run = has_job ? job_analyze(job, NULL, err) : job_new_run(job);
    if (!run)
        return -1;
    const struct environment *environment = job_environment(job, has_job ? run : NULL);
    report_cautions(report, run);
    report->simulated |= environment->is_simulated;
    headline_placement(report, environment);
    struct table *nodes = report_numa_nodes(report, environment);
    nodes->footnote = environment->is_from_trace ? "A trace tells only of the nodes that its GPUs are on." : NULL;
    add_gpus(report, environment, &run->summary);
    add_bindings(report, environment, &run->summary);
    report_findings_among(report, run, "numa");
    return 0;
}
