#include "process.h"

#include "../runs/identity.h"
#include "../runs/pids.h"
#include "facts.h"
#include "peers.h"
#include "settings.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct process process;

/* Only whole names are listed, since a prefix such as NCCL_ or TORCH_ could match a variable that holds a secret. */
static const char *const ALLOWED_VARIABLES[] = {
    "CUBLAS_WORKSPACE_CONFIG",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "MKL_NUM_THREADS",
    "NCCL_ALGO",
    "NCCL_DEBUG",
    "NCCL_IB_DISABLE",
    "NCCL_P2P_DISABLE",
    "NCCL_PROTO",
    "NVIDIA_TF32_OVERRIDE",
    "OMP_NUM_THREADS",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "TORCHDYNAMO_DISABLE",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "TORCH_COMPILE_DISABLE",
    "TORCH_DISTRIBUTED_DEBUG",
    "TORCH_NCCL_BLOCKING_WAIT",
};

/* The innermost launcher comes first, since torchrun may itself run under mpirun or srun. */
static const struct launcher {
    const char *name, *rank, *world_size, *local_rank;
    const char *job[4];
} LAUNCHERS[] = {
    /* torchrun's run id is "none" unless the user gives one, and its address and port have defaults too. Its
     * nodes may be separate steps of a Slurm job. */
    {"torchrun",
     "RANK",
     "WORLD_SIZE",
     "LOCAL_RANK",
     {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "SLURM_JOB_ID"}},
    {"mpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", {"PMIX_NAMESPACE"}},
    {"mpi", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", {"PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"}},
    /* This uses the step's task count, since a batch script has SLURM_NTASKS too but is one process. */
    {"slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
};

/* Finds the script or module in Python's arguments. It skips the values of options, and never returns the code after
 * -c. */
static const char *script_of(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i];
        if (argument[0] != '-' || !argument[1])
            return argument;
        if (argument[1] == '-') {
            i += strcmp(argument, "--check-hash-based-pycs") == 0;
            continue;
        }
        const char *option = strpbrk(argument, "cmWX");
        if (!option)
            continue;
        if (*option == 'c')
            return "-c";
        const char *value = option[1] ? option + 1 : argv[++i];
        if (*option == 'm')
            return value;
    }
    return NULL;
}

void process_begin(void) {
    process_forked();
    process.main_pid = process.pid;
    if (!getcwd(process.directory, sizeof process.directory))
        memcpy(process.directory, ".", sizeof ".");
    process.directory_id = folder_id_read(AT_FDCWD, "");
    process.root_id = folder_id_read(AT_FDCWD, "/");
}

static void note_script(int argc, char **argv) {
    bool is_python = argc > 0 && strncmp(basename(argv[0]), "python", strlen("python")) == 0;
    const char *script = is_python ? script_of(argc, argv) : NULL;
    if (script)
        snprintf(process.script, sizeof process.script, "%s", script);
}

/* Recognises the command lines with which multiprocessing starts its workers and fork server, and joblib its
 * workers. */
static bool is_spawned_worker(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i++)
        if ((strcmp(argv[i], "-c") == 0 && (strstr(argv[i + 1], "from multiprocessing.spawn import") ||
                                            strstr(argv[i + 1], "from multiprocessing.forkserver import"))) ||
            (strcmp(argv[i], "-m") == 0 && strstr(argv[i + 1], "loky.backend.popen_loky_posix")))
            return true;
    return false;
}

void process_note_arguments(int argc, char **argv) {
    note_script(argc, argv);
    if (is_spawned_worker(argc, argv))
        process.main_pid = getppid();
}

/* A spawned worker runs the script of the program that spawned it. */
static void note_script_of_main_process(void) {
    enum { MAX_WORDS = 16 };
    char text[1024], *argv[MAX_WORDS + 1] = {0};
    snprintf(text, sizeof text, "/proc/%d/cmdline", process.main_pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return;
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    text[size] = '\0';
    int argc = 0;
    for (char *word = text; word < text + size && argc < MAX_WORDS; word += strlen(word) + 1)
        argv[argc++] = word;
    note_script(argc, argv);
}

void process_forked(void) {
    process.pid = getpid();
    process.started_ns = clock_read(CLOCK_REALTIME);
    peers_reset();
}

/* Records the number in `variable` as the fact `key`, and returns it. Returns -1 if there is none. */
static long describe_number(const char *key, const char *variable) {
    const char *value = environment_get(variable);
    char *end;
    long number = value ? strtol(value, &end, 10) : -1;
    if (number < 0 || number > INT_MAX || *end)
        return -1;
    fact_set(key, "%ld", number);
    return number;
}

static void describe_job(const struct launcher *launcher) {
    char job[512] = "";
    for (size_t i = 0; i < COUNT_OF(launcher->job) && launcher->job[i]; i++) {
        const char *part = environment_get(launcher->job[i]);
        if (part)
            snprintf(job + strlen(job), sizeof job - strlen(job), ":%s", part);
    }
    if (*job)
        fact_set("job", "%s%s", launcher->name, job);
}

static void describe_rank(void) {
    process.world_size = -1;
    for (const struct launcher *launcher = LAUNCHERS; launcher < LAUNCHERS + COUNT_OF(LAUNCHERS); launcher++) {
        if ((process.rank = describe_number("rank", launcher->rank)) < 0)
            continue;
        process.world_size = describe_number("world_size", launcher->world_size);
        describe_number("local_rank", launcher->local_rank);
        describe_job(launcher);
        return;
    }
}

/* Records the process and its ancestors, each as its pid and its start time. */
static void describe_ancestry(void) {
    char ancestry[MAX_ANCESTRY * 32] = "";
    struct pid_status status = {.start_ticks = process.started_ns};
    bool is_known = pid_status_read(process.pid, &status);
    snprintf(process.key, sizeof process.key, "%s.%d.%" PRId64, process.host, process.pid, status.start_ticks);
    pid_t pid = process.pid;
    for (int i = 0; i < MAX_ANCESTRY && (i == 0 || is_known); i++) {
        snprintf(ancestry + strlen(ancestry), sizeof ancestry - strlen(ancestry), "%s%d.%" PRId64, i ? " " : "", pid,
                 status.start_ticks);
        pid = status.parent;
        is_known = pid_status_read(pid, &status);
    }
    fact_set("lineage", "%s", ancestry);
}

/* The fact `family` is the same for all the workers of one program. Ray's raylet starts the workers of several jobs, so
 * there it includes the job's id. */
static void describe_worker_pool(void) {
    const char *raylet = environment_get("RAY_RAYLET_PID"), *job = environment_get("RAY_JOB_ID");
    if (raylet && job) {
        fact_set("family", "ray:%s:%s", raylet, job);
    } else if (process.main_pid != process.pid) {
        fact_set("family", "%d", process.main_pid);
        note_script_of_main_process();
    }
}

struct process_fact process_fact_of(int64_t recording_started_ns) {
    struct process_fact fact;
    int64_t window_ns = recording_started_ns == process.started_ns ? 0 : recording_started_ns;
    snprintf(fact.text, sizeof fact.text, "%s.%" PRId64, process.key, window_ns);
    return fact;
}

void process_describe(void) {
    char *program = realpath("/proc/self/exe", NULL);
    gethostname(process.host, sizeof process.host - 1);
    fact_set("host", "%s", process.host);
    fact_set("pid", "%d", process.pid);
    fact_set("pid_space", "%s", pid_space_read().text);
    describe_ancestry();
    describe_worker_pool();
    fact_set("run", "%s", settings.run ?: "");
    fact_set("parent", "%d", getppid());
    fact_set("process_group", "%d", getpgrp());
    fact_set("program", "%s", program ?: "");
    free(program);
    fact_set("script", "%s", process.script);
    fact_set("directory", "%s", process.directory);
    fact_set("version.zernel", "%s", ZERNEL_VERSION);
    describe_rank();
    for (size_t i = 0; i < COUNT_OF(ALLOWED_VARIABLES); i++) {
        char key[64];
        const char *value = environment_get(ALLOWED_VARIABLES[i]);
        snprintf(key, sizeof key, "env.%s", ALLOWED_VARIABLES[i]);
        if (value)
            fact_set(key, "%s", value);
    }
}
