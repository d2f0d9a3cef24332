# shellcheck shell=bash
# Inductor compiles and autotunes under the shim.
needs_module torch
needs_module triton
command=("$PYTHON" "$KIT/jobs/pytorch_job.py" compiled)
JOB_SECONDS=180 traced tuning "${command[@]}" || exit
expect_whole tuning
expect "autotuning makes no steps" '.[0] | same(step_count; 10)' tuning/report.json

# Autotuning runs even with a warm cache, and its count of launches depends on their times. This setting turns it off.
export TORCHINDUCTOR_DETERMINISTIC=1
JOB_SECONDS=180 job compiling "${command[@]}" && agrees_with_cupti "${command[@]}" || exit
expect "Triton's kernels have their names, and graphs are launched" \
    '.[0] | any(.kernels[]; .name | startswith("triton_")) and any(.calls[]; .name == "cudaGraphLaunch")' zernel/report.json
