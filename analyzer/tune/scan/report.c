#include "findings/shared/allocator.h"
#include "job/nvml.h"
#include "knowledge/gpu.h"
#include "report/sections.h"
#include "report/view.h"
#include "tune/tune.h"

static bool is_set_to(const struct environment *environment, const char *name, const char *value) {
    return strcmp(named_text_find(&environment->variables, name) ?: "", value) == 0;
}

/* Says whether the job's matmuls and convolutions used TF32. Returns NULL if none was 32-bit. */
static const char *tf32_in_kernels(struct report *report, const struct summary *summary) {
    int64_t ns[PRECISION_COUNT] = {0};
    array_each(kernel, &summary->kernels) {
        if (kernel->facts->category == CATEGORY_MATMUL || kernel->facts->category == CATEGORY_CONVOLUTION)
            accumulate(&ns[kernel->facts->precision], kernel->durations.total);
    }
    if (!ns[PRECISION_TF32])
        return ns[PRECISION_FP32] ? "not used: 32-bit matmuls and convolutions ran in plain FP32" : NULL;
    double share = (double)ns[PRECISION_TF32] / ((double)ns[PRECISION_TF32] + (double)ns[PRECISION_FP32]);
    return report_printf(report, "used for %s of the time in 32-bit matmuls and convolutions", units_share(share).text);
}

static const char *tf32_in_words(struct report *report, const struct environment *environment,
                                 const struct summary *summary) {
    int major = environment->gpus.count ? environment->gpus.items->compute_major : 0;
    if (major && 10 * major < FIRST_WITH_TF32)
        return "this GPU has none";
    if (is_set_to(environment, "NVIDIA_TF32_OVERRIDE", "0"))
        return "turned off by NVIDIA_TF32_OVERRIDE=0";
    if (summary)
        return tf32_in_kernels(report, summary) ?: "not used: no 32-bit matmuls or convolutions were seen";
    if (is_set_to(environment, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1"))
        return "on for PyTorch's matmuls, by TORCH_ALLOW_TF32_CUBLAS_OVERRIDE=1";
    return major ? "available; PyTorch uses it for convolutions, and for matmuls only if a script asks" : NULL;
}

static const char *cpus_in_words(struct report *report, const struct environment *environment) {
    if (isnan(environment->usable_cpus))
        return NULL;
    const char *text = report_printf(report, "%g", environment->usable_cpus);
    if (environment->allowed_cpus)
        text = report_printf(report, "%s, on %s", text, environment->allowed_cpus);
    return isnan(environment->quota_cpus)
               ? text
               : report_printf(report, "%s, with a quota of %g", text, environment->quota_cpus);
}

static const char *numa_in_words(struct report *report, const struct environment *environment) {
    const struct environment_gpu *remote = array_find(gpu, &environment->gpus, gpu->is_remote);
    if (remote)
        return report_printf(report, "GPU %d is on node %ld, and the job may use none of that node's CPUs",
                             remote->device, remote->numa_node);
    size_t count = environment->nodes.count;
    return !count ? NULL
                  : report_printf(report, "%zu node%s%s", count, count == 1 ? "" : "s",
                                  environment->nodes.items->memory_bytes == UNKNOWN ? " with GPUs in use" : "");
}

static void add_settings(struct report *report, const struct environment *environment, const struct summary *summary) {
    static const struct column typed[] = {
        {"source", NULL, .type = COLUMN_TEXT},       {"no_gpu", NULL, .type = COLUMN_TEXT},
        {"driver", NULL, .type = COLUMN_TEXT},       {"cuda", NULL, .type = COLUMN_TEXT},
        {"python", NULL, .type = COLUMN_TEXT},       {"pytorch", NULL, .type = COLUMN_TEXT},
        {"tf32", NULL, .type = COLUMN_TEXT},         {"allocator", NULL, .type = COLUMN_TEXT},
        {"usable_cpus", NULL, .type = COLUMN_SHARE}, {"allowed_cpus", NULL, .type = COLUMN_TEXT},
        {"quota_cpus", NULL, .type = COLUMN_SHARE},
    };
    static const struct column columns[] = {{NULL, "What", .type = COLUMN_TEXT}, {NULL, "Value", .type = COLUMN_PROSE}};
    const char *tf32 = tf32_in_words(report, environment, summary);
    const char *allocator = named_text_find(&environment->variables, ALLOCATOR_OLD_NAME)
                                ?: named_text_find(&environment->variables, ALLOCATOR_NEW_NAME);
    allocator = allocator ?: environment->has_variables ? "default" : NULL;
    table_add_row(report_add_table(report, typed, .key = "environment", .shape = TABLE_RECORD),
                  TEXT(environment->is_from_trace ? "trace" : "machine"), TEXT(environment->no_gpu),
                  TEXT(environment->driver), TEXT(environment->cuda), TEXT(environment->python),
                  TEXT(environment->pytorch), TEXT(tf32), TEXT(allocator), REAL(environment->usable_cpus),
                  TEXT(environment->allowed_cpus), REAL(environment->quota_cpus));

    const char *cuda = environment->cuda ? report_printf(report, "for CUDA %s", environment->cuda) : NULL;
    const struct named_text lines[] = {
        {"Driver", environment->driver && cuda ? report_printf(report, "%s, %s", environment->driver, cuda) : environment->driver ?: cuda},
        {"Python", environment->python},
        {"PyTorch", environment->pytorch ?: environment->python ? "not found" : NULL},
        {"TF32", tf32},
        {"Allocator", allocator},
        {"Usable CPUs", cpus_in_words(report, environment)},
        {"NUMA", numa_in_words(report, environment)},
    };
    struct table *table = report_add_table(
        report, columns, .title = environment->is_from_trace ? "The job's environment" : "This machine's environment");
    if (environment->no_gpu)
        table_add_row(table, TEXT("GPU"), TEXT(report_printf(report, "none: %s", environment->no_gpu)));
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        table_add_row(table, TEXT(lines[i].name), TEXT(lines[i].value ?: "unknown"));
}

static void add_gpus(struct report *report, const struct environment *environment, const struct summary *summary) {
    static const struct column columns[] = {
        PROCESS_COLUMNS,
        {"device", "GPU", .type = COLUMN_ID},
        {"memory_bytes", "Memory", .type = COLUMN_BYTES},
        {"compute_capability", "Compute", .type = COLUMN_FIGURE},
        {"numa_node", "Node", .type = COLUMN_ID, .sparse = true},
        {"local_cpus", "Its CPUs", .type = COLUMN_TEXT, .expendable = 1, .sparse = true},
        {"remote", NULL, .type = COLUMN_FLAG},
        {"name", "Name", .type = COLUMN_TEXT},
    };
    struct table *table = report_add_table(report, columns, .key = "gpus", .title = "GPUs");
    array_each(gpu, &environment->gpus) {
        table_add_row(table, ENVIRONMENT_GPU_CELLS(report, summary, gpu), NUMBER(gpu->memory_bytes),
                      TEXT(gpu->compute_major > 0
                               ? report_printf(report, "%d.%d", gpu->compute_major, gpu->compute_minor)
                               : NULL),
                      NUMBER(gpu->numa_node), TEXT(gpu->local_cpus),
                      NUMBER(gpu->local_cpus && gpu->allowed_cpus ? gpu->is_remote : UNKNOWN), TEXT(gpu->name));
    }
}

static void add_variables(struct report *report, const struct environment *environment) {
    static const struct column columns[] = {
        {"name", "Name", .type = COLUMN_TEXT},
        {"value", "Value", .type = COLUMN_PROSE},
    };
    struct table *table = report_add_table(report, columns, .key = "variables", .title = "Variables");
    array_each(variable, &environment->variables) {
        table_add_row(table, TEXT(variable->name), TEXT(variable->value));
    }
}

/* The summary is that of the environment's trace, or NULL. */
static void report_environment(struct report *report, const struct environment *environment,
                               const struct summary *summary) {
    report->section = "environment";
    add_gpus(report, environment, summary);
    add_settings(report, environment, summary);
    add_variables(report, environment);
    struct table *nodes = report_numa_nodes(report, environment);
    nodes->title = environment->nodes.count > 1 ? nodes->title : NULL;
}

int optimize_scan(struct job *job, struct report *report, struct error *err) {
    if (job->workload.kind == WORKLOAD_NONE) {
        const struct environment *machine = job_environment(job, NULL);
        report_machine_cautions(report, machine);
        report_environment(report, machine, NULL);
        report->closing = "Give a trace, a script or `-- COMMAND` for findings too.";
        return 0;
    }
    const struct run_result *run = job_analyze(job, NULL, err);
    if (!run)
        return -1;
    struct environment *environment = job_environment(job, run);
    if (job->workload.kind == WORKLOAD_SCRIPT) /* a script ran on this machine, but a command may not have */
        environment->driver = nvml_driver_version(&environment->arena);
    report_build(report, run);
    if (report_keep_sections(report, "headline,findings", err) < 0)
        return -1;
    if (precision_choices_note(run->choices))
        HEADLINE(report, "%s", precision_choices_note(run->choices));
    report->closing = NULL;
    report_environment(report, environment, &run->summary);
    return 0;
}
