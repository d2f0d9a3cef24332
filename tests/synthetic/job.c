/* Writes the trace of a made-up data-parallel training job, of any length, in about a second a million launches.
 *
 *   synthetic-job FILE LAUNCHES [OPTION=VALUE]...      the options are those of struct machine_options
 *
 * It runs whole steps until it has launched that many kernels, and prints "STEPS LAUNCHES". The seed picks the
 * model's kernels and the noise. The job has no step marks, so the analyzer has to find its steps. */
#include <stdio.h>
#include <stdlib.h>

#include "machine.h"
#include "record/batch.h"
#include "record/common.h"
#include "record/intern.h"

enum {
    KERNELS = 480,
    BLOCK_KINDS = 6, /* layers of one kind launch the same kernels */
    LAYERS = 18,
    FORWARD_LAUNCHES = 32, /* in a layer */
    BACKWARD_LAUNCHES = 56,
    OPTIMIZER_LAUNCHES = 40,
    LAYERS_PER_BUCKET = 3,
    STEPS_PER_EPOCH = 200,
    MIB = 1 << 20,
};

#define SITE_PACKAGES "/opt/venv/lib/python3.12/site-packages/"

/* Each is made into many kernels, by a number. */
static const struct {
    const char *before, *after;
    int64_t duration_ns;
} families[] = {
    {"ampere_bf16_s16816gemm_bf16_128x", "_ldg8_f2f_stages_32x5_tn", 90000},
    {"_ZN2at6native29vectorized_elementwise_kernelILi", "ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_", 7000},
    {"_ZN2at6native27unrolled_elementwise_kernelILi", "ENS0_10MulFunctorIfEESt5arrayIPcLm2EEEEviT0_T1_", 4000},
    {"_ZN2at6native13reduce_kernelILi", "ELi1ENS0_8ReduceOpIfNS0_7MeanOpsIffEEjfLi4EEEEEvT1_", 12000},
    {"_ZN2at6native28vectorized_layer_norm_kernelILi", "EfEEviT0_PKS2_PS2_", 15000},
    {"_ZN13pytorch_flash16flash_fwd_kernelILi", "ELb0EEEvNS_16Flash_fwd_paramsE", 60000},
    {"triton_poi_fused_add_gelu_", "", 5000},
};

struct launch {
    struct place place;
    struct kernel kernel;
};

static struct {
    struct launch forward[LAYERS][FORWARD_LAUNCHES], backward[LAYERS][BACKWARD_LAUNCHES];
    struct launch optimizer[OPTIMIZER_LAUNCHES], all_reduce;
    struct place set_up, upload, log;
    uint64_t launches;
    bool follows;
} job;

static uint32_t python_frame(uint32_t parent, const char *file, const char *function, uint64_t line) {
    return frame_intern(&(struct frame){
        .parent = parent, .file = string_intern(file), .function = string_intern(function), .line = line});
}

static uint32_t in_train(uint64_t line) {
    return python_frame(python_frame(0, "/job/train.py", "<module>", 90), "/job/train.py", "train", line);
}

static uint32_t in_module(uint32_t caller, const char *file, uint64_t line) {
    caller = python_frame(caller, SITE_PACKAGES "torch/nn/modules/module.py", "_wrapped_call_impl", 1775);
    caller = python_frame(caller, SITE_PACKAGES "torch/nn/modules/module.py", "_call_impl", 1786);
    return python_frame(caller, file, "forward", line);
}

/* Thirty frames in libtorch, of which the inner ones differ. */
static uint32_t native_stack(uint64_t variant) {
    uint32_t stack = 0;
    for (uint64_t depth = 0; depth < 30; depth++)
        stack = frame_intern(&(struct frame){
            .parent = stack, .module = 1, .address = 0x100000 * (depth + 1) + (depth < 18 ? 0 : 64 * variant)});
    return stack;
}

static struct launch make_launch(enum thread thread, uint32_t python, uint64_t number, const char *name,
                                 int64_t duration_ns) {
    return (struct launch){
        {thread, python, native_stack(number), 6000 + (int64_t)(hash_add(number, 1) % 14000)},
        {string_intern(name), 108 * (1 + hash_add(number, 2) % 64),
         duration_ns / 2 + (int64_t)(hash_add(number, 3) % (uint64_t)duration_ns)},
    };
}

static struct launch model_launch(enum thread thread, uint32_t python, uint64_t number) {
    char name[256];
    size_t family = number % COUNT_OF(families);
    snprintf(name, sizeof name, "%s%lu%s", families[family].before, number, families[family].after);
    return make_launch(thread, python, number, name, families[family].duration_ns);
}

static void build_layer(uint64_t seed, uint64_t layer) {
    uint64_t kind = layer % BLOCK_KINDS, block = hash_add(seed, kind);
    uint32_t caller = in_module(in_module(in_train(52), "/job/model.py", 300), "/job/model.py", 280 + kind);
    for (uint64_t i = 0; i < FORWARD_LAUNCHES; i++) {
        uint32_t line = in_module(caller, "/job/model.py", 20 + 40 * kind + i / 2);
        job.forward[layer][i] =
            model_launch(THREAD_MAIN, in_module(line, SITE_PACKAGES "torch/nn/modules/linear.py", 134),
                         hash_add(block, i) % (KERNELS / 2));
    }
    caller = python_frame(in_train(54), SITE_PACKAGES "torch/_tensor.py", "backward", 625);
    caller = python_frame(caller, SITE_PACKAGES "torch/autograd/graph.py", "_engine_run_backward", 841);
    for (uint64_t i = 0; i < BACKWARD_LAUNCHES; i++)
        job.backward[layer][i] = model_launch(THREAD_AUTOGRAD, caller, hash_add(block, ~i) % KERNELS);
}

static void build_job(uint64_t seed) {
    batch_add(TRACE_MODULES, &(struct trace_module){1, string_intern(SITE_PACKAGES "torch/lib/libtorch_cuda.so"), 0});
    for (uint64_t layer = 0; layer < LAYERS; layer++)
        build_layer(seed, layer);
    uint32_t adam = python_frame(in_train(56), SITE_PACKAGES "torch/optim/adam.py", "step", 247);
    for (uint64_t i = 0; i < OPTIMIZER_LAUNCHES; i++) {
        char name[128];
        snprintf(name, sizeof name, "_ZN2at6native25multi_tensor_apply_kernelILi%luEEEvv", i / 5);
        job.optimizer[i] = make_launch(THREAD_MAIN, adam, KERNELS + i / 5, name, 40000);
    }
    job.all_reduce = make_launch(THREAD_AUTOGRAD, job.backward[0][0].place.python, KERNELS + OPTIMIZER_LAUNCHES,
                                 "ncclDevKernel_AllReduce_Sum_f32_RING_LL", 900000);
    job.set_up = (struct place){THREAD_MAIN, in_train(30), native_stack(1000), 50000};
    job.upload = (struct place){THREAD_MAIN, in_train(50), native_stack(1001), 1500000};
    job.log = (struct place){THREAD_MAIN, in_train(58), native_stack(1002), 20000};
}

static void launch_all(const struct launch *launches, size_t count, enum stream stream) {
    for (size_t i = 0; i < count; i++)
        machine_launch(launches[i].place, stream, launches[i].kernel);
    job.launches += count;
}

static void run_backward(void) {
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
        launch_all(job.backward[layer], BACKWARD_LAUNCHES, STREAM_COMPUTE);
        if (layer % LAYERS_PER_BUCKET == 0) {
            machine_wait(job.all_reduce.place, STREAM_COMM, STREAM_COMPUTE);
            machine_all_reduce(job.all_reduce.place, STREAM_COMM, job.all_reduce.kernel, UINT64_C(25) * MIB);
            job.launches++;
        }
    }
    machine_wait(job.all_reduce.place, STREAM_COMPUTE, STREAM_COMM);
}

static void run_step(void) {
    struct place upload = job.upload;
    upload.host_ns *= machine_random(40) || job.follows ? 1 : 20; /* the loader falls behind now and then */
    machine_copy(upload, STREAM_UPLOAD, TRACE_HTOD, UINT64_C(8) * MIB);
    machine_wait(job.forward[0][0].place, STREAM_COMPUTE, STREAM_UPLOAD);

    machine_push("forward");
    for (int layer = 0; layer < LAYERS; layer++) {
        machine_push("layer");
        launch_all(job.forward[layer], FORWARD_LAUNCHES, STREAM_COMPUTE);
        machine_pop();
    }
    machine_pop();
    machine_push("backward");
    run_backward();
    machine_pop();
    launch_all(job.optimizer, OPTIMIZER_LAUNCHES, STREAM_COMPUTE);

    machine_copy(job.log, STREAM_COMPUTE, TRACE_DTOH, sizeof(float));
    machine_sync(job.log, STREAM_COMPUTE);
}

static bool set_option(struct machine_options *options, char *argument) {
    const struct {
        const char *name;
        int64_t *number;
        const char **path;
    } known[] = {
        {"seed", .number = &options->seed},
        {"rank", .number = &options->rank},
        {"world_size", .number = &options->world_size},
        {"host", .number = &options->host},
        {"slow_percent", .number = &options->slow_percent},
        {"append_ms", .number = &options->append_ms},
        {"sample_ms", .number = &options->sample_ms},
        {"lead", .path = &options->lead},
        {"follow", .path = &options->follow},
    };
    const char *name = strsep(&argument, "=");
    for (size_t i = 0; argument && i < COUNT_OF(known); i++) {
        if (strcmp(name, known[i].name) != 0)
            continue;
        if (known[i].path)
            *known[i].path = argument;
        else
            *known[i].number = strtoll(argument, NULL, 10);
        return true;
    }
    return false;
}

int main(int argc, char **argv) {
    struct machine_options options = {.seed = 1, .world_size = 1, .append_ms = 500};
    bool understood = argc >= 3;
    for (int i = 3; i < argc; i++)
        understood &= set_option(&options, argv[i]);
    if (!understood) {
        fputs("usage: synthetic-job FILE LAUNCHES [OPTION=VALUE]...\n", stderr);
        return 2;
    }
    uint64_t wanted = strtoull(argv[2], NULL, 10), steps = 0;
    machine_start(argv[1], options);
    build_job(options.seed);
    job.follows = options.follow;
    for (int layer = 0; layer < LAYERS; layer++)
        machine_allocate(job.set_up, UINT64_C(512) * MIB);

    while (job.launches < wanted) {
        machine_push("epoch");
        uint64_t scratch = machine_allocate(job.log, UINT64_C(64) * MIB);
        for (int step = 0; step < STEPS_PER_EPOCH && job.launches < wanted; step++, steps++)
            run_step();
        machine_free(job.log, scratch, UINT64_C(64) * MIB);
        machine_pop();
    }
    machine_stop();
    printf("%lu %lu\n", steps, job.launches);
    return 0;
}
