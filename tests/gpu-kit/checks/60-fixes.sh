# shellcheck shell=bash
# Each finding fires on a job with its fault and is gone after its fix, and a job with no fault gets none.
needs_module torch

# tests/torch runs every case on the simulated GPU, so a few are enough to test this check there.
cases=()
$SIMULATED && cases=(tuned exposed-copy fp32-matmul)
# If one case fails or time runs out, the others still have their results.
JOB_SECONDS=420 shimmed all "$PYTHON" "$KIT/jobs/fixes" "${cases[@]}"

while read -r id changes steps; do
    for run in "all/$id"/*; do
        job "$run/analysis" zernel-analyze --format json -o ../report.json ../trace.zst || continue 2
    done
    both=("all/$id"/{before,after}/report.json)
    expect "$id: each step is found" "map(step_count) | unique | same(.; [$steps]) | brief" "all/$id"/*/report.json
    if [[ $id == tuned ]]; then
        expect "a tuned job gets no findings" 'same(.[0].findings | map(.id); [])' "${both[1]}"
    elif [[ $id == fp32-matmul && $SM != 80 && $SM != 90 && $SM != 10? ]]; then
        record SKIP "$id: needs a GPU on which TF32 is sure to be faster"
    else
        expect "$id: fires, and is gone after its fix" "map(finding(\"$id\") != null) | same(.; [true, false]) | brief" \
            "${both[@]}" || continue
        [[ $changes == memory ]] && continue
        times="[(.[0] | mean_step_ns, predicted_step_ns(\"$id\")), (.[1] | mean_step_ns)]"
        figure "$id: $(query "$times"' | map(. / 1e6 | tenths) | "\(.[0]) ms a step; \(.[1]) predicted, \(.[2]) achieved"' "${both[@]}")"
    fi
done < <(jq -r '"\(.id) \(.changes) \(.steps)"' all/stdout)
