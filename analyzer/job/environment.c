#include "job/environment.h"

#include <dlfcn.h>
#include <stdio.h>

#include "base/embed.h"
#include "base/number_list.h"
#include "findings/shared/workers.h"
#include "job/nvml.h"
#include "job/topology.h"
#include "knowledge/gpu.h"
#include "report/sections.h"

EMBED(versions_source, "analyzer/job/versions.py");

static const char *const VARIABLES[] = {
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_TF32_OVERRIDE",
    "OMP_NUM_THREADS",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
};

/* CUdevice and the enumerations are ints, and 0 is success. */
#define DRIVER_FUNCTIONS(X)                  \
    X(cuInit, unsigned)                      \
    X(cuDriverGetVersion, int *)             \
    X(cuGetErrorName, int, const char **)    \
    X(cuDeviceGetCount, int *)               \
    X(cuDeviceGet, int *, int)               \
    X(cuDeviceGetName, char *, int, int)     \
    X(cuDeviceGetPCIBusId, char *, int, int) \
    X(cuDeviceTotalMem_v2, size_t *, int)    \
    X(cuDeviceGetAttribute, int *, int, int)

enum { COMPUTE_CAPABILITY_MAJOR = 75, COMPUTE_CAPABILITY_MINOR = 76 };

#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
#define LOOK_UP(name, ...) driver.name = dlsym(library, #name);
#define CALL_SUCCEEDS(function, ...) (driver.function && driver.function(__VA_ARGS__) == 0)

static struct { DRIVER_FUNCTIONS(DECLARE) } driver;

static void add_gpu(struct environment *environment, int ordinal) {
    struct environment_gpu gpu = {.device = ordinal, .numa_node = UNKNOWN, .allowed_cpus = environment->allowed_cpus};
    char name[256] = "", address[32] = "";
    size_t bytes;
    int device;
    if (!CALL_SUCCEEDS(cuDeviceGet, &device, ordinal))
        return;
    if (CALL_SUCCEEDS(cuDeviceGetName, name, sizeof name - 1, device))
        gpu.name = arena_strdup(&environment->arena, name);
    if (CALL_SUCCEEDS(cuDeviceGetPCIBusId, address, sizeof address - 1, device))
        topology_locate_gpu(&environment->arena, address, &gpu);
    gpu.memory_bytes = CALL_SUCCEEDS(cuDeviceTotalMem_v2, &bytes, device) ? (int64_t)bytes : UNKNOWN;
    if (!CALL_SUCCEEDS(cuDeviceGetAttribute, &gpu.compute_major, COMPUTE_CAPABILITY_MAJOR, device) ||
        !CALL_SUCCEEDS(cuDeviceGetAttribute, &gpu.compute_minor, COMPUTE_CAPABILITY_MINOR, device))
        gpu.compute_major = 0;
    gpu.is_remote = gpu.local_cpus && gpu.allowed_cpus && !number_lists_meet(gpu.local_cpus, gpu.allowed_cpus);
    environment->is_simulated |= gpu_is_simulated(name);
    array_push(&environment->gpus, gpu);
}

/* Returns why there is no GPU, or NULL. */
static const char *read_gpus(struct environment *environment) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (library) {
        DRIVER_FUNCTIONS(LOOK_UP)
    }
    if (!driver.cuInit)
        return "NVIDIA's driver (libcuda.so.1) is not installed";
    int version, count = 0, status = driver.cuInit(0);
    if (CALL_SUCCEEDS(cuDriverGetVersion, &version))
        environment->cuda = arena_printf(&environment->arena, "%d.%d", version / 1000, version % 1000 / 10);
    const char *error;
    if (status)
        return arena_printf(&environment->arena, "CUDA does not start: %s",
                            CALL_SUCCEEDS(cuGetErrorName, status, &error) ? error : "its error is unknown");
    for (int ordinal = 0; CALL_SUCCEEDS(cuDeviceGetCount, &count) && ordinal < count; ordinal++)
        add_gpu(environment, ordinal);
    return environment->gpus.count ? NULL : "CUDA finds no device";
}

static void read_versions(struct environment *environment, const struct workload *workload) {
    struct arena *arena = &environment->arena;
    const char *python = workload_python(workload, arena);
    if (!python)
        return;
    const char *command =
        arena_printf(arena, "%s -c %s 2>/dev/null", shell_quoted(arena, python), shell_quoted(arena, versions_source));
    FILE *answer = popen(command, "re"); // NOLINT(cert-env33-c): both words are quoted
    char name[16], version[64];
    while (answer && fscanf(answer, "%15s %63s", name, version) == 2) {
        if (strcmp(name, "python") == 0)
            environment->python = arena_strdup(arena, version);
        if (strcmp(name, "torch") == 0)
            environment->pytorch = arena_strdup(arena, version);
    }
    if (answer)
        pclose(answer);
}

void environment_of_machine(struct environment *environment, const struct workload *workload) {
    read_versions(environment, workload);
    environment->has_variables = true;
    for (size_t i = 0; i < COUNT_OF(VARIABLES); i++)
        if (getenv(VARIABLES[i]))
            array_push(&environment->variables, (struct named_text){VARIABLES[i], getenv(VARIABLES[i])});
    topology_read(environment);
    environment->usable_cpus = usable_cpus(environment->allowed_cpus, environment->quota_cpus);
    environment->no_gpu = read_gpus(environment);
    environment->driver = nvml_driver_version(&environment->arena);
}

static void add_traced_node(struct environment *environment, const struct environment_gpu *gpu) {
    if (gpu->numa_node != UNKNOWN && !array_find(node, &environment->nodes, node->id == gpu->numa_node))
        array_push(&environment->nodes, (struct numa_node){gpu->numa_node, UNKNOWN, gpu->local_cpus});
}

static void add_traced_gpu(struct environment *environment, const struct summary *summary,
                           const struct device_summary *device) {
    const struct host_telemetry *host = host_of(summary, device->process);
    struct environment_gpu gpu = {
        .process = device->process,
        .device = device->id,
        .name = device->name,
        .memory_bytes = device->memory_bytes,
        .compute_major = device->compute_major,
        .compute_minor = device->compute_minor,
        .numa_node = UNKNOWN,
        .allowed_cpus = host ? host->allowed_cpus : NULL,
    };
    array_each(sampled, &summary->telemetry.gpus) {
        if (sampled->process == device->process && sampled->device == device->id) {
            gpu.numa_node = sampled->numa_node;
            gpu.local_cpus = sampled->local_cpus;
            gpu.is_remote = sampled->is_remote;
        }
    }
    environment->is_simulated |= device->process->simulated;
    add_traced_node(environment, &gpu);
    array_push(&environment->gpus, gpu);
}

void environment_of_trace(struct environment *environment, const struct run_result *run) {
    const struct summary *summary = &run->summary;
    const struct process_summary *process = run->tree.step.process;
    const struct host_telemetry *host = host_of(summary, process);
    double quota_cpus = host ? reading_max(&host->stats, HOST_QUOTA_CPUS) : NAN;
    *environment = (struct environment){
        .is_from_trace = true,
        .no_gpu = summary->devices.count ? NULL : "the trace holds no work on a GPU",
        .cuda = named_text_find(&process->versions, "driver"),
        .python = named_text_find(&process->versions, "python"),
        .pytorch = named_text_find(&process->versions, "pytorch"),
        .has_variables = process->environment.count || (process->format && strcmp(process->format, "zernel") == 0),
        .allowed_cpus = host ? host->allowed_cpus : NULL,
        .quota_cpus = quota_cpus > 0 ? quota_cpus : NAN,
    };
    environment->usable_cpus = usable_cpus(environment->allowed_cpus, environment->quota_cpus);
    array_append(&environment->variables, &process->environment);
    array_each(device, &summary->devices) {
        add_traced_gpu(environment, summary, device);
    }
}

void report_machine_cautions(struct report *report, const struct environment *machine) {
    report->simulated = machine->is_simulated;
    if (report->simulated)
        CAUTION(report, "Simulated GPU: it is a model, not hardware.");
}

struct table *report_numa_nodes(struct report *report, const struct environment *environment) {
    static const struct column columns[] = {
        {"node", "Node", .type = COLUMN_ID},
        {"memory_bytes", "Memory", .type = COLUMN_BYTES, .sparse = true},
        {"cpus", "CPUs", .type = COLUMN_PROSE},
    };
    struct table *table = report_add_table(report, columns, .key = "numa_nodes", .title = "NUMA nodes");
    array_each(node, &environment->nodes) {
        table_add_row(table, NUMBER(node->id), NUMBER(node->memory_bytes), TEXT(node->cpus));
    }
    return table;
}

void environment_free(struct environment *environment) {
    array_free(&environment->gpus);
    array_free(&environment->variables);
    array_free(&environment->nodes);
    arena_free(&environment->arena);
}
