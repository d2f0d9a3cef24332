"""Every figure of a report speaks of one step, which the time tree divides exactly."""

import itertools

import pytest

import extremes
import kineto
import random_jobs
import support
from recordings import synthetic
from support import analyze

ZERNEL = support.ANALYZER.with_name("zernel")
SEEDS = range(120)


def assert_speaks_of_one_step(report):
    limit, leaves = report["limit"], report["time_tree"]
    step_ns, kind = limit["step_ns"], limit["step_kind"]
    assert sum(leaf["total_ns"] for leaf in leaves) == (step_ns or 0)
    assert all(leaf["total_ns"] > 0 for leaf in leaves)
    assert len({tuple(leaf["path"]) for leaf in leaves}) == len(leaves)

    if kind:
        own = [row for row in report["step_groups"] if (row["rank"], row["pid"]) == (limit["rank"], limit["pid"])]
        assert step_ns in [row["mean_ns"] for row in own if row["kind"] == kind]
    if limit["id"]:
        assert any(line.startswith(limit["name"]) for line in report["headline"][:2])
        assert 0 <= limit["share"] <= 1

    for finding in report["findings"]:
        if finding["step_kind"] == kind and (kind or finding["saving_ns"]):
            assert finding["out_of_ns"] == step_ns, finding["id"]
        if finding["saving_ns"] is not None:
            times = [finding[key] for key in ("saving_low_ns", "saving_ns", "saving_high_ns", "out_of_ns")]
            assert times[0] >= 0 and times == sorted(times), finding["id"]
        if finding["involved_ns"] is not None:
            assert finding["involved_ns"] <= finding["out_of_ns"], finding["id"]
    if limit["id"] not in (None, "gpu-bound"):
        assert report["findings"], "a job that is not GPU-bound must be told why"


@pytest.fixture(scope="module")
def random_reports(tmp_path_factory):
    return [analyze(*random_jobs.write(tmp_path_factory.mktemp("job"), seed)) for seed in SEEDS]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_job(random_reports, seed):
    assert_speaks_of_one_step(random_reports[seed])


def test_the_random_jobs_are_varied(random_reports):
    """Otherwise the property could hold because nothing puts it to the test."""
    findings = [finding for report in random_reports for finding in report["findings"]]
    assert len({report["limit"]["id"] for report in random_reports}) >= 5
    assert {report["limit"]["step_kind"] for report in random_reports} >= {None, "train", "eval"}
    assert len({finding["id"] for finding in findings if finding["saving_ns"]}) >= 6
    assert sum(finding["processes"] > 1 for finding in findings) >= 20


@pytest.mark.parametrize("seed", SEEDS[::8])
def test_digests_of_a_random_job(tmp_path, random_reports, seed):
    support.run(ZERNEL, "digest", *random_jobs.write(tmp_path, seed), "-o", tmp_path / "digests")
    report = analyze(tmp_path / "digests")
    assert_speaks_of_one_step(report)
    assert report["limit"] == random_reports[seed]["limit"]


@pytest.mark.parametrize("options", [(), ("--steps", "2-5"), ("--last", "30ms"), ("--what-if", "kernels=2x")])
def test_a_zernel_trace_and_parts_of_it(tmp_path, options):
    assert_speaks_of_one_step(analyze(*options, synthetic(tmp_path / "job.zst", 20_000)))


@pytest.mark.parametrize("seed", range(8))
def test_absurd_times(tmp_path, seed):
    assert_speaks_of_one_step(analyze(extremes.export(seed, processes=1 + seed % 3).write(tmp_path / "job.sqlite")))


@pytest.mark.parametrize("folder", ["traces/kineto", "traces/nsys", "field/traces"])
def test_real_recordings(folder):
    recordings = sorted(support.shared(folder).iterdir())
    assert recordings
    for recording in recordings:
        print(recording)
        assert_speaks_of_one_step(analyze(recording))


def loop(path, step, rank=0, ranks=1, steps=12):
    """A job that runs `step` in each of its marked steps."""
    process = random_jobs.Process()
    for index in range(steps):
        start = process.now
        step(process)
        process.mark(f"ProfilerStep#{index}", start)
    return kineto.write(path, {"distributedInfo": {"rank": rank, "world_size": ranks}, "traceEvents": process.events})


def working(host_us, gemm_us=4000, all_reduce_us=0):
    def step(process):
        process.now += host_us
        process.launch("flash_fwd_kernel", 20, 1000)
        process.launch("ampere_bf16_s16816gemm_bf16", 21, gemm_us)
        if all_reduce_us:
            process.launch(random_jobs.ALL_REDUCE, 22, all_reduce_us)
        if host_us:
            process.sync(23)

    return step


def milliseconds(report):
    """The leaves that take at least a twentieth of a millisecond."""
    leaves = {tuple(leaf["path"]): round(leaf["total_ns"] / 1e6, 1) for leaf in report["time_tree"]}
    return {path: ms for path, ms in leaves.items() if ms}


def test_the_leaves_are_those_that_were_planted(tmp_path):
    report = analyze(loop(tmp_path / "job.json", working(host_us=3000)))
    assert milliseconds(report) == {
        ("busy", "compute", "matmul", "ampere_bf16_s16816gemm_bf16"): 4.0,
        ("busy", "compute", "attention", "flash_fwd_kernel"): 1.0,
        ("idle", "host", "train.py:20 in step"): 3.0,
    }
    assert (report["limit"]["id"], report["limit"]["share"]) == ("host-bound", pytest.approx(3 / 8, abs=0.01))


def test_time_that_no_rule_explains_is_a_finding_that_claims_no_saving(tmp_path):
    def step(process):
        process.launch("ampere_bf16_s16816gemm_bf16", 20, 5000)
        process.now += 9000
        process.launch("flash_fwd_kernel", 21, 1000)

    (finding,) = analyze(loop(tmp_path / "job.json", step))["findings"]
    assert (finding["id"], finding["line"], finding["saving_ns"]) == ("unexplained", 21, None)
    assert finding["involved_ns"] == pytest.approx(3e6, rel=0.03)


def test_time_that_is_small_or_that_a_rule_explains_is_not_unexplained(tmp_path):
    def loading(process):
        process.now += 9000
        process.copy("HtoD (Pinned -> Device)", 10, 4 << 20)
        working(host_us=0)(process)

    assert analyze(loop(tmp_path / "healthy.json", working(host_us=0)))["findings"] == []
    assert [row["id"] for row in analyze(loop(tmp_path / "loading.json", loading))["findings"]] == ["input-stall"]


def test_the_reference_is_the_rank_that_the_others_wait_for(tmp_path):
    steps = [working(100, all_reduce_us=3400), working(3000, all_reduce_us=500), working(100, all_reduce_us=3400)]
    report = analyze(*(loop(tmp_path / f"{rank}.json", step, rank, 3) for rank, step in enumerate(steps)))
    assert (report["limit"]["rank"], report["limit"]["id"]) == (1, "host-bound")


def test_a_step_that_is_long_only_from_waiting_is_not_the_reference(tmp_path):
    steps = [working(100, all_reduce_us=9000), working(3000, all_reduce_us=500)]
    report = analyze(*(loop(tmp_path / f"{rank}.json", step, rank, 2) for rank, step in enumerate(steps)))
    assert report["limit"]["rank"] == 1


def test_of_ranks_that_do_not_wait_for_each_other_the_reference_is_the_slowest(tmp_path):
    steps = [working(host_us=3000), working(host_us=100, gemm_us=20_000)]
    report = analyze(*(loop(tmp_path / f"{rank}.json", step, rank, 2) for rank, step in enumerate(steps)))
    assert (report["limit"]["rank"], report["limit"]["id"]) == (1, "gpu-bound")


def test_a_loader_outside_the_marks_still_counts_towards_the_step(tmp_path):
    process = random_jobs.Process()
    for index in range(12):
        process.now += 9000
        start = process.now
        process.copy("HtoD (Pinned -> Device)", 10, 4 << 20)
        working(host_us=1)(process)
        process.mark(f"ProfilerStep#{index}", start)
    report = analyze(kineto.write(tmp_path / "job.json", process.events))
    assert (report["limit"]["id"], report["limit"]["step_ns"]) == ("input-bound", pytest.approx(14.4e6, rel=0.01))


def test_of_a_processs_gpus_the_reference_is_the_one_that_the_others_wait_for(tmp_path):
    def step(process):
        for device, late_us, all_reduce_us in [(0, 0, 6500), (1, 6000, 480)]:
            process.now += late_us
            process.launch(kineto.GEMM, 20, 4000, 7 + device, device=device)
            process.launch(random_jobs.ALL_REDUCE, 21, all_reduce_us, 7 + device, device=device)
        process.sync(24)

    limit = analyze(loop(tmp_path / "job.json", step))["limit"]
    assert (limit["device"], limit["id"]) == (1, "host-bound")


def test_a_rank_that_is_well_ahead_claims_no_saving_for_the_job(tmp_path):
    steps = [working(host_us=3000), working(host_us=100, gemm_us=20_000)]
    report = analyze(*(loop(tmp_path / f"{rank}.json", step, rank, 2) for rank, step in enumerate(steps)))
    assert [(row["id"], row["rank"], row["saving_ns"]) for row in report["findings"]] == [("hidden-sync", 0, None)]


def test_what_if_and_the_finding_are_both_the_reference_ranks(tmp_path):
    steps = [working(host_us=3000, gemm_us=3000), working(host_us=2500, gemm_us=4000)]
    paths = [loop(tmp_path / f"{rank}.json", step, rank, 2) for rank, step in enumerate(steps)]
    report = analyze("--what-if", "fix=hidden-sync", *paths)
    (finding,), replay = report["findings"], report["replay"]
    assert (report["limit"]["rank"], finding["rank"], replay["rank"]) == (1, 1, 1)
    assert replay["replayed_ns"] - replay["predicted_ns"] == pytest.approx(finding["saving_ns"], abs=2)


@pytest.mark.parametrize("steps", [40, 60, 1000])
def test_one_pause_in_the_window_does_not_shrink_a_prediction(tmp_path, steps):
    def job(name, kernel_us):
        indices = itertools.count()

        def step(process):
            process.now += 400_000 if next(indices) == steps // 2 else 0
            process.launch(kineto.GEMM, 20, kernel_us)
            process.launch("wgrad_kernel", 21, kernel_us)
            process.sync(25)

        return loop(tmp_path / name, step, steps=steps)

    report = analyze("--what-if", "kernels=2x", job("before.json", 4000))
    assert report["replay"]["predicted_ns"] == pytest.approx(
        analyze(job("after.json", 2000))["limit"]["step_ns"], rel=0.01
    )
    assert sum(part["total_ns"] for part in report["critical_path"]) == pytest.approx(
        report["replay"]["predicted_ns"], rel=0.01
    )


@pytest.mark.parametrize(("decode_tokens", "prompt_tokens"), [(32, 60), (8, 2000)])
def test_the_decode_step_has_none_of_prefills_kernels(tmp_path, decode_tokens, prompt_tokens):
    indices = itertools.count()

    def step(process):
        is_prefill = next(indices) % 25 == 12
        grid = {"grid": [prompt_tokens if is_prefill else decode_tokens, 1, 1]}
        own = [("flash_fwd_kernel", 1500), (kineto.GEMM, 1500)] if is_prefill else [("gemv2T_kernel", 300)]
        for name, length in 4 * [("rms_norm_kernel", 25), ("reshape_and_cache_flash_kernel", 25), *own]:
            process.launch(name, 20, length, **grid)
        process.copy("DtoH (Device -> Pageable)", 92, 4)

    report = analyze(loop(tmp_path / "job.json", step, steps=200))
    assert report["limit"]["step_kind"] == "decode"
    assert {path[-1]: ms for path, ms in milliseconds(report).items() if path[0] == "busy"} == {
        "gemv2T_kernel": 1.2,
        "rms_norm_kernel": 0.1,
        "reshape_and_cache_flash_kernel": 0.1,
    }
