"""Faults planted in ranks that really wait for each other, under the shim, with clocks that differ by seconds.

The hosts queue work ahead where they can, so that the simulated GPUs' times do not depend on the machine's load.
"""

import json
import time

import pytest

import ranks
import support
from cluster import finding
from recordings import SECOND, by

ZERNEL = support.ANALYZER.with_name("zernel")
SKEW = {"SIMGPU_CLOCK_SKEW_NS": 3 * SECOND}

TRAINING = """
    from ctypes import c_size_t
    world = nccl.join()
    half = nccl.split(world, color=RANK // 2)
    update, batch = cuda.kernel("fused_adam_kernel"), bytes(1 << 16)
    for step in range({steps}):
        if {pauses}:
            cuda.synchronize()
            time.sleep(0.15)
        assert cuda.driver.cuMemcpyHtoDAsync_v2(nccl.buffer(), batch, c_size_t(len(batch)), None) == 0
        nccl.compute(milliseconds=30)
        nccl.all_gather(half, 1000)
        nccl.compute(milliseconds=30)
        nccl.all_reduce(world)
        cuda.launch(update)
    cuda.synchronize()
"""
SLEEP, UPLOAD = "job.py:10 in <module>", "job.py:11 in <module>"

HANGING = """
    world = nccl.join()
    for step in range(10):
        nccl.compute(milliseconds=1)
        if RANK != 2 or step != 5:
            nccl.all_reduce(world)
        cuda.synchronize()
    time.sleep(1000)
"""


def train(folder, pauses="False", steps=16, **options):
    ranks.run(folder, TRAINING.format(pauses=pauses, steps=steps), env=SKEW, **options)
    return support.analyze(folder)


def report_when(folder, condition):
    """Analyses a running job until its report meets the condition."""

    def attempt():
        time.sleep(0.3)
        result = support.run(support.ANALYZER, "--format", "json", folder, status=None)
        return result.returncode == 0 and condition(report := json.loads(result.stdout)) and report

    return ranks.wait_for(attempt)


def assert_digests_say_the_same(folder, report):
    support.run(ZERNEL, "digest", folder / "trace.d", "-o", folder / "digests")
    merged = support.analyze(folder / "digests")
    for key in "findings", "collectives", "collective_waits", "stalls":
        assert merged[key] == report[key], key


def test_a_healthy_run_blames_nobody_and_its_clocks_are_found(tmp_path):
    report = train(tmp_path)
    assert not finding(report, "straggler") and not finding(report, "hang")
    assert by(report["collectives"], "operation", "matched") == {"all_reduce": 64, "all_gather": 64}
    offsets_ns = by(report["collective_waits"], "rank", "clock_offset_ns")
    assert offsets_ns == pytest.approx({rank: 3 * SECOND * rank for rank in range(4)}, abs=SECOND / 100)


def test_a_slow_gpu(tmp_path):
    report = train(tmp_path, env_of={1: {"SIMGPU_SLOWDOWN_PERCENT": 50}})
    found = finding(report, "straggler")
    assert found["title"] == "The other ranks wait for rank 1, which has slower kernels"
    assert found["saving_ns"] == pytest.approx(30e6, rel=0.2)
    assert_digests_say_the_same(tmp_path, report)


@pytest.mark.parametrize(
    ("sampling", "cause", "site"),
    [("adaptive", "other work on its host", SLEEP), ("off", "a host gap before an upload", UPLOAD)],
)
def test_a_pause_on_one_rank(tmp_path, sampling, cause, site):
    report = train(tmp_path, "RANK == 3", steps=10, env_of={3: {"ZERNEL_SAMPLING": sampling}})
    found = finding(report, "straggler")
    assert found["title"] == f"The other ranks wait for rank 3, which has {cause}"
    assert found["site"].endswith(site)


def test_a_pause_that_wanders(tmp_path):
    found = finding(train(tmp_path, "RANK == step % 4"), "straggler")
    assert found["title"].startswith("A different rank is late each time")
    assert (found["processes"], found["site"].endswith(SLEEP)) == (4, True)


def test_a_rank_that_skips_a_collective_is_named_while_the_job_hangs_and_after_it_is_killed(tmp_path):
    with ranks.started(tmp_path, HANGING, env=SKEW, env_of={0: {"ZERNEL_CUPTI": "off"}}) as processes:
        found = finding(report_when(tmp_path, lambda report: finding(report, "hang")), "hang")
        assert [process.poll() for process in processes] == [None] * 4
    assert found["title"] == "The job hangs: rank 2 did not call a collective that the others wait in"

    report = support.analyze(tmp_path)
    assert report["findings"][0]["title"] == found["title"]
    assert by(report["stalls"], "ranks", "first_unfinished") == {"rank 2": None, "ranks 0-1, 3": "all_reduce #10"}
    assert "job.py:7 in <module>" in report["stalls"][1]["first_unfinished_stack"]
    assert_digests_say_the_same(tmp_path, report)


def test_a_job_that_is_killed_at_work_is_no_hang(tmp_path):
    with ranks.started(tmp_path, TRAINING.format(pauses="step % 4 == 0", steps=10**6), env=SKEW):
        report_when(tmp_path, lambda report: len(report["collective_waits"]) == 4)
    report = support.analyze(tmp_path)
    assert not report["health"]["complete"]
    assert not finding(report, "hang")
