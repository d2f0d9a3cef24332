"""Steps, idle causes and launch overhead through the command. tests/unit/test_steps.c has the harder sequences."""

import gzip
import json
import re
import statistics
import sys

import pytest

import kineto
import support
from recordings import Recording
from support import ANALYZER, WORKLOAD_SOURCES, analyze, run
from tracefile import FINAL

STEP_US, LOADING_US = 10_000, 6_000


def write_job(path, mark):
    """Six steps, each a wait for its batch, an upload, two kernels and an update."""
    events = []
    for step in range(6):
        start = 1000 + step * STEP_US
        at = start + LOADING_US
        upload = "Memcpy HtoD (Pinned -> Device)"
        events += [
            kineto.event("user_annotation", mark.format(step), start, STEP_US),
            kineto.event("cuda_runtime", "cudaMemcpyAsync", at, 4, correlation=at),
            kineto.event("gpu_memcpy", upload, at + 5, 95, 7, device=0, stream=7, correlation=at, bytes=1 << 20),
            *kineto.launch(kineto.GEMM, at + 10, at + 100, 1000),
            *kineto.launch("wgrad_kernel", at + 20, at + 1100, 2000),
            *kineto.launch("multi_tensor_apply_kernel", at + 30, at + 3100, 900),
        ]
    return kineto.write(path, {"traceEvents": events})


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path / "job.json", "ProfilerStep#{}")


def idle_by_cause(report):
    return {row["cause"]: row["total_ns"] for row in report["idle"]}


@pytest.mark.parametrize(("source", "used"), [("auto", "marks"), ("marks", "marks"), ("detect", "detect")])
def test_marks_and_detection_tell_the_same_story(job, source, used):
    report = analyze("--step-source", source, job)
    assert report["step_search"][0]["source"] == used
    assert [step["duration_ns"] for step in report["steps"][1:]] == [STEP_US * 1000] * 5
    assert report["headline"][0].startswith("Input-bound")
    assert idle_by_cause(report) == {"input": 5 * LOADING_US * 1000, "launch": 5 * 5000}
    assert report["launch"]["overhead_ns"] == 5 * 5000
    assert report["launch"]["launches_per_step"] == 3
    busy = {row["phase"]: row["busy_ns"] for row in report["waterfall"]}
    assert busy == {"input": 0, "upload": 95_000, "forward": 1_000_000, "backward": 2_000_000, "optimizer": 900_000}


@pytest.mark.parametrize(
    ("mark", "name", "count"),
    [("batch", "batch", 6), ("batch {}", "batch", 6), ("my {} batch", "my*", 6), ("batch_norm", "batch", 0)],
)
def test_the_user_names_the_range_that_marks_steps(tmp_path, mark, name, count):
    report = analyze("--step-range", name, write_job(tmp_path / "job.json", mark))
    assert len(report["steps"]) == count
    assert any("No range is named 'batch'" in note["text"] for note in report["notes"]) == (count == 0)
    assert any(sentence.startswith("No range marks a step") for sentence in report["headline"]) == (count == 0)


def test_a_launch_figure_of_zero_is_shown(tmp_path):
    path = kineto.write(
        tmp_path / "t.json", {"traceEvents": kineto.launch("a", 10, 14, 90) + kineto.launch("b", 20, 104, 5)}
    )
    text = run(ANALYZER, "--section", "launch", path).stdout
    assert re.search(r"Launch overhead \(GPU idle\) +0 ns", text) and re.search(r"Median queue depth +0\b", text)


def test_tokens_per_second_come_only_from_a_count_that_is_given(job):
    assert analyze(job)["step_groups"][0]["tokens_per_second"] is None
    (group,) = analyze("--tokens-per-step", 4096, "--steps", "1-5", job)["step_groups"]
    assert group["tokens_per_second"] == pytest.approx(4096 / 0.01)


def test_selected_steps_keep_their_numbers_and_their_times(job):
    whole, part = analyze(job), analyze("--steps", "2,4", job)
    assert part["steps"] == [whole["steps"][2], whole["steps"][4]]
    assert part["devices"][0]["span_ns"] == 2 * STEP_US * 1000
    assert idle_by_cause(part) == {"input": 2 * LOADING_US * 1000, "launch": 2 * 5000}


@pytest.mark.parametrize("flags", [["--step-source", "guess"], ["--step-source", "detect", "--step-range", "x"]])
def test_bad_step_options_are_refused(job, flags):
    assert "--step-source" in run(ANALYZER, *flags, job, status=2).stderr


def test_the_waterfall_is_drawn_within_any_terminal(job):
    text = run(ANALYZER, "--section", "waterfall", job).stdout
    assert "░" * 14 + "·" * 10 in text, "input wait, 60% of the GPU's lane"
    assert "·" * 17 + "█" * 5 + "·" * 2 in text, "backward"
    for width, lanes in ((80, 2), (60, 1)):
        lines = run(ANALYZER, "--section", "waterfall", job, env={"COLUMNS": width}).stdout.splitlines()
        assert max(map(len, lines)) <= width
        assert len(re.findall("[·░█]{14,}", lines[-1])) == lanes
        assert lines[-1].endswith("·█"), "the step's last phase is not cut off"


def test_the_idle_time_of_a_file_that_is_cut_off_has_no_known_cause(job):
    job.write_text(job.read_text()[:-20])
    report = analyze(job)
    assert set(idle_by_cause(report)) == {"unknown"}
    assert report["headline"][0].startswith("The limit is unknown")


@pytest.mark.parametrize("dropped", [0, 5])
def test_neither_has_idle_time_while_the_tracer_dropped_records(tmp_path, dropped):
    job = Recording()
    job.launch(10_000_000, 1)
    job.launch(20_000_000, 2)
    job.status(25_000_000)
    job.append()
    job.launch(50_000_000, 3)
    job.status(60_000_000, dropped_rows=dropped)
    job.append(FINAL)
    path = tmp_path / "job.zst"
    path.write_bytes(job.encode())
    idle = idle_by_cause(analyze(path))
    assert (round(idle["host"], -6), round(idle.get("unknown", 0), -6)) == ((1e7, 3e7) if dropped else (4e7, 0))


def test_a_program_on_the_driver_api_gets_steps_and_named_sites(tmp_path):
    report = support.trace(tmp_path, support.workload("driver_steps")).report()
    assert [step["kind"] for step in report["steps"]] == ["step"] * 20
    assert report["launch"]["launches_per_step"] == 9
    assert {"load_boundary", "relax", "read_residual"} <= {site["function"] for site in report["sites"]}
    (waited,) = (row for row in report["idle_sites"] if row["cause"] == "input")
    source = (WORKLOAD_SOURCES / "driver_steps.c").read_text().splitlines()
    assert "cuMemcpyHtoD" in source[waited["line"] - 1]
    # Three uploads return the buffer that a snapshot has just downloaded, which is no evidence of loading.
    (round_trips,) = (row for row in report["idle_sites"] if row["cause"] == "host" and row["line"] == waited["line"])
    assert waited["total_ns"] >= 16 * 5_000_000
    assert round_trips["total_ns"] >= 3 * 5_000_000


def test_idle_causes_and_steps_match_the_reference_on_real_traces():
    result = run(sys.executable, support.shared("traces", "check.py"), ANALYZER, "idle", "steps")
    assert result.stdout.endswith(" 0 failed\n")


def kernels_alone(name):
    """A real trace's events without its operators and annotations, and its marks."""
    with gzip.open(support.shared("traces", "kineto", f"{name}.json.gz")) as file:
        events = json.load(file)["traceEvents"]
    marks = [e for e in events if e.get("name", "").startswith("ProfilerStep#") and "gpu" not in e["cat"]]
    kept = {"kernel", "memcpy", "memset", "runtime", "gpu_memcpy", "gpu_memset", "cuda_runtime", "cuda_driver"}
    return [e for e in events if e.get("cat", "").lower() in kept], sorted(marks, key=lambda mark: mark["ts"])


@pytest.mark.parametrize("name", ["resnet50-workers4", "ddp-a100", "ns-epoch-v100", "recsys-graphs-2022-v100"])
def test_real_steps_are_found_from_launches_alone_even_if_cropped_or_thinned(tmp_path, name):
    events, marks = kernels_alone(name)
    calls = [e for e in events if "runtime" in e["cat"].lower() or e["cat"] == "cuda_driver"]

    def steps_with(kept_calls):
        ids = {call["args"]["correlation"] for call in kept_calls}
        path = tmp_path / "part.json"
        path.write_text(json.dumps({"traceEvents": [e for e in events if e["args"]["correlation"] in ids]}))
        return [step["duration_ns"] for step in analyze(path)["steps"]]

    found = steps_with(calls)
    assert len(found) == len(marks)
    assert statistics.median(found) == pytest.approx(statistics.median(m["dur"] * 1000 for m in marks), rel=0.1)
    assert len(steps_with([call for index, call in enumerate(calls) if index % 101])) == len(marks)
    assert len(steps_with([call for call in calls if call["ts"] < marks[2]["ts"]])) == 2
    assert len(steps_with([call for call in calls if call["ts"] < marks[1]["ts"]])) <= 1
