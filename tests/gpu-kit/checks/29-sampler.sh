# shellcheck shell=bash
# A fault that is planted on the host gets its finding and its line, a healthy job gets none, and the sampler is cheap.
needs_module torch
declare -A planted=([slow-log]=host-work [busy-loop]=host-work [busy-thread]=gil-contention
    [garbage]=garbage-collection [slow-workers]=input-stall)
cases=(healthy "${!planted[@]}")
# The simulated stage runs its checks all at once, which would distort faults that use the CPU.
$SIMULATED && cases=(healthy slow-log slow-workers)

for case in "${cases[@]}"; do
    traced "$case" "$PYTHON" "$KIT/jobs/host_stalls.py" "$case" 4 || continue
    both=("$case"/{report.json,stdout})
    expect "$case: nothing keeps the sampler from a part of its work" \
        'same([.[0].notes[] | tostring | select(test("samples (do not|have no)|have no stacks"; "i"))]; []) | brief' "${both[0]}"
    if [[ $case == healthy ]]; then
        limit=0.3
        expect "healthy: the host is not blamed" 'same(.[0] | host_findings | map(.id); []) | brief' "${both[0]}"
    else
        limit=3
        expect "$case: the first finding on the host" "same(.[0] | host_findings[0].id; \"${planted[$case]}\")" "${both[0]}"
        expect "$case: it is at the planted line" 'is_at(.[0] | host_findings[0].site; "host_stalls.py"; .[1].lines)' "${both[@]}"
    fi
    figure "$case: $(query '"the sampler takes \(.[1] | sampler_percent)% of a core; " +
        (.[0].health | "\(.samples) samples, \(.torn_samples) torn")' "${both[@]}")"
    $SIMULATED || expect "$case: the sampler takes under $limit% of a core" "under(.[1] | sampler_percent; $limit)" "${both[@]}"
done
needs_hardware "limits on the sampler's cost, and the faults that use the CPU"
