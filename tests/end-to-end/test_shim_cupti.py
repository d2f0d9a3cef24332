"""Device times, from every version of CUPTI and in each of its unusual behaviours."""

import re
import sys

import pytest

import audit
import support
import tracefile
from tracefile import CallFlag, OpFlag

SECOND = 10**9


def trace_driver_calls(folder, env):
    env = {"SIMGPU_DEVICES": 2} | audit.with_ledger(folder) | env
    return support.trace(folder, support.workload("driver_calls"), env=env)


@pytest.mark.parametrize("version", ["12.1", "12.9", "13.0", "13.2"])
@pytest.mark.parametrize("quirks", ["", "id-gaps,null-fields,shuffle,empty-buffers,reuse-names", "eager"])
def test_every_op_is_recorded_exactly(tmp_path, version, quirks):
    env = {"SIMGPU_CUPTI_VERSION": version, "SIMGPU_CUPTI": quirks, "SIMGPU_CUPTI_FIRST_ID": 2**32 - 60}
    traced = trace_driver_calls(tmp_path, env)
    segment, entries = audit.read(traced)
    # CUPTI 12 has no callback for a function of CUDA 13, so that call's ops cannot be joined to it.
    unjoined = sum("Batch" in entry.api and entry.ran for entry in entries) if version < "13" else 0
    audit.check_calls(segment, entries)
    audit.check_ops(segment, entries, unjoined)
    assert traced.report()["launch"]["matched_ops"] == len(segment.ops) - unjoined


def test_devices_are_joined_by_uuid_whatever_their_numbers(tmp_path):
    traced = trace_driver_calls(tmp_path, {"SIMGPU_DEVICES": 4, "CUDA_VISIBLE_DEVICES": "3,0"})
    segment, entries = audit.read(traced)
    audit.check_all(segment, entries)
    assert {row["device"] for row in traced.report()["devices"]} == {entry.device for entry in entries if entry.ran}


def test_many_buffers_from_many_threads_lose_nothing(tmp_path):
    source = """
        import threading
        threads = [threading.Thread(target=cuda.work, args=(1500, f"kernel_{i}")) for i in range(8)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """
    segment, entries = audit.read(audit.run_job(tmp_path, source, env={"SIMGPU_CUPTI": "shuffle,reuse-names"}))
    audit.check_calls(segment, entries)
    audit.check_ops(segment, entries)
    assert len(segment.ops) == 12000


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        *(({"SIMGPU_CUPTI_ERROR": code}, f"error {code}") for code in (2, 15, 999)),
        ({"SIMGPU_CUPTI_ERROR": 39}, "another profiler"),
        ({"SIMGPU_CUPTI_API_VERSION": 17}, "API version 17"),
        ({"SIMGPU_CUPTI_API_VERSION": 140000}, "API version 140000"),
        ({"ZERNEL_CUPTI": "/no/such/libcupti.so"}, "/no/such/libcupti.so"),
        ({"ZERNEL_CUPTI": "libm.so.6"}, "lacks cupti"),
    ],
)
def test_without_cupti_the_host_is_traced_and_the_reason_given(tmp_path, env, reason):
    traced = trace_driver_calls(tmp_path, env)
    audit.check_calls(*audit.read(traced))
    (warning,) = traced.stderr.splitlines()
    assert warning.startswith("zernel: no GPU times") and reason in warning
    assert reason in " ".join(support.run(support.ANALYZER, traced.trace).stdout.split())
    assert not traced.report()["health"]["complete"]


def test_the_cupti_of_cuda_11_is_refused_though_its_number_is_that_of_12(tmp_path):
    simulated = support.BUILD / "simgpu/cupti-12.1/libcupti.so.12"
    (tmp_path / "old.so").write_bytes(simulated.read_bytes().replace(b"libcupti.so.12", b"libcupti.so.11"))
    traced = audit.run_job(tmp_path, "cuda.work(3)", env={"ZERNEL_CUPTI": tmp_path / "old.so"})
    assert "not from CUDA 12.1" in traced.report()["processes"][0]["no_device_times"]


def test_a_silent_cupti_gives_no_idle_time(tmp_path):
    traced = audit.run_job(tmp_path, "cuda.work(3); print('done'); exit(4)", env={"SIMGPU_CUPTI": "silent"}, status=4)
    report = traced.report()
    assert (traced.stdout, report["processes"][0]["no_device_times"]) == (
        "done\n",
        "launches were seen, but no GPU records",
    )
    assert (report["health"]["complete"], report["devices"][0]["idle_ns"], report["idle"]) == (False, None, [])


def test_a_kernel_that_cupti_does_not_name_takes_its_calls_name(tmp_path):
    traced = audit.run_job(tmp_path, "cuda.work(8, 'one'); cuda.work(4, 'two')", env={"SIMGPU_CUPTI": "null-names"})
    assert sum(not op["kernel"] for op in audit.read(traced)[0].ops) == 3
    assert {kernel["name"]: kernel["count"] for kernel in traced.report()["kernels"]} == {"one": 8, "two": 4}


def trace_graph_replays(folder, env):
    source = """
        cuda.work(2, "plain")
        graph = cuda.capture(cuda.kernel("node"), 10)
        for _ in range(int(os.environ.get("REPLAYS", 20))):
            cuda.call("cuGraphLaunch", graph, None)
            cuda.synchronize()
    """
    return audit.run_job(folder, source, env={"SIMGPU_KERNEL_NS": 20000} | env)


@pytest.mark.parametrize("version", ["12.9", "13.0"])
def test_a_whole_graph_is_one_kernel_and_the_report_says_so(tmp_path, version):
    traced = trace_graph_replays(tmp_path, {"ZERNEL_GRAPHS": "whole", "SIMGPU_CUPTI_VERSION": version})
    report, graphs = traced.report(), [entry for entry in audit.read(traced)[1] if entry.kind == "graph"]
    graphs_ns = sum(entry.duration_ns for entry in graphs)
    kernels = {kernel["name"]: (kernel["count"], kernel["total_ns"]) for kernel in report["kernels"]}
    assert kernels == {"plain": (2, 40000), "(whole CUDA graph)": (20, graphs_ns)}
    assert (report["devices"][0]["busy_ns"], report["launch"]["matched_ops"]) == (graphs_ns + 40000, 22)
    assert report["health"]["complete"]
    assert [note["loss"] for note in report["notes"] if "ZERNEL_GRAPHS=whole" in note["text"]] == [False]


@pytest.mark.parametrize(
    ("env", "nodes"), [({}, 200), ({"ZERNEL_GRAPHS": "nodes"}, 200), ({"ZERNEL_GRAPHS": "whole", "REPLAYS": 0}, 0)]
)
def test_there_is_no_such_note_unless_a_graph_was_timed_whole(tmp_path, env, nodes):
    report = trace_graph_replays(tmp_path, env).report()
    assert sum(kernel["count"] for kernel in report["kernels"]) == 2 + nodes
    assert not [note for note in report["notes"] if "ZERNEL_GRAPHS" in note["text"]]


def test_cupti_is_found_in_the_wheel_beside_the_runtime(tmp_path):
    simulated = support.BUILD / "simgpu"
    runtime, cupti = (tmp_path / "nvidia" / wheel / "lib" for wheel in ("cuda_runtime", "cuda_cupti"))
    for folder, library in ((runtime, "libcudart.so.12"), (cupti, "cupti-12.1/libcupti.so.12")):
        folder.mkdir(parents=True)
        (folder / library.split("/")[-1]).symlink_to(simulated / library)
    env = {"LD_PRELOAD": support.SHIM, "LD_LIBRARY_PATH": f"{runtime}:{simulated}"}
    support.run(support.workload("runtime_calls-12"), env=env, cwd=tmp_path)
    segment = tracefile.read(tmp_path / "trace.zst")
    assert segment.facts["version.cupti"] == "18" and segment.ops


def test_records_that_cupti_drops_are_counted(tmp_path):
    traced = audit.run_job(tmp_path, "cuda.work(100)", env={"SIMGPU_CUPTI_DROP_EVERY": 10})
    segment, _ = audit.read(traced)
    assert len(segment.ops) == 100 - segment.status[-1]["dropped_by_cupti"] < 100
    health = traced.report()["health"]
    assert (health["complete"], health["dropped_records"]) == (False, 100 - len(segment.ops))


def test_ops_with_invalid_times_are_kept_as_untimed(tmp_path):
    traced = audit.run_job(tmp_path, "cuda.work(100)", env={"SIMGPU_CUPTI_INVALID_AFTER": 70})
    segment, _ = audit.read(traced)
    assert not traced.report()["health"]["complete"]
    assert (len(segment.ops), sum(bool(op["flags"] & OpFlag.UNTIMED) for op in segment.ops)) == (100, 30)


@pytest.mark.parametrize("step_ns", [-600 * SECOND, 600 * SECOND])
def test_a_step_of_the_wall_clock_moves_no_op_away_from_its_call(tmp_path, step_ns):
    source = """
        for _ in range(60):
            cuda.work(1)
            time.sleep(0.01)
    """
    env = {"SIMGPU_CUPTI_STEP_NS": step_ns, "SIMGPU_CUPTI_STEP_AFTER_NS": 3 * SECOND // 10, "SIMGPU_KERNEL_NS": 1000}
    segment, entries = audit.read(audit.run_job(tmp_path, source, env=env))
    starts = [entry.start for entry in entries if entry.ran]
    assert max(starts) - min(starts) > 500 * SECOND, "the clock was not stepped"
    calls = {call["correlation"]: call for call in audit.launches(segment)}
    assert [abs(op["start_ns"] - calls[op["correlation"]]["start_ns"]) < 10 * SECOND for op in segment.ops] == [
        True
    ] * 60


def test_a_launch_that_the_hooks_miss_is_recorded_as_a_gap(tmp_path):
    source = """
        cuda.work(2)
        cuda.call("simgpuLaunchUnhooked", cuda.kernel("unseen"), None)
        cuda.synchronize()
    """
    traced = audit.run_job(tmp_path, source)
    segment, entries = audit.read(traced)
    audit.check_ops(segment, entries)
    (missed,) = [call for call in segment.calls if call["flags"] & CallFlag.MISSED]
    assert (missed["api"], missed["kernel"], missed["python_stack"][1].function) == (
        "cuLaunchKernel",
        "unseen",
        "<module>",
    )
    assert traced.report()["health"]["missed_calls"] == 1


@pytest.mark.parametrize("version", support.CUPTI_VERSIONS)
def test_our_record_layouts_match_nvidias_headers(tmp_path, version):
    include = support.cupti(version) / "include"
    theirs = (include / "cupti_activity.h").read_text()
    ours = (support.REPO / "preload/sources/cupti_layout.h").read_text()
    families = {
        "kernel": "Kernel",
        "memcpy": "Memcpy",
        "peer_memcpy": "MemcpyPtoP",
        "memset": "Memset",
        "device": "Device",
        "graph": "GraphTrace",
    }
    lines = ["#include <cupti_activity.h>", "#include <stddef.h>", '#include "preload/sources/cupti_layout.h"']
    for name, body in re.findall(r"struct cupti_(\w+) \{(.*?)\};", ours, re.S):
        family = f"CUpti_Activity{families.pop(name)}"
        newest = max(re.findall(rf"{family}(\d*);", theirs), key=lambda number: int(number or 1))
        pair = f"struct cupti_{name}", f"{family}{newest}"
        for field in re.findall(r"\b(?!unused)([a-zA-Z]\w*)(?:\[\d+\])?[,;]", body):
            for measure in ("offsetof({}, {})", "sizeof((({} *)0)->{})"):
                lines.append(f'_Static_assert({" == ".join(measure.format(side, field) for side in pair)}, "{field}");')
    assert not families and len(lines) > 100
    (tmp_path / "layout.c").write_text("\n".join(lines))
    support.run(
        "gcc",
        "-fsyntax-only",
        "-I",
        include,
        "-I",
        support.CUDA_HOME / "include",
        "-I",
        support.REPO,
        tmp_path / "layout.c",
    )


@pytest.mark.parametrize("version", support.CUPTI_VERSIONS)
def test_nvidias_cupti_has_what_the_shim_asks_of_it(version):
    """Every function, and a clean refusal for the callback ids that the shim tries beyond the last."""
    (library,) = (support.cupti(version) / "lib").glob("libcupti.so.??")
    functions = re.findall(r"X\((cupti\w+)\)", (support.REPO / "preload/sources/cupti_library.h").read_text())
    limit = re.search(r"MAX_CALLBACK_ID = (\d+)", (support.REPO / "preload/sources/cupti_subscription.c").read_text())[
        1
    ]
    script = f"""
import ctypes
ctypes.CDLL("{support.real_driver()}/libcuda.so.1")
cupti, name = ctypes.CDLL("{library}"), ctypes.c_char_p()
assert all(hasattr(cupti, function) for function in {functions})
names = {{id: name.value for id in range(1, {limit}) if cupti.cuptiGetCallbackName(1, id, ctypes.byref(name)) == 0}}
assert (names[307], names[515]) == (b"cuLaunchKernel", b"cuGraphLaunch_ptsz") and max(names) < {limit} // 2
"""
    support.run(sys.executable, "-c", script)
