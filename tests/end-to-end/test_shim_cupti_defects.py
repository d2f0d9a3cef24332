"""Each known defect of CUPTI is avoided in the versions that have it, and only in those."""

import pytest

import audit
import support
import tracefile
from recordings import by, notes
from steering import scripted_job, zernel


def record(job, work):
    zernel("start", job.pid)
    job.do(work)
    zernel("stop", job.pid)
    return support.analyze(max(job.folder.glob("trace.d/*.zst"), key=lambda path: path.stat().st_mtime_ns))


def test_whole_graphs_are_not_asked_of_a_cupti_that_they_can_crash(tmp_path):
    source = "cuda.use_device(); cuda.call('cuGraphLaunch', cuda.capture(cuda.kernel(), 3), None); cuda.synchronize()"
    traced = audit.run_job(tmp_path, source, env={"ZERNEL_GRAPHS": "whole", "SIMGPU_CUPTI_VERSION": "12.1"})
    assert "node by node" in traced.stderr
    assert by(traced.report()["kernels"], "name", "count") == {"work": 3}


def test_kernel_records_stay_on_where_turning_them_off_can_deadlock(tmp_path):
    with scripted_job(tmp_path, SIMGPU_CUPTI_VERSION="12.9", SIMGPU_CUPTI="disable-hangs", SIMGPU_KERNEL_NS=0) as job:
        first = record(job, "launches(5, 'first')")
        job.do("launches(2000, 'between')")
        second = record(job, "launches(7, 'second')")
        job.finish()
    assert [by(report["kernels"], "name", "count") for report in (first, second)] == [{"first": 5}, {"second": 7}]
    assert first["health"]["complete"] and second["health"]["complete"]
    assert "between recordings" in notes(first)


def test_work_before_the_next_recording_stays_out_though_a_long_kernel_holds_its_buffer(tmp_path):
    with scripted_job(tmp_path, SIMGPU_CUPTI_VERSION="12.9") as job:
        record(job, "launches(5, 'first')")
        job.do("launches(300, 'between'); spin(1)")
        report = record(job, "launches(7, 'second')")
    assert by(report["kernels"], "name", "count").keys() <= {"second", "spin_kernel"}


def test_work_after_a_recording_that_leaves_cupti_on_is_not_part_of_it(tmp_path):
    source = """
        cuda.use_device()
        function, end = cuda.kernel(), time.monotonic() + 1.5
        while time.monotonic() < end:
            cuda.launch(function)
            time.sleep(0.002)
    """
    env = {"SIMGPU_CUPTI_VERSION": "12.9", "ZERNEL_DURATION": "300ms", "SIMGPU_KERNEL_NS": 2_500_000}
    segment, _ = audit.read(audit.run_job(tmp_path, source, env=env))
    last = max(call["correlation"] for call in audit.launches(segment))
    late = [op for op in segment.ops if op["correlation"] > last]
    assert len(segment.ops) - len(late) == len(audit.launches(segment)) and len(late) < 50


def test_graphs_keep_their_launches_in_a_later_recording(tmp_path):
    with scripted_job(tmp_path, SIMGPU_CUPTI="later-graph-ids") as job:
        job.do("graph = capture(kernel('node'), 4)")
        reports = [record(job, "call('cuGraphLaunch', graph, None); synchronize()") for _ in range(2)]
    assert [report["launch"]["matched_ops"] for report in reports] == [4, 4]
    assert "between recordings" not in notes(reports[0])


@pytest.mark.parametrize(("version", "status"), [("13.0", 39), ("13.2", 0)])
def test_a_cupti_without_defects_in_stopping_is_released_after_a_recording(tmp_path, version, status):
    # dlvsym gets past the shim, which would otherwise hand CUPTI over.
    subscribe = (
        "dlvsym = ctypes.CDLL(None).dlvsym; dlvsym.restype = c_void_p; "
        "real = dlvsym(c_void_p(ctypes.CDLL('libcupti.so.13')._handle), b'cuptiSubscribe', b'libcupti.so.13'); "
        f"assert ctypes.CFUNCTYPE(ctypes.c_int, *[c_void_p] * 3)(real)(byref(c_void_p()), None, None) == {status}"
    )
    with scripted_job(tmp_path, SIMGPU_CUPTI_VERSION=version) as job:
        record(job, "launches(1)")
        job.do(subscribe)


BUSY = """
    end = time.monotonic() + {seconds}
    while time.monotonic() < end:
        cuda.work(700)
        time.sleep(0.02)
"""


@pytest.mark.parametrize(("version", "is_flushed"), [("12.9", False), ("13.0", True)])
def test_a_busy_job_is_not_flushed_where_that_can_crash(tmp_path, version, is_flushed):
    env = {"SIMGPU_CUPTI_VERSION": version, "SIMGPU_CUPTI": "fail-flush", "SIMGPU_LEDGER": None}
    assert ("failing to flush" in audit.run_job(tmp_path, BUSY.format(seconds=3), env=env).stderr) == is_flushed


def test_the_watchdog_sees_cuptis_own_thread_grow_costly(tmp_path):
    source = """
        os.dup2(os.open("warnings", os.O_CREAT | os.O_WRONLY), 2)
        while not os.path.getsize("warnings"):
            cuda.work(700)
            time.sleep(0.03)
    """
    env = {"SIMGPU_CUPTI": "busy-thread", "SIMGPU_CUPTI_VERSION": "12.9", "SIMGPU_LEDGER": None}
    audit.run_job(tmp_path, source, env=env, timeout=120)
    assert "ever more CPU time" in (tmp_path / "warnings").read_text()


@pytest.mark.parametrize(("version", "names"), [(130001, {"old": 2, "new": 3}), (130401, {"old": 5})])
def test_a_reloaded_kernel_has_the_name_of_its_launch_where_cuptis_may_be_stale(tmp_path, version, names):
    source = "cuda.work(2, 'old'); cuda.call('cuModuleUnload', cuda.module); cuda.work(3, 'new')"
    traced = audit.run_job(tmp_path, source, env={"SIMGPU_CUPTI": "stale-names", "SIMGPU_CUPTI_API_VERSION": version})
    assert by(traced.report()["kernels"], "name", "count") == names


def test_device_buffers_are_limited_until_another_profiler_takes_over(tmp_path):
    source = f"""
        import ctypes
        cupti = ctypes.CDLL("libcupti.so.13")
        def limit():
            count = ctypes.c_size_t()
            assert not cupti.cuptiActivityGetAttribute(2, ctypes.byref(ctypes.c_size_t(8)), ctypes.byref(count))
            return count.value
        cuda.work(1)
        print(limit())
        ctypes.CDLL("{support.workload("libcupti_client.so")}").client_start(b"proton")
        print(limit())
    """
    assert audit.run_job(tmp_path, source).stdout.split() == ["24", "250"]


def test_a_cupti_that_does_not_suit_the_driver_is_said_to(tmp_path):
    """NVIDIA's newest refuses the simulated driver, as it would one that is too old."""
    newest = support.cupti(support.CUPTI_VERSIONS[-1]) / "lib/libcupti.so.13"
    env = {"LD_PRELOAD": support.SHIM, "LD_LIBRARY_PATH": support.BUILD / "simgpu", "ZERNEL_CUPTI": newest}
    support.run(support.workload("driver_steps"), env=env, cwd=tmp_path)
    reason = tracefile.read(tmp_path / "trace.zst").facts["note.device_times"]
    assert "does not work with the driver, which is for CUDA 13.0" in reason


def test_a_flush_that_returns_after_cupti_has_shut_down_is_the_last_call(tmp_path):
    source = """
        import ctypes
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.sleep, 2, None)  # it runs after CUPTI's handler
        cuda.work(1)
        sys.exit(7)
    """
    env = {"SIMGPU_CUPTI_FLUSH_NS": 3 * 10**9, "SIMGPU_LEDGER": None}
    assert audit.run_job(tmp_path, source, env=env, status=7).stderr == ""
