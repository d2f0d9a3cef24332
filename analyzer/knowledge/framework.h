/* Recognises frameworks and Python libraries from the file, function and kernel names in a trace. */
#pragma once

#include "base/strtab.h"
#include "knowledge/code_owner.h"

enum framework {
    FRAMEWORK_PYTORCH = 1 << 0,
    FRAMEWORK_HF_TRAINER = 1 << 1,
    FRAMEWORK_VLLM = 1 << 2,
    FRAMEWORK_TRITON = 1 << 3, /* used directly, or through Inductor */
    FRAMEWORK_FSDP1 = 1 << 4,  /* FullyShardedDataParallel, which came before fully_shard */
};

/* The set of frameworks that a trace's strings show. It reads every string, so keep the answer. */
uint32_t frameworks_in(const struct strtab *strings);

/* The set of enum role that a frame in this file has. The path is one from path_within_environment. */
uint32_t python_file_roles(const char *path);

/* The owner of a top-level Python package, or 0 if it is not in the table. */
enum owner owner_of_package(const char *name, size_t length);

/* The first version of PyTorch that has each feature, as version_number gives it. */
enum {
    PYTORCH_WITH_AUTOCAST = 110,
    PYTORCH_WITH_GRAPHS = 110,
    PYTORCH_WITH_MAX_SPLIT = 110,
    PYTORCH_WITH_FOREACH = 112,
    PYTORCH_WITH_MATMUL_PRECISION = 112,
    PYTORCH_WITH_COMPILE = 200,
    PYTORCH_WITH_EXPANDABLE_SEGMENTS = 201,
    PYTORCH_WITH_ATTENTION_SCALE = 201,
    PYTORCH_WITH_COMPILED_OPTIMIZER = 202,
    PYTORCH_WITH_AMP_SCALER = 203, /* torch.amp.GradScaler */
    PYTORCH_WITH_FLEX_ATTENTION = 205,
    PYTORCH_WITH_FUSED_RMS_NORM = 209,
    PYTORCH_WITH_NUMA_BINDING = 209,
    PYTORCH_WITH_ALLOC_CONF = 211, /* reads every setting from PYTORCH_ALLOC_CONF */
};

/* 209 for "2.9.1+cu128"; 0 if the text is no version. */
int version_number(const char *version);
