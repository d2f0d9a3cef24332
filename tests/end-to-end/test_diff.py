"""`zernel diff` through the command. tests/unit/test_diff.c holds the gate to its error rates."""

import json

import pytest

import extremes
import kineto
import support
from support import ANALYZER, run

ZERNEL = ANALYZER.with_name("zernel")
UPLOAD = "Memcpy HtoD (Pinned -> Device)"
LINES = [(10, "fetch"), (19, "forward")]


def write_job(
    path, *, loading=6000, gemm=1000, steps=12, evals=0, gpu="NVIDIA A100", folder="/a", line=10, mark=True, held=1
):
    """Each step waits for its batch, uploads it, and runs three kernels, or one to evaluate. Times are microseconds."""
    events = [kineto.memory(900, held << 20, Addr=4096, **{"Total Allocated": held << 20})]
    start = 1000
    for step in range(steps + evals):
        at, length = start + loading, loading + gemm + 3000
        events += [kineto.event("user_annotation", f"ProfilerStep#{step}", start, length)] * mark
        events += [
            kineto.event("python_function", f"{folder}/train.py({line}): fetch", at - 1, 6),
            kineto.event("cuda_runtime", "cudaMemcpyAsync", at, 4, correlation=at),
            kineto.event("gpu_memcpy", UPLOAD, at + 5, 95, 7, device=0, stream=7, correlation=at, bytes=1 << 20),
            kineto.event("python_function", f"{folder}/train.py({line + 9}): forward", at + 9, 6),
            *kineto.launch(kineto.GEMM, at + 10, at + 100, gemm),
        ]
        if step < steps:
            events += kineto.launch("wgrad_kernel", at + 20, at + 100 + gemm, 2000)
            events += kineto.launch("multi_tensor_apply_kernel", at + 30, at + 2100 + gemm, 900)
        start += length
    return kineto.write(path, {"traceEvents": events, "deviceProperties": [{"id": 0, "name": gpu}]})


@pytest.fixture
def job(tmp_path):
    return lambda name, **settings: write_job(tmp_path / f"{name}.json", **settings)


def diff(*arguments, status=0):
    return json.loads(run(ZERNEL, "diff", "--format", "json", *arguments, status=status).stdout)


def changes(rows, key):
    return {row[key]: row["change_ns"] for row in rows if row["change_ns"]}


def test_the_change_is_split_by_cause_category_kernel_and_line(job):
    report = diff(job("a"), job("b", loading=2000, gemm=1500, folder="/b", line=12, held=3))
    mean = report["step_time"][0]
    assert (mean["a_ns"], mean["b_ns"], mean["change"], mean["verdict"]) == (10_000_000, 6_500_000, -0.35, "faster")
    assert mean["change_low"] < -0.35 < mean["change_high"] < -0.3
    assert changes(report["uses"], "use") == {"input": -4_000_000, "compute": 500_000}
    assert changes(report["categories"], "category") == {"matmul": 500_000}
    assert changes(report["kernels"], "name") == {kineto.GEMM: 500_000}
    moved = [(row["a_site"], row["b_site"]) for row in report["sites"][:2]]
    assert moved == [(f"/a/train.py:{a} in {name}", f"/b/train.py:{a + 2} in {name}") for a, name in LINES]
    assert [row["change_bytes"] for row in report["memory"]] == [2 << 20]
    assert report["diff"]["comparable"]
    assert report["cautions"] == []


def test_the_parts_sum_to_the_change_though_ranks_ran_unequal_numbers_of_steps(tmp_path):
    for side, loading in ("a", 6000), ("b", 2000):
        (tmp_path / side).mkdir()
        write_job(tmp_path / side / "0.json", loading=loading)
        write_job(tmp_path / side / "1.json", loading=2 * loading, steps=7)
    report = diff(tmp_path / "a", tmp_path / "b")
    for side, ns in ("a_ns", (12 * 10e6 + 7 * 16e6) / 19), ("b_ns", (12 * 6e6 + 7 * 8e6) / 19):
        assert sum(row[side] for row in report["uses"]) == report["step_time"][0][side] == pytest.approx(ns, abs=5)


def test_a_fix_shows_as_a_finding_gone_with_its_saving_predicted_and_achieved(job):
    slow, fixed = job("slow"), job("fixed", loading=0)
    report = diff(slow, fixed)
    assert {row["id"]: row["status"] for row in report["findings"]}["input-stall"] == "gone"
    assert report["saving"]["achieved_ns"] == 6_000_000
    assert report["saving"]["predicted_ns"] == pytest.approx(6_000_000, rel=0.02)

    report = diff(fixed, slow)
    assert {row["id"]: row["status"] for row in report["findings"]}["input-stall"] == "new"
    assert report["saving"]["predicted_ns"] is None


def test_a_saving_in_another_kind_of_step_is_not_given_for_the_one_compared(job):
    evaluating = job("evaluating", evals=40)
    finding = support.analyze(evaluating)["findings"][0]
    assert (finding["id"], finding["step_kind"], finding["saving_ns"] > 0) == ("input-stall", "eval", True)

    report = diff(job("training"), evaluating)
    row = next(row for row in report["findings"] if row["id"] == "input-stall")
    assert (report["step_time"][0]["kind"], row["a_saving_ns"] > 0, row["b_saving_ns"]) == ("train", True, None)


def test_a_longer_run_of_the_same_steps_is_no_change(job):
    report = diff(job("a"), job("b", steps=40))
    assert report["diff"]["verdict"] == "unchanged"
    assert changes(report["uses"], "use") == changes(report["kernels"], "name") == {}


@pytest.mark.parametrize(
    ("gemm", "flags", "gate"),
    [
        (2000, ["--fail-above", "5%"], "failed"),
        (2000, ["--fail-above", "12%"], "passed"),
        (2000, ["--fail-above", "5%", "--noise", "8%"], "passed"),
        (1200, ["--fail-above", "1%"], "passed"),
        (1200, ["--fail-above", "1%", "--noise", "0.1%"], "failed"),
        (100, ["--fail-above", "0%"], "passed"),
        (2000, ["--fail-above", "5%", "--steps", "3"], "unknown"),
        (2000, [], None),
    ],
)
def test_the_gate_fails_only_above_its_limit_and_beyond_the_noise(job, gemm, flags, gate):
    assert diff(*flags, job("a"), job("b", gemm=gemm), status=int(gate == "failed"))["diff"]["gate"] == gate


def test_reruns_that_disagree_outweigh_the_assumed_noise(job):
    reruns = ["--rerun-a", job("a2", gemm=2200), "--rerun-b", job("b2", gemm=3200)]
    report = diff("--fail-above", "5%", job("a"), job("b", gemm=2000), *reruns)
    assert report["step_time"][0]["change"] > 0.09
    assert report["diff"]["verdict"] == "unchanged"
    assert "only because the noise is large" in report["headline"][-1]


@pytest.mark.parametrize(
    ("settings", "caution"),
    [
        ({"gpu": "NVIDIA H100"}, "A ran on NVIDIA A100, but B ran on NVIDIA H100"),
        ({"steps": 1, "mark": False}, "A has train steps, but B has no steady steps"),
    ],
)
def test_unlike_runs_get_a_warning(job, settings, caution):
    report = diff(job("a"), job("b", **settings))
    assert report["cautions"][0] == f"Not comparable: {caution}."
    assert not report["diff"]["comparable"]


def test_a_simulated_or_damaged_run_says_so(job, trace, tmp_path):
    simulated = trace(support.workload("demo")).trace
    report = diff(job("a"), simulated)
    assert report["simulated"]
    assert "Not comparable: A is from a real GPU, but B is simulated." in report["cautions"]
    simulated = simulated.rename(tmp_path / "first.zst")
    again = trace(support.workload("demo")).trace
    assert diff(simulated, again)["diff"]["comparable"]

    torn = tmp_path / "torn" / "torn.zst"
    torn.parent.mkdir()
    torn.write_bytes(again.read_bytes()[:-9])
    report = diff(simulated, torn)
    assert not report["diff"]["comparable"]
    assert any(caution.startswith("In B: Incomplete trace") for caution in report["cautions"])


def test_two_sides_that_share_a_segment_are_refused(trace, tmp_path):
    first = trace(support.workload("call_sites")).trace.rename(tmp_path / "first.zst")
    second = trace(support.workload("call_sites")).trace
    (tmp_path / "laptop").mkdir()
    early_copy = tmp_path / "laptop" / "early.zst"
    early_copy.write_bytes(second.read_bytes()[:-9])
    for sides in [second, second], [tmp_path, second], [early_copy, second], [first, second, "--rerun-b", early_copy]:
        assert "are not two runs" in support.run(ZERNEL, "diff", *sides, status=2).stderr


def test_and_so_are_packs_and_other_formats(trace, job, tmp_path):
    for name in "first", "second":
        latest = trace(support.workload("call_sites")).trace
        support.run(ZERNEL, "pack", "-o", tmp_path / f"{name}.zpack", latest)
    support.run(ZERNEL, "pack", "-o", tmp_path / "again.zpack", latest)
    first, second, again = (tmp_path / f"{name}.zpack" for name in ("first", "second", "again"))
    for sides in [latest, second], [second, latest], [second, second], [second, again], [job("a")] * 2:
        assert "are not two runs" in support.run(ZERNEL, "diff", *sides, status=2).stderr
    assert diff(first, second)["diff"]["comparable"] and diff(first, latest)["diff"]["comparable"]


def test_text_and_markdown_lead_with_the_answer(job):
    runs = job("a"), job("b", gemm=2000)
    answer = "B is slower: the mean train step went from 10.0 ms to 11.0 ms, +10.0% (95% interval +5.5% to +14.7%)."
    assert run(ZERNEL, "diff", *runs, env={"COLUMNS": 120}).stdout.splitlines()[0] == answer
    markdown = run(ZERNEL, "diff", "--format", "markdown", *runs).stdout
    assert f"- {answer}" in markdown
    assert "| +1.00 ms | 1.00 ms | 2.00 ms | 1 | ampere\\_sgemm\\_128x64\\_nn |" in markdown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.json"], "diff takes two traces, not 1"),
        (["a.json"] * 3, "--rerun-a"),
        (["a.json", "missing.json"], "missing.json"),
        (["--fail-above", "0.05", "a.json", "a.json"], "needs a percentage"),
        (["--noise", "nan%", "a.json", "a.json"], "needs a percentage"),
        (["-o", "a.json", "a.json", "a.json"], "would overwrite"),
    ],
)
def test_bad_usage_is_not_a_failed_gate(job, tmp_path, arguments, message):
    job("a")
    assert message in run(ZERNEL, "diff", *arguments, cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize("seed", range(8))
def test_figures_too_large_to_add_still_give_valid_json(tmp_path, job, seed):
    extreme = extremes.export(seed, steps=4 + seed % 5 * 3, processes=1 + seed % 4).write(tmp_path / "report.sqlite")
    for runs in ((extreme, job("plain")), (job("plain"), extreme)):
        assert all(row["a_ns"] >= 0 and row["b_ns"] >= 0 for row in diff(*runs)["step_time"])


def test_the_real_pair_is_explained_by_its_loader():
    report = diff(*(support.shared("traces", "kineto", f"resnet50-workers{count}.json.gz") for count in (0, 4)))
    mean = report["step_time"][0]
    assert report["diff"]["verdict"] == "faster"
    assert report["uses"][0]["use"] == "input"
    assert sum(row["change_ns"] for row in report["uses"]) == pytest.approx(mean["b_ns"] - mean["a_ns"], abs=100)
