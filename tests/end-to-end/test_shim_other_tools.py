"""The shim does not disturb other clients of CUPTI, or other preloads."""

import json
import os
import re

import pytest

import audit
import support
import tracefile

PROFILERS = ["old-kineto", "new-kineto", "xla", "proton"]


def run_with_other_client(folder, source, env=None, version="13.0"):
    """The source may use libcupti_client as `client`. It counts the kernels called `during`."""
    library = support.workload("libcupti_client-12.so" if version < "13" else "libcupti_client.so")
    prologue = f"\n        import ctypes; client = ctypes.CDLL('{library}')"
    env = {"SIMGPU_CUPTI": "allow-finalize", "SIMGPU_CUPTI_VERSION": version} | (env or {})
    return audit.run_job(folder, prologue + source, env=env, timeout=60)


def assert_other_client_got(traced, profiler, *counts):
    """All of each session's kernels, with their times, and a callback for each if it subscribes."""
    expected = [{"kernels": n, "launches": n * (profiler != "new-kineto"), "foreign_buffers": 0} for n in counts]
    assert (list(map(json.loads, traced.stdout.splitlines())), traced.stderr) == (expected, "")


@pytest.mark.parametrize("profiler", PROFILERS)
@pytest.mark.parametrize("version", ["12.9", "13.0"])
def test_a_profiler_that_starts_after_us_gets_everything(tmp_path, profiler, version):
    source = f"""
        cuda.work(700, "before")
        for launches in (900, 30):
            client.client_start(b"{profiler}")
            cuda.work(launches, "during")
            client.client_stop()
            cuda.work(5, "after")
    """
    traced = run_with_other_client(tmp_path, source, {"SIMGPU_KERNEL_NS": 1000}, version)
    assert_other_client_got(traced, profiler, 900, 30)

    segment, entries = audit.read(traced)
    before = [entry for entry in entries if entry.name == "before"]
    audit.check_calls(segment, entries)
    audit.check_ops(segment, before)
    report = traced.report()
    assert (report["health"]["complete"], report["health"]["launches_without_op"]) == (False, 940)
    assert re.search(r"left to another profiler \(libcupti_client\S+ asked for cupti", str(report["notes"]))
    assert report["launch"]["max_queue_depth"] <= 700, "later launches are not known to be queued"
    span_ns = before[-1].end - before[0].start
    assert report["devices"][0]["span_ns"] == span_ns
    assert sum(cause["total_ns"] for cause in report["idle"]) == span_ns - 700 * 1000


def assert_host_alone(traced, reason):
    audit.check_calls(*audit.read(traced))
    report = traced.report()
    assert reason in report["processes"][0]["no_device_times"]
    assert (report["health"]["complete"], report["devices"][0]["idle_ns"], report["idle"]) == (False, None, [])


@pytest.mark.parametrize("profiler", PROFILERS)
def test_a_profiler_that_starts_before_us_gets_everything(tmp_path, profiler):
    source = f"""
        client.client_start(b"{profiler}")
        cuda.work(900, "during")
        client.client_stop()
    """
    traced = run_with_other_client(tmp_path, source)
    assert_other_client_got(traced, profiler, 900)
    assert_host_alone(traced, "left to another profiler")


@pytest.mark.parametrize("is_delayed", [False, True])
def test_an_injected_profiler_gets_everything_whenever_it_starts(tmp_path, is_delayed):
    source = f"""
        cuda.work(10, "before")
        {"client.client_start(b'nsight')" * is_delayed}
        cuda.work(900, "during")
        client.client_stop()
    """
    env = {
        "CUDA_INJECTION64_PATH": support.workload("libcupti_client.so"),
        "CUPTI_CLIENT": None if is_delayed else "nsight",
    }
    traced = run_with_other_client(tmp_path, source, env)
    assert_other_client_got(traced, "nsight", 900)
    assert_host_alone(traced, "CUDA_INJECTION64_PATH is set")


@pytest.mark.parametrize("profiler", ["new-kineto", "proton"])
@pytest.mark.parametrize("version", ["12.1", "13.0"])
def test_the_hand_over_works_while_other_threads_launch(tmp_path, profiler, version):
    source = f"""
        import threading
        def keep_launching():
            while not done:
                cuda.work(50, "beside")
        done, threads = False, [threading.Thread(target=keep_launching) for _ in range(2)]
        cuda.work(1, "before")
        [thread.start() for thread in threads]
        client.client_start(b"{profiler}")
        cuda.work(200, "during")
        done = True
        [thread.join() for thread in threads]
        client.client_stop()
    """
    env = {"SIMGPU_LEDGER": None}
    assert json.loads(run_with_other_client(tmp_path, source, env, version).stdout)["kernels"] == 200


def test_a_dormant_shim_that_wakes_leaves_cupti_with_the_profiler(tmp_path):
    source = """
        cuda.use_device()
        client.client_start(b"new-kineto")
        cuda.work(20, "during")
        while not os.path.exists("trace.d"):
            time.sleep(0.02)
        cuda.work(20, "during")
        client.client_stop()
    """
    assert_other_client_got(run_with_other_client(tmp_path, source, {"ZERNEL_DELAY": "200ms"}), "new-kineto", 40)


def test_work_that_is_running_at_the_hand_over_is_not_waited_for(tmp_path):
    source = """
        cuda.use_device()
        cuda.launch(cuda.kernel("endless"))
        client.client_start(b"xla")
        os._exit(0)
    """
    report = run_with_other_client(tmp_path, source, {"SIMGPU_KERNEL_NS": 600 * 10**9}).report()
    assert (report["health"]["untimed_ops"], report["devices"][0]["idle_ns"]) == (1, None)


def test_asking_for_cuptis_version_does_not_make_the_shim_release_it(tmp_path):
    source = """
        cuda.work(5)
        client.client_check_version()
        cuda.work(5)
    """
    traced = run_with_other_client(tmp_path, source)
    audit.check_ops(*audit.read(traced))
    assert traced.report()["health"]["complete"]


def system_library(name):
    path = support.run("gcc", f"-print-file-name={name}").stdout.strip()
    support.require(os.path.isabs(path), f"{name} is missing: run `make setup`")
    return path


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libasan.so"])
def test_another_allocator_works_on_either_side_of_us(tmp_path, library, is_first):
    preloads = [str(support.SHIM), system_library(library)]
    env = {"FIRST": ":".join(reversed(preloads) if is_first else preloads), "LD_PRELOAD": None, "SIMGPU_DEVICES": 2}
    env |= {"MALLOC_CONF": "stats_print:true", "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0:atexit=1"}
    env |= audit.with_ledger(tmp_path)
    launch = 'LD_PRELOAD="$FIRST:$LD_PRELOAD" exec "$0"'  # for the job alone, and not the simulator's script
    command = ["setarch", "--addr-no-randomize", "sh", "-c", launch, support.workload("runtime_calls")]
    traced = support.trace(tmp_path, *command, env=env)
    assert ("jemalloc statistics" if "jemalloc" in library else "AddressSanitizer exit stats") in traced.stderr
    assert "zernel:" not in traced.stderr
    audit.check_all(*audit.read(traced))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["driver_calls", "linked"], "cuMemAlloc"),
        (["driver_calls", "dlsym"], "cuMemAlloc"),
        (["runtime_calls"], "cudaMalloc"),
    ],
)
def test_an_earlier_preload_that_hooks_dlsym_still_sees_its_calls(tmp_path, command, name):
    """It passes dlsym to glibc and not to us, as GPU quota layers do."""
    layer, command = support.workload("libother_preload.so"), [support.workload(command[0]), *command[1:]]
    alone = support.simulate(*command, env={"LD_PRELOAD": layer, "SIMGPU_DEVICES": 2})
    both = support.trace(tmp_path, *command, env={"LD_PRELOAD": f"{layer}:{support.SHIM}", "SIMGPU_DEVICES": 2})
    assert f"the layer saw {name}" in alone.stderr
    lines = both.stderr.splitlines()
    assert [line for line in lines if not line.startswith("zernel:")] == alone.stderr.splitlines()
    if command[-1] == "dlsym":
        assert "put libzernel_trace.so first" in lines[-1]
    else:
        assert tracefile.read(both.trace).ops


def test_a_fork_takes_our_locks_before_those_of_an_allocator_that_starts_late(tmp_path):
    launch = f'LD_PRELOAD={support.workload("liblocking_malloc.so")}:$LD_PRELOAD exec "$@"'
    command = ["sh", "-c", launch, "sh", support.workload("many_threads"), "allocating", "forks=60"]
    assert support.trace(tmp_path, *command, env={"SIMGPU_KERNEL_NS": 0}, timeout=30).stderr == ""
