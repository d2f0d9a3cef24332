#include "job/diagnostics.h"

#include <limits.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/text.h"
#include "format/requirements.h"
#include "job/sampling_trials.h"
#include "job/setup.h"
#include "report/sections.h"

EMBED(probe_source, "analyzer/job/probe.py");

/* The first context on a large machine can take many seconds. */
static const int64_t PROBE_TIMEOUT_NS = 60 * SECOND;

enum check_status {
    CHECK_OK,
    CHECK_WARNING, /* a trace would lack something, but have GPU times */
    CHECK_FAILED,
    CHECK_SKIPPED, /* because an earlier check failed, or it does not apply */
};

struct check {
    enum check_status status;
    const char *found;
    const char *fix; /* for a warning or a failure */
};

/* What the checks have found so far. */
struct diagnostics {
    const char *python; /* NULL if there is none */
    const struct environment *machine;
    struct arena *arena;
    const char *shim;             /* NULL if it is missing */
    struct job probe;             /* one memset, which shows what the shim would find in a real job */
    const struct summary *traced; /* the probe's; NULL unless it was traced */
    struct sampling_obstacles sampling;
};

#define FORMAT(...) arena_printf(diagnostics->arena, __VA_ARGS__)
#define CHECK(...) ((struct check){.status = __VA_ARGS__})

static struct check check_shim(struct diagnostics *diagnostics) {
    struct error err;
    diagnostics->shim = setup_find_shim(diagnostics->arena, &err);
    if (!diagnostics->shim)
        return CHECK(
            CHECK_FAILED, FORMAT("%s", err.message),
            "Install Zernel again, in a folder with no space or colon in its path, and keep bin/ beside lib/.");
    return CHECK(CHECK_OK, diagnostics->shim);
}

static struct check check_driver(struct diagnostics *diagnostics) {
    const struct environment *machine = diagnostics->machine;
    if (!machine->cuda)
        return CHECK(CHECK_FAILED, machine->no_gpu ?: "it does not give its version",
                     "Install NVIDIA's driver, 525 or later. Start a container with `--gpus all`, and keep a toolkit's "
                     "stubs/ folder out of LD_LIBRARY_PATH. Reading traces needs no driver.");
    const char *found = FORMAT("%s%sfor CUDA %s", machine->driver ?: "", machine->driver ? ", " : "", machine->cuda);
    if (strtol(machine->cuda, NULL, 10) < OLDEST_CUDA_MAJOR)
        return CHECK(CHECK_FAILED, found, "Upgrade NVIDIA's driver to 525 or later, which supports CUDA 12.");
    if (!machine->driver && machine->gpus.count)
        return CHECK(CHECK_WARNING, FORMAT("%s; NVML does not start, so traces will lack GPU telemetry", found),
                     "See that nvidia-smi works. In a container, add `utility` to NVIDIA_DRIVER_CAPABILITIES.");
    return CHECK(CHECK_OK, found);
}

static struct check check_gpu(struct diagnostics *diagnostics) {
    const struct environment *machine = diagnostics->machine;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (machine->gpus.count)
        return CHECK(CHECK_OK,
                     FORMAT("%s%s", machine->gpus.items->name ?: "one with no name",
                            machine->gpus.count > 1 ? FORMAT(", and %zu more", machine->gpus.count - 1) : ""));
    if (!machine->cuda)
        return CHECK(CHECK_SKIPPED, "needs the driver");
    return CHECK(CHECK_FAILED, machine->no_gpu,
                 visible
                     ? FORMAT("CUDA_VISIBLE_DEVICES is '%s'. Unset it, or name a GPU that nvidia-smi lists.", visible)
                     : "See that nvidia-smi lists a GPU. Start a container with `--gpus all`, and ask a scheduler "
                       "for one. After an upgrade of the driver, reboot.");
}

static bool has_timed_out(void *user_data __attribute__((unused)), const struct launch_progress *progress) {
    return progress->elapsed_ns > PROBE_TIMEOUT_NS;
}

static const struct summary *trace_probe(struct diagnostics *diagnostics, struct error *err) {
    char self[PATH_MAX];
    /* Without -I, a ctypes.py in the user's folder would be run. */
    const char *in_python[] = {diagnostics->python, "-I", "-c", probe_source};
    const char *in_zernel[] = {realpath("/proc/self/exe", self) ?: "zernel", "doctor", "--probe"};
    struct job *probe = &diagnostics->probe;
    probe->workload = diagnostics->machine->python
                          ? (struct workload){WORKLOAD_COMMAND, in_python, .count = COUNT_OF(in_python)}
                          : (struct workload){WORKLOAD_COMMAND, in_zernel, .count = COUNT_OF(in_zernel)};
    probe->launch = (struct launch_options){.is_quiet = true, .on_progress = has_timed_out};
    const struct run_result *run = job_analyze(probe, NULL, err);
    if (probe->result.outcome != JOB_STOPPED && probe->result.outcome != JOB_INTERRUPTED)
        return run ? &run->summary : NULL;
    error_set(err, "one memset had not finished after %s", units_duration(probe->result.elapsed_ns).text);
    return NULL;
}

static struct check check_tracing(struct diagnostics *diagnostics) {
    if (!diagnostics->shim || !diagnostics->machine->gpus.count)
        return CHECK(CHECK_SKIPPED, diagnostics->shim ? "needs a GPU" : "needs the shim");
    struct error err;
    diagnostics->traced = trace_probe(diagnostics, &err);
    if (!diagnostics->traced)
        return CHECK(CHECK_FAILED, FORMAT("%s", err.message),
                     "See that TMPDIR can be written, and that `zernel doctor --probe`, the same job without the shim, "
                     "works. If not, the GPU may be full or in exclusive use: see nvidia-smi.");
    return CHECK(CHECK_OK, "a small job was traced, and its trace read back");
}

static const char *injected_tool(void) {
    static const char *const variables[] = {INJECTED_TOOL_VARIABLES};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (*(getenv(variables[i]) ?: ""))
            return variables[i];
    return NULL;
}

static const char *cupti_fix(const char *reason) {
    if (injected_tool() || strstr(reason, "another profiler"))
        return "CUPTI serves one tool at a time. Run the job outside the other profiler or debugger.";
    if (*(getenv("ZERNEL_CUPTI") ?: ""))
        return "Unset ZERNEL_CUPTI, or point it at a libcupti from CUDA 12.1 to 13.x that the driver supports.";
    return "Install Zernel's wheel with the `cupti` extra, or run `pip install nvidia-cuda-cupti` (for CUDA 12, "
           "nvidia-cuda-cupti-cu12) in the job's environment, or set ZERNEL_CUPTI to the path of a libcupti that suits "
           "the driver and the GPU.";
}

/* CUPTI numbered its API versions one by one up to CUDA 12.9. Since then it encodes the release: 130200 is 13.2. */
static const char *cupti_version(struct diagnostics *diagnostics, const struct process_summary *process) {
    long number = strtol(named_text_find(&process->versions, "cupti") ?: "0", NULL, 10);
    return number < 10000 ? FORMAT("12 (API version %ld)", number)
                          : FORMAT("%ld.%ld", number / 10000, number / 100 % 100);
}

static struct check check_cupti(struct diagnostics *diagnostics) {
    if (!diagnostics->traced)
        return CHECK(CHECK_SKIPPED, "needs a traced job");
    const struct process_summary *process = diagnostics->traced->processes.items[0];
    const char *reason = process->no_device_times;
    if (!reason && !diagnostics->traced->memsets.timed_count)
        reason = "it started, but did not time a memset";
    if (reason)
        return CHECK(CHECK_FAILED, FORMAT("no GPU times: %s", reason), cupti_fix(reason));
    return CHECK(CHECK_OK, FORMAT("%s, and it timed work on the GPU", cupti_version(diagnostics, process)));
}

/* Only the shim can tell a free-threaded build from an ordinary one. */
static bool lacked_python_stacks(const struct summary *traced) {
    return array_find(note, &traced->processes.items[0]->notes, text_starts_with(note->text, "No Python stacks"));
}

static struct check check_python(struct diagnostics *diagnostics) {
    const struct environment *machine = diagnostics->machine;
    if (!diagnostics->python)
        return CHECK(CHECK_OK, "none on the PATH; only Python jobs need one");
    if (!machine->python)
        return CHECK(CHECK_WARNING, FORMAT("%s does not run, or is older than 3.8", diagnostics->python),
                     "Name the job's Python with --python.");
    long minor = text_starts_with(machine->python, "3.") ? strtol(machine->python + 2, NULL, 10) : 0;
    if (minor < OLDEST_PYTHON_MINOR || minor > NEWEST_PYTHON_MINOR ||
        (diagnostics->traced && lacked_python_stacks(diagnostics->traced)))
        return CHECK(CHECK_WARNING, FORMAT("%s; with this build, traces will lack Python stacks", machine->python),
                     FORMAT("Use CPython 3.%d to 3.%d, and not a free-threaded build.", OLDEST_PYTHON_MINOR,
                            NEWEST_PYTHON_MINOR));
    return CHECK(CHECK_OK,
                 machine->pytorch ? FORMAT("%s, with PyTorch %s", machine->python, machine->pytorch) : machine->python);
}

static struct check check_other_tools(struct diagnostics *diagnostics) {
    const char *variable = injected_tool(), *nvtx = getenv("NVTX_INJECTION64_PATH");
    if (variable)
        return CHECK(CHECK_FAILED, FORMAT("%s is set, so the shim leaves CUPTI to that tool", variable),
                     FORMAT("Run the job outside Nsight, or unset %s.", variable));
    if (nvtx && !strstr(nvtx, "libzernel_trace"))
        return CHECK(CHECK_WARNING, FORMAT("NVTX ranges go to %s, so traces will lack them", nvtx),
                     "Unset NVTX_INJECTION64_PATH.");
    return CHECK(CHECK_OK, "none is injected");
}

/* `allowed` says what samples have if nothing is in the way, and `lack` what they lose otherwise. */
static struct check check_sampling(struct diagnostics *diagnostics, struct obstacle obstacle, const char *allowed,
                                   const char *lack) {
    if (strcmp(getenv("ZERNEL_SAMPLING") ?: "", "off") == 0)
        return CHECK(CHECK_SKIPPED, "ZERNEL_SAMPLING is off");
    if (obstacle.reason)
        return CHECK(CHECK_WARNING, FORMAT("%s, so samples will %s", obstacle.reason, lack), obstacle.fix);
    return CHECK(CHECK_OK, allowed);
}

static struct check check_sampled_stacks(struct diagnostics *diagnostics) {
    return check_sampling(diagnostics, diagnostics->sampling.stacks, "a job may read its threads' stacks",
                          "lack Python stacks");
}

static struct check check_thread_states(struct diagnostics *diagnostics) {
    return check_sampling(diagnostics, diagnostics->sampling.states, "Linux says what a thread waits for",
                          "not say what a thread waits for, not even the GIL");
}

static struct check check_cpu_waits(struct diagnostics *diagnostics) {
    return check_sampling(diagnostics, diagnostics->sampling.cpu_waits, "Linux says how long a thread waits for a CPU",
                          "show some waits for a CPU as running");
}

static struct check check_child_processes(struct diagnostics *diagnostics) {
    return check_sampling(diagnostics, diagnostics->sampling.children, "a job may read its children's stacks",
                          "lack the stacks of DataLoader workers");
}

/* To add a check, write a function and add a row. Each may use what those before it have found. */
static const struct {
    const char *name;
    struct check (*run)(struct diagnostics *diagnostics);
} CHECKS[] = {
    {"Shim", check_shim},
    {"Driver", check_driver},
    {"GPU", check_gpu},
    {"Tracing", check_tracing},
    {"CUPTI", check_cupti},
    {"Python", check_python},
    {"Other tools", check_other_tools},
    {"Sampled stacks", check_sampled_stacks},
    {"Thread states", check_thread_states},
    {"CPU waits", check_cpu_waits},
    {"Child processes", check_child_processes},
};

bool diagnostics_run(struct job *job, struct report *report) {
    static const char *const statuses[] = {
        [CHECK_OK] = "ok", [CHECK_WARNING] = "warning", [CHECK_FAILED] = "failed", [CHECK_SKIPPED] = "skipped"};
    static const struct column columns[] = {
        {"name", "Check", .type = COLUMN_TEXT},
        {"status", "Status", .type = COLUMN_TEXT},
        {"remedy", NULL, .type = COLUMN_TEXT},
        {"found", "Found", .type = COLUMN_PROSE},
    };
    static const struct column fix_columns[] = {{NULL, "Check", .type = COLUMN_TEXT},
                                                {NULL, "Remedy", .type = COLUMN_PROSE}};
    /* The trials fork, so they come before CUDA starts its threads in this process. */
    struct sampling_obstacles sampling = sampling_try(&job->arena);
    struct diagnostics diagnostics = {workload_python(&job->workload, &job->arena), job_environment(job, NULL),
                                      .arena = &job->arena, .sampling = sampling};
    report_machine_cautions(report, diagnostics.machine);
    struct table *checks = report_add_table(report, columns, .key = "checks", .title = "Checks");
    struct table *fixes = report_add_table(report, fix_columns, .title = "What to do");
    bool has_failed = false;
    for (size_t i = 0; i < COUNT_OF(CHECKS); i++) {
        struct check check = CHECKS[i].run(&diagnostics);
        has_failed |= check.status == CHECK_FAILED;
        table_add_row(checks, TEXT(CHECKS[i].name), TEXT(statuses[check.status]), TEXT(check.fix), TEXT(check.found));
        if (check.fix)
            table_add_row(fixes, TEXT(CHECKS[i].name), TEXT(check.fix));
    }
    if (!diagnostics.traced)
        HEADLINE(report, "Jobs cannot be traced here. Traces from other machines can still be read.");
    else if (has_failed)
        HEADLINE(report, "Jobs can be traced here, but without GPU times.");
    else
        HEADLINE(report, "Jobs can be traced here: LD_PRELOAD=$(zernel path) python train.py");
    job_free(&diagnostics.probe);
    return !has_failed;
}
