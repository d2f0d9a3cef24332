"""Telemetry in the report, and the findings that stand on it."""

import pytest

import audit
import support
from recordings import EPOCH_NS, SECOND, Recording, refusal
from support import ANALYZER, analyze, run
from tracefile import FINAL, Call, Direction, Op, Place, RangeAction

MS = 10**6
HOT, POWER_CAP, BRAKE, IDLE = 0x20, 0x4, 0x88, 0x1
OURS = {"throttling", "cpu-starvation", "numa"}
HEALTHY = {
    "clock_reasons": 0,
    "clock_mhz": 1400,
    "max_clock_mhz": 1400,
    "power_limit_mw": 400_000,
    "default_power_limit_mw": 400_000,
    "pcie_width": 16,
    "max_pcie_width": 16,
    "other_processes": 0,
}


def sample(job, table, second, *, plain=None, **readings):
    """For the second that starts then."""
    cells = {name: value + 1 for name, value in readings.items() if value is not None}
    job.add(table, time_ns=(second + 1) * SECOND, period_ns=SECOND, **cells, **plain or {})


def step(job, start_ns, number, host_ms, copy_ms, kernel_ms):
    """Work on the host, an upload, a kernel and a wait, one after another. Returns when it ends."""
    job.add("ranges", time_ns=start_ns, action=RangeAction.PUSH, thread=1, text=f"ProfilerStep#{number}")
    now = start_ns + int(host_ms * MS)
    places = {"source": Place.PINNED, "destination": Place.DEVICE}
    job.call(now, 2 * number + 1, api="cuMemcpyHtoDAsync", kind=Call.COPY, stream=7, size=64 << 20, **places)
    job.call(now + 20, 2 * number + 2, stream=7)
    copy = {"kind": Op.COPY, "kernel": "", "direction": Direction.HTOD, "bytes": 64 << 20, **places}
    job.op(now + 50, 2 * number + 1, duration_ns=int(copy_ms * MS), **copy)
    job.op(now + 50 + int(copy_ms * MS), 2 * number + 2, duration_ns=int(kernel_ms * MS))
    end_ns = now + 100 + int(copy_ms * MS) + int(kernel_ms * MS)
    job.call(now + 40, api="cuCtxSynchronize", kind=Call.DEVICE_SYNC, duration_ns=end_ns - now - 50)
    job.add("ranges", time_ns=end_ns, action=RangeAction.POP, thread=1)
    return end_ns


def job_of(seconds, *, cpus="0-7", local_cpus="0-7", **facts):
    """Each second is a dict that changes the usual step, and the usual readings of the GPU, the host and a thread."""
    job = Recording(**facts)
    job.add("devices", name="A GPU", numa_node=2, local_cpus=local_cpus)
    now, number = 1000, 0
    for second, state in enumerate(seconds):
        while now < (second + 1) * SECOND:
            now = step(
                job, now, number, state.get("host_ms", 0.1), state.get("copy_ms", 0.1), state.get("kernel_ms", 20)
            )
            number += 1
        sample(job, "gpu_samples", second, **HEALTHY | state.get("gpu", {}))
        if state.get("waiting", 0) is not None:
            waiting_ns = int(state.get("waiting", 0) * SECOND)
            times = {"running_ns": SECOND - waiting_ns, "waiting_ns": waiting_ns}
            sample(job, "thread_samples", second, plain={"thread": state.get("thread", 1), **times})
        sample(job, "host_samples", second, plain={"allowed_cpus": cpus}, **state.get("host", {}))
        job.append()
    return job


def findings(report):
    return {finding["id"]: finding for finding in report["findings"] if finding["id"] in OURS}


def findings_of(folder, seconds, **options):
    return findings(job_of(seconds, **options).report(folder))


def test_readings_are_summed_up_and_unknown_ones_stay_unknown(tmp_path):
    host = {"cpu_ns": 3 * SECOND // 2, "quota_millicpus": 2000, "quota_periods": 10, "involuntary_switches": 30}
    seconds = [
        {"gpu": {"power_mw": 100_000, "used_bytes": 7}, "host": host | {"throttled_periods": 0}, "waiting": 0.1},
        {"gpu": {"clock_reasons": HOT, "clock_mhz": 800}, "host": host | {"throttled_periods": 6}, "waiting": 0.2},
        {"gpu": {"power_mw": 300_000, "used_bytes": 5}, "host": host | {"throttled_periods": 0}, "waiting": 0.3},
    ]
    path = job_of(seconds).append(FINAL).save(tmp_path)
    report = analyze(path)
    (gpu,), (host,) = report["gpu_telemetry"], report["host_telemetry"]
    assert (gpu["power_w"], gpu["peak_power_w"], gpu["peak_used_bytes"]) == (200, 300, 7)
    assert (gpu["clock_mhz"], gpu["min_clock_mhz"], gpu["numa_node"]) == (1200, 800, 1)
    assert (gpu["utilization"], gpu["peak_temperature_c"], gpu["other_processes"]) == (None, None, 0)
    assert (gpu["hot_share"], gpu["power_capped_share"]) == (pytest.approx(1 / 3, abs=1e-3), 0)
    assert (host["cpus_used"], host["quota_cpus"], host["involuntary_switches_per_second"]) == (1.5, 2, 30)
    assert (host["throttled_periods_share"], host["waiting_share"]) == pytest.approx((0.2, 0.2))
    points = [(point["start_ns"] - EPOCH_NS, point["power_w"]) for point in report["gpu_samples"]]
    assert points == [(0, 100), (SECOND, None), (2 * SECOND, 300)]

    text = run(ANALYZER, "--section", "telemetry", path, env={"COLUMNS": 120}).stdout
    assert "1200/1400 MHz" in text and "heat 33.3%" in text
    run(support.BUILD / "zernel", "pack", "-o", tmp_path / "packed", path)
    packed = analyze(tmp_path / "packed")
    assert all(packed[key] == report[key] for key in ("gpu_telemetry", "host_telemetry", "gpu_samples", "host_samples"))


def test_a_selection_takes_its_share_of_each_sample(tmp_path):
    job = job_of([{"gpu": {"power_mw": watts * 1000}} for watts in (100, 200, 600, 900)])
    sample(job, "gpu_samples", 3, plain={"ordinal": 1}, power_mw=5000)
    path = job.append(FINAL).save(tmp_path)
    (gpu,) = analyze("--from", f"@{EPOCH_NS + SECOND}", "--to", f"@{EPOCH_NS + 2250 * MS}", path)["gpu_telemetry"]
    assert (gpu["samples"], gpu["sampled_ns"], gpu["power_w"]) == (2, 1250 * MS, 280)
    (gpu,) = analyze("--steps", "60-69", path)["gpu_telemetry"]
    assert (gpu["sampled_ns"], gpu["power_w"]) == (pytest.approx(202 * MS, rel=1e-3), 200)
    assert [gpu["device"] for gpu in analyze(path)["gpu_telemetry"]] == [0, 1]
    assert [gpu["device"] for gpu in analyze("--device", 0, path)["gpu_telemetry"]] == [0]


def test_a_bound_beyond_the_last_cuda_call_still_ends_the_samples(tmp_path):
    job = job_of([{"gpu": {"power_mw": 100_000}}] * 2)
    for second in range(2, 10):
        sample(job, "gpu_samples", second, power_mw=400_000)
        job.append()
    (gpu,) = analyze("--to", f"@{EPOCH_NS + 4 * SECOND}", job.append(FINAL).save(tmp_path))["gpu_telemetry"]
    assert (gpu["sampled_ns"], gpu["power_w"]) == (4 * SECOND, 250)


def test_a_long_series_is_merged_and_keeps_its_mean(tmp_path):
    job = Recording()
    job.launch(1000, 1)
    for second in range(3000):
        sample(job, "gpu_samples", second, power_mw=100_000 if second < 1000 else 400_000)
    points = job.report(tmp_path)["gpu_samples"]
    assert 300 <= len(points) <= 600
    assert sum(point["duration_ns"] for point in points) == 3000 * SECOND
    assert sum(point["duration_ns"] * point["power_w"] for point in points) == pytest.approx(300 * 3000 * SECOND, 1e-3)


def test_a_period_that_cannot_be_is_ignored_and_such_a_device_refused(tmp_path):
    job = job_of([{}])
    for period_ns in (0, -5):
        job.add("gpu_samples", time_ns=SECOND, period_ns=period_ns)
    assert job.report(tmp_path)["gpu_telemetry"][0]["samples"] == 1
    sample(job, "gpu_samples", 1, plain={"ordinal": 1 << 20})
    assert "device number that is out of range" in refusal(job.append(FINAL).save(tmp_path))


def slowed(reasons, **gpu):
    return {"kernel_ms": 30, "gpu": {"clock_reasons": reasons, "clock_mhz": 900} | gpu}


@pytest.mark.parametrize(
    ("state", "word"),
    [
        (slowed(HOT), "heat"),
        (slowed(BRAKE), "brake"),
        (slowed(POWER_CAP, power_limit_mw=200_000), "power limit"),
        (slowed(0, other_processes=1), "Another process"),
    ],
)
def test_kernels_that_slow_down_with_a_cause_are_throttling(tmp_path, state, word):
    finding = findings_of(tmp_path, [{}] * 2 + [state] * 8)["throttling"]
    assert word in finding["title"] and "1.50 times" in finding["evidence"]
    assert finding["saving_ns"] == pytest.approx(30 * MS * 0.8 / 3, rel=0.1)


def test_a_gpu_that_was_always_hot_is_judged_by_its_clock(tmp_path):
    finding = findings_of(tmp_path, [slowed(HOT, clock_mhz=700)] * 4)["throttling"]
    assert (finding["saving_low_ns"], finding["saving_high_ns"]) == pytest.approx((0, 15 * MS), abs=MS / 2)


def test_a_narrow_link_matters_only_if_copies_do(tmp_path):
    finding = findings_of(tmp_path, [{"copy_ms": 10, "gpu": {"pcie_width": 4}}] * 4)["throttling"]
    assert finding["saving_ns"] == pytest.approx(7.5 * MS, rel=0.05)
    assert not findings_of(tmp_path, [{"gpu": {"pcie_width": 4}}] * 4)
    assert not findings_of(tmp_path, [{"copy_ms": 10, "gpu": {"pcie_width": width}} for width in (4, 16, 4, 4)])


@pytest.mark.parametrize(
    "seconds",
    [
        [{}] * 2 + [slowed(POWER_CAP)] * 4,
        [{}] * 2 + [slowed(IDLE)] * 4,
        [{}] * 2 + [slowed(None)] * 4,
        [{}] * 2 + [slowed(HOT) | {"kernel_ms": 20}] * 4,
        [{}] * 4 + [slowed(HOT)] * 2,
        [slowed(0, other_processes=1)] * 4,
    ],
    ids=["default power limit", "idle", "no known cause", "no slower", "brief", "an idle neighbour"],
)
def test_near_misses_are_not_throttling(tmp_path, seconds):
    assert not findings_of(tmp_path, seconds)


def test_throttling_is_found_from_the_shim_to_the_report(tmp_path):
    source = """
        cuda.use_device()
        function = cuda.kernel()
        for phase in ("cool", "hot"):
            open(phase, "w").close()
            for _ in range(120):
                [cuda.launch(function) for _ in range(4)]
                cuda.synchronize()
    """
    env = {"ZERNEL_TELEMETRY": "100ms", "SIMGPU_KERNEL_NS": MS, "SIMGPU_THROTTLE": HOT, "SIMGPU_THROTTLE_WHILE": "hot"}
    report = audit.run_job(tmp_path, source, env=env).report()
    assert 1.4 < report["gpu_telemetry"][0]["throttled_slowdown"] <= 2
    assert "at 705 of 1410 MHz" in findings(report)["throttling"]["evidence"]


STARVED = {"host_ms": 20, "kernel_ms": 5, "waiting": 0.5}
QUOTA = {"quota_millicpus": 500, "quota_periods": 10, "throttled_periods": 10, "throttled_ns": SECOND // 2}


@pytest.mark.parametrize(
    ("state", "word"),
    [({}, "waits for a CPU"), ({"host": QUOTA}, "quota"), ({"host": QUOTA, "waiting": None}, "quota")],
)
def test_a_launching_thread_with_no_cpu_is_starvation(tmp_path, state, word):
    finding = findings_of(tmp_path, [STARVED | state] * 5)["cpu-starvation"]
    assert word in finding["title"]
    assert finding["saving_ns"] == pytest.approx(10 * MS, rel=0.05)


@pytest.mark.parametrize(
    "seconds",
    [
        [{"host_ms": 2, "waiting": 0.8, "host": QUOTA}] * 5,
        [STARVED | {"waiting": 0.05}] * 5,
        [STARVED | {"thread": 2}] * 5,
        [STARVED] * 2,
        [STARVED | {"waiting": 0}] * 4 + [{"waiting": 0.9}] * 4,
    ],
    ids=["GPU-bound", "slow by itself", "another thread", "brief", "at other times"],
)
def test_near_misses_are_not_starvation(tmp_path, seconds):
    assert not findings_of(tmp_path, seconds)


def test_a_process_away_from_its_gpu_is_told_the_node(tmp_path):
    finding = findings_of(tmp_path, [{"copy_ms": 10}] * 2, cpus="0-7,16-23", local_cpus="8-15,24-31")["numa"]
    assert "--cpunodebind=1" in finding["code"] and finding["saving_ns"] is None
    assert not findings_of(tmp_path, [{"copy_ms": 10}] * 2, cpus="0-7,16-24", local_cpus="8-15,24-31")
    assert not findings_of(tmp_path, [{"copy_ms": 1}] * 2, cpus="0-7", local_cpus="8-15")
    assert not findings_of(tmp_path, [{"copy_ms": 10}] * 2, cpus="0-7", local_cpus="not a list")


@pytest.mark.parametrize(("near_ms", "savings_ms"), [(6, [4]), (9.5, [])])
def test_a_rank_near_its_gpu_shows_what_binding_would_save(tmp_path, near_ms, savings_ms):
    for rank, (copy_ms, local_cpus) in enumerate([(near_ms, "0-7"), (10, "8-15")]):
        job = job_of([{"copy_ms": copy_ms}] * 2, local_cpus=local_cpus, rank=rank, world_size=2, pid=100 + rank)
        job.append(FINAL).save(tmp_path)
    found = findings(analyze(tmp_path / "trace.d")).values()
    assert [finding["saving_ns"] / MS for finding in found] == pytest.approx(savings_ms, rel=0.05)
