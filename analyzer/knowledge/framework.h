/* Tells which frameworks a job uses from the file, function and kernel names in its trace. */
#pragma once

#include "base/strtab.h"

enum framework {
    FRAMEWORK_PYTORCH = 1 << 0,
    FRAMEWORK_HF_TRAINER = 1 << 1,
    FRAMEWORK_VLLM = 1 << 2,
    FRAMEWORK_TRITON = 1 << 3, /* used directly, or through Inductor */
    FRAMEWORK_FSDP1 = 1 << 4,  /* FullyShardedDataParallel, which came before fully_shard */
};

/* The set of frameworks that a trace's strings show. It reads every string, so keep the answer. */
uint32_t frameworks_in(const struct strtab *strings);

/* 209 for "2.9.1+cu128"; 0 if the text is no version. */
int version_number(const char *version);
