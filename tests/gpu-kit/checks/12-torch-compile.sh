# shellcheck shell=bash
# Inductor compiles and autotunes under the shim. Two more runs then find its cache warm, and launch the same kernels.
needs_module torch
needs_module triton
command=("$PYTHON" "$KIT/jobs/pytorch_job.py" compiled)
JOB_SECONDS=180 traced compiling "${command[@]}" || exit
expect_whole compiling
agrees_with_cupti "${command[@]}" || exit
expect "Triton's kernels have their names, and graphs are launched" \
    '.[0] | any(.kernels[]; .name | startswith("triton_")) and any(.calls[]; .name == "cudaGraphLaunch")' zernel/report.json
expect "autotuning makes no steps" 'map(step_count) | same(.; [10, 10])' {compiling,zernel}/report.json
