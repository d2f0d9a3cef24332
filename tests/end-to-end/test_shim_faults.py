"""Whatever goes wrong around the shim, the job is unchanged, and what was written opens and states its loss."""

import json
import shutil
import sys

import pytest

import audit
import faults
import support
import tracefile
from faults import planted, wait_for
from recordings import SECOND, by, notes

INSTANT = {"SIMGPU_KERNEL_NS": 0}


def soak(folder, steps, *before, env):
    """Traces the soak workload, and asserts that it did all its work."""
    traced = support.trace(folder, *before, support.workload("soak"), steps, env=INSTANT | env)
    ready, result = traced.stdout.splitlines()
    assert (ready, json.loads(result)["launches"]) == ("ready", steps * faults.LAUNCHES_A_STEP)
    return traced


def kernels(report):
    return by(report["kernels"], "name", "count")


def assert_stopped_short(traced, reason):
    (warning,) = traced.stderr.splitlines()
    assert warning.startswith("zernel: tracing stopped") and warning.endswith(reason)
    support.run("zstd", "-t", *traced.segments)
    report = traced.report()
    assert not report["health"]["complete"] and "Skipped" not in notes(report)
    assert "could no longer write" in notes(report) or "which is missing" in notes(report)
    return report


# The disk.


@pytest.mark.parametrize("segment_size", ["1M", "1"])
def test_a_disk_that_fills_keeps_what_fitted(tmp_path, segment_size):
    traced = soak(tmp_path, 1000, env=planted(disk_bytes=60_000) | {"ZERNEL_SEGMENT_SIZE": segment_size})
    report = assert_stopped_short(traced, "No space left on device")
    assert 0 < report["launch"]["kernel_launches"] + sum(kernels(report).values()) < 200_000


@pytest.mark.parametrize("disk_bytes", [0, 20, 500])
def test_a_disk_that_is_full_from_the_start_gets_no_file(tmp_path, disk_bytes):
    traced = soak(tmp_path, 10, env=planted(disk_bytes=disk_bytes))
    (warning,) = traced.stderr.splitlines()
    assert warning.endswith("No space left on device") and not traced.segments and not traced.trace.exists()


GIB = 1 << 30


@pytest.mark.parametrize(
    ("disk_size", "left_bytes", "env"),
    [
        (GIB // 4, GIB // 8, {}),
        (8 * GIB, GIB, {}),
        (100 * GIB, 5 * GIB, {}),
        (10**6 * GIB, 10 * GIB, {}),
        (100 * GIB, 50 * GIB, {"ZERNEL_MIN_FREE": "50G"}),
    ],
)
def test_recording_stops_while_the_disk_still_has_room_for_the_job(tmp_path, disk_size, left_bytes, env):
    traced = soak(tmp_path, 1000, env=planted(disk_size=disk_size, disk_bytes=left_bytes + 20_000) | env)
    report = assert_stopped_short(traced, "ZERNEL_MIN_FREE sets that limit")
    assert f"the last {left_bytes >> 20} MiB are left for the job" in notes(report)
    assert faults.stored_bytes(tmp_path) > 20_000


@pytest.mark.parametrize("min_free", [None, 0])
def test_recording_does_not_begin_on_a_disk_that_is_low(tmp_path, min_free):
    traced = soak(tmp_path, 1, env=planted(disk_size=100 * GIB, disk_bytes=GIB) | {"ZERNEL_MIN_FREE": min_free})
    is_traced = min_free == 0
    assert traced.stderr.startswith("zernel: not tracing: the disk") != is_traced
    assert bool(traced.segments) == traced.trace.exists() == is_traced


def test_a_file_size_limit_raises_no_signal(tmp_path):
    assert_stopped_short(soak(tmp_path, 1000, "prlimit", "--fsize=60000", env={}), "File too large")


def test_a_warning_to_a_log_at_its_size_limit_raises_no_signal(tmp_path):
    command = ["sh", "-c", 'exec prlimit --fsize=0 "$@" 2>log', "sh"]
    assert soak(tmp_path, 10, *command, env={"ZERNEL_STACKS": "misspelt"}).segments == []


def test_a_read_only_folder_sends_the_trace_to_tmpdir(tmp_path):
    for name in ("job", "temporary"):
        (tmp_path / name).mkdir(mode=0o700)
    traced = soak(tmp_path / "job", 10, env=planted(read_only=1) | {"TMPDIR": tmp_path / "temporary"})
    (warning,) = traced.stderr.splitlines()
    report = support.analyze(tmp_path / "temporary" / "trace.zst")
    assert "Read-only file system" in warning and "Read-only file system" in notes(report)
    assert kernels(report)["first"] == 10


def test_a_read_only_folder_that_was_asked_for_turns_tracing_off(tmp_path):
    traced = soak(tmp_path, 10, env=planted(read_only=1) | {"ZERNEL_OUTPUT": "out"})
    (warning,) = traced.stderr.splitlines()
    assert warning.startswith("zernel: not tracing") and not list(tmp_path.rglob("*.zst"))


# A job that runs one line of its input at a time.
SCRIPTED_JOB = """
import os, sys, time, tiny_cuda as cuda
cuda.work(5, "before")
cuda.allocate(3000)
print("ready", flush=True)
for line in sys.stdin:
    exec(line)
    print("done", flush=True)
"""


def scripted_job(folder, env):
    usual = {"PYTHONPATH": support.WORKLOAD_SOURCES, "PYTHONDONTWRITEBYTECODE": 1}
    return faults.running(folder, sys.executable, "-c", SCRIPTED_JOB, env=usual | INSTANT | env)


def run_line(job, line):
    print(line, file=job.stdin, flush=True)
    assert job.stdout.readline() == "done\n"


def finish(job, line="", status=0):
    """Returns the warnings."""
    _, stderr = job.communicate(line, timeout=faults.PATIENCE_S)
    assert job.returncode == status
    return stderr.splitlines()


def wait_for_ops(trace, count):
    wait_for(lambda: trace.exists() and len(tracefile.read(trace).ops) == count)


@pytest.mark.parametrize("deleted", ["out", "out/trace.d"])
def test_a_deleted_folder_is_made_again_and_the_loss_stated(tmp_path, deleted):
    trace = tmp_path / "out" / "trace.zst"
    with scripted_job(tmp_path, {"ZERNEL_OUTPUT": "out"}) as job:
        wait_for_ops(trace, 5)
        shutil.rmtree(tmp_path / deleted)
        run_line(job, "cuda.call('cuCtxSynchronize')")
        wait_for(lambda: list(trace.parent.glob("trace.d/*.1.zst")))
        (warning,) = finish(job, "cuda.work(7, 'after')")
    report = support.analyze(trace)
    assert "was deleted" in warning and "was deleted" in notes(report) and not report["health"]["complete"]
    assert kernels(report) == {"after": 7} | ({} if deleted == "out" else {"before": 5})
    assert report["memory"][0]["live_bytes"] == 3000


def test_the_jobs_own_folder_is_not_brought_back(tmp_path):
    folder = tmp_path / "scratch"
    folder.mkdir()
    with scripted_job(folder, {}) as job:
        wait_for_ops(folder / "trace.zst", 5)
        shutil.rmtree(folder)
        (warning,) = finish(job, "cuda.work(1)")
    assert warning.startswith("zernel: tracing stopped") and not folder.exists()


def stall(job, flag):
    """Returns once the writer is stuck."""
    flag.touch()
    run_line(job, "cuda.work(1)")
    wait_for(flag.with_suffix(".reached").exists)


def test_a_stalled_file_system_costs_counted_records_and_never_holds_the_job(tmp_path):
    flag, launches = tmp_path / "stall", 300_000
    with scripted_job(tmp_path, planted(stall=flag)) as job:
        wait_for_ops(tmp_path / "trace.zst", 5)
        stall(job, flag)
        run_line(job, f"cuda.work({launches}, 'during')")
        run_line(job, "[cuda.call('cuMemFree_v2', cuda.allocate(5000)) for _ in range(100)]")
        run_line(job, "os.waitpid(os.fork() or os._exit(0), 0)")
        flag.unlink()
        assert finish(job) == []
    report = support.analyze(tmp_path / "trace.zst")
    kept = report["launch"]["kernel_launches"] - 6 + kernels(report)["during"]
    assert 0 <= kept + report["health"]["dropped_records"] - 2 * launches < 1000, (
        "the rest are other calls, and samples"
    )
    assert kept < 2 * launches and not report["health"]["complete"]
    (memory,) = report["memory"]
    assert (memory["allocations"], memory["peak_bytes"], memory["live_bytes"]) == (101, 8000, 3000)


FAILING_EXECS = "[ctypes.CDLL(None).execv(b'/no/such', None) for _ in range(1000)]"


@pytest.mark.parametrize(
    "ending", ["sys.exit(3)", f"import ctypes; {FAILING_EXECS}; os._exit(3)"], ids=["exit", "exec"]
)
def test_a_job_ends_though_the_file_system_never_answers(tmp_path, ending):
    flag = tmp_path / "stall"
    with scripted_job(tmp_path, planted(stall=flag)) as job:
        wait_for_ops(tmp_path / "trace.zst", 5)
        stall(job, flag)
        finish(job, ending, status=3)
    report = support.analyze(tmp_path / "trace.zst")
    assert kernels(report) == {"before": 5} and "no clean end" in notes(report)


def test_a_stall_that_has_passed_does_not_cut_the_exit_short(tmp_path):
    flag = tmp_path / "stall"
    with scripted_job(tmp_path, planted(stall=flag)) as job:
        stall(job, flag)
        run_line(job, f"import ctypes; {FAILING_EXECS}")
        flag.unlink()
        wait_for_ops(tmp_path / "trace.zst", 6)
        finish(job, "cuda.work(20000, 'after')")
    report = support.analyze(tmp_path / "trace.zst")
    assert kernels(report)["after"] == 20000 and report["health"]["complete"]


# Threads and processes.


def trace_many_threads(folder, scenario, status=0):
    env = INSTANT | audit.with_ledger(folder)
    traced = support.trace(
        folder, support.workload("many_threads"), scenario, env=env, status=status, timeout=faults.PATIENCE_S
    )
    assert (traced.stdout, traced.stderr) == (f"{scenario}\n", "")
    return traced


@pytest.mark.parametrize("scenario", ["threads=1000", "forks=600"])
def test_many_threads_or_children_lose_nothing(tmp_path, scenario):
    traced = trace_many_threads(tmp_path, scenario)
    segment, entries = audit.read(traced)
    audit.check_calls(segment, entries)
    audit.check_ops(segment, entries)
    report = traced.report()
    assert report["health"]["complete"] and kernels(report).get("brief", 0) == (1000 if "threads" in scenario else 0)


def test_exit_from_another_thread_keeps_all_that_came_before(tmp_path):
    segment, entries = audit.read(trace_many_threads(tmp_path, "exit", status=7))
    # The driver refuses the launches that come after its own exit handler.
    assert {call["status"] for call in audit.launches(segment)} <= {0, 4}
    launches = [call for call in audit.launches(segment) if call["status"] == 0]
    for thread in {entry.thread for entry in entries if entry.ran}:
        made = [entry.correlation for entry in entries if entry.ran and entry.thread == thread]
        kept = [call["correlation"] for call in launches if call["thread"] == thread]
        assert kept[0] == made[0] and len(kept) <= len(made)
    assert segment.final and segment.ops


def test_a_fatal_signal_loses_only_the_end(tmp_path):
    """`make bench BENCH=kills` measures how much is lost."""
    deaths = faults.kill_at_random(tmp_path, count=10, longest_s=1.5, side_by_side=10)
    assert all(death.ops_still_queued for death in deaths) and any(death.launches_kept for death in deaths)


# Clocks and ids.


@pytest.mark.parametrize("drift_ppm", [-2000, 2000])
def test_ops_stay_with_their_calls_while_cuptis_clock_drifts(tmp_path, drift_ppm):
    """An op's error is the drift while it waited in CUPTI, however long the job has run."""
    source = """
        for _ in range(100):
            cuda.work(1)
            cuda.call("cuDevicePrimaryCtxRelease_v2", 0)  # the shim has CUPTI flushed first
            time.sleep(0.005)
    """
    source = "cuda.use_device()\n" + source.replace("\n        ", "\n")
    segment, entries = audit.read(audit.run_job(tmp_path, source, env={"SIMGPU_CUPTI_DRIFT_PPM": drift_ppm}))
    calls = {call["correlation"]: call for call in audit.launches(segment)}
    ops, ran = sorted(segment.ops, key=lambda op: op["start_ns"]), [entry for entry in entries if entry.ran]
    drifted_ns = abs(drift_ppm) * (ran[-1].start - ran[0].start) // 10**6

    def error_ns(op):
        call = calls[op["correlation"]]
        return max(call["start_ns"] - op["start_ns"], op["start_ns"] - call["start_ns"] - call["duration_ns"], 0)

    assert len(ops) == 100 and min(map(error_ns, ops[-10:])) < drifted_ns / 5


@pytest.mark.parametrize("step_s", [-86400, 86400])
def test_setting_the_wall_clock_changes_no_duration(tmp_path, step_s):
    with scripted_job(
        tmp_path, planted(clock_step=step_s) | {"ZERNEL_SEGMENT_SIZE": 1, "SIMGPU_KERNEL_NS": 1000}
    ) as job:
        wait_for(lambda: len(list(tmp_path.glob("trace.d/*.zst"))) > 1)
        run_line(job, "import ctypes; ctypes.CDLL(None).faults_step_clock(); cuda.work(1)")
        earlier = set(tmp_path.glob("trace.d/*.zst"))
        run_line(job, "cuda.work(1)")
        wait_for(lambda: set(tmp_path.glob("trace.d/*.zst")) > earlier)
        finish(job, "cuda.work(7, 'after')")
    whole = support.analyze(tmp_path / "trace.zst")
    assert whole["health"]["complete"] and whole["devices"][0]["span_ns"] < 600 * SECOND
    assert by(whole["kernels"], "name", "total_ns") == {"before": 5000, "work": 2000, "after": 7000}
    rest = support.analyze(*set(tmp_path.glob("trace.d/*.zst")) - earlier)
    assert by(rest["kernels"], "name", "total_ns")["after"] == 7000


def test_ids_wrap_in_the_midst_of_graphs_and_segments(tmp_path):
    env = {"SIMGPU_CUPTI_FIRST_ID": 2**32 - 400_000, "SIMGPU_CUPTI": "id-gaps", "ZERNEL_SEGMENT_SIZE": "16K"}
    traced = soak(tmp_path, 200, env=env)
    ids = [op["correlation"] for path in traced.segments for op in tracefile.read(path).ops]
    assert min(ids) < 1000 and max(ids) > 2**32 - 1000
    report = traced.report()
    assert kernels(report) == {"first": 200, "layer": 200 * faults.LAYERS_A_STEP, "node": 200 * faults.NODES_A_STEP}
    assert report["launch"]["matched_ops"] == len(ids) and report["health"]["complete"]
