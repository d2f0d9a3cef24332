"""Time in a host function, a polling loop or a stream's wait has an owner, from the shim to the report."""

import re

import pytest

import audit
import steering
import support
from recordings import by
from simgpu import ledger
from steering import scripted_job, zernel, zernel_json
from tracefile import Call, CallFlag

STEPS = 20
SOURCE = (support.WORKLOAD_SOURCES / "waits.cu").read_text().splitlines()


def line_of(mode):
    (number,) = (
        at
        for at, line in enumerate(SOURCE, 1)
        if mode in line.partition(") // ")[2].split() + line.partition("; // ")[2].split()
    )
    return number


def traced(folder, mode):
    return support.trace(folder, support.workload("waits"), mode, env=audit.with_ledger(folder))


def idle_of(report, cause):
    return sum(row["total_ns"] for row in report["idle"] if row["cause"] == cause)


@pytest.mark.parametrize(
    ("mode", "cause", "kind", "limit"),
    [
        ("function", "host_function", "host", "Host-bound"),
        ("function-then-sync", "host_function", "host", "Host-bound"),
        ("callback", "host_function", "host", "Host-bound"),
        ("prefetch", "prefetch", "prefetch", "Copy-bound"),
        ("value", "stream_wait", "wait_value", "Bound by waits between streams"),
    ],
)
def test_what_holds_a_stream_is_blamed_at_the_line_that_queued_it(tmp_path, mode, cause, kind, limit):
    report = traced(tmp_path, mode).report()
    held_ns = sum(entry.duration_ns for entry in ledger.read(tmp_path / "ledger") if entry.kind == kind)
    (site,) = (row for row in report["idle_sites"] if row["cause"] == cause)
    assert (site["line"], site["file"].endswith("waits.cu")) == (line_of(mode), True)
    assert site["total_ns"] >= 0.9 * held_ns > 0
    assert report["headline"][0].startswith(limit)
    assert report["health"]["complete"]


def test_a_host_function_that_nothing_waits_for_is_timed_and_not_blamed(tmp_path):
    report = traced(tmp_path, "beside").report()
    assert by(report["calls"], "name", "count")["(host function)"] == STEPS
    assert idle_of(report, "host_function") < idle_of(report, "host") / 5


def test_a_callback_sees_what_it_would_and_is_timed_on_the_drivers_thread(tmp_path):
    result = traced(tmp_path, "callback")
    assert result.stdout == support.simulate(support.workload("waits"), "callback").stdout == "1 0 data\n" * STEPS
    segment, entries = audit.read(result)
    queued, runs = (
        [call for call in segment.calls if call["kind"] == kind] for kind in (Call.HOST_FUNCTION, Call.HOST_RUN)
    )
    for call, run, entry in zip(queued, runs, [entry for entry in entries if entry.kind == "host"], strict=True):
        assert (run["object"], run["native_stack"]) == (call["object"], call["native_stack"])
        assert run["thread"] != call["thread"] == entry.thread
        assert 8_000_000 <= run["duration_ns"] <= entry.duration_ns + 1000


def test_a_captured_host_function_is_the_jobs_own(tmp_path):
    result = audit.run_job(
        tmp_path,
        """
        from ctypes import CFUNCTYPE, byref, c_size_t, c_void_p
        cuda.use_device()
        function = CFUNCTYPE(None, c_void_p)(print)
        stream, graph, executable = c_void_p(), c_void_p(), c_void_p()
        cuda.call("cuStreamCreate", byref(stream), 1)
        cuda.call("cuStreamBeginCapture_v2", stream, 0)
        cuda.call("cuLaunchHostFunc", stream, function, c_void_p(77))
        cuda.call("cuStreamEndCapture", stream, byref(graph))
        cuda.call("cuGraphInstantiateWithFlags", byref(executable), graph, c_size_t(0))
        for _ in range(2):
            cuda.call("cuGraphLaunch", executable, stream)
        cuda.call("cuLaunchHostFunc_v2", stream, function, c_void_p(78), 1)
        assert cuda.driver.cuLaunchHostFunc(stream, None, None) == 1
        cuda.synchronize()
        """,
    )
    segment, entries = audit.read(result)
    assert result.stdout.split() == ["77", "77", "78"]
    assert [entry.address for entry in entries if entry.kind == "host" and (entry.captured or entry.graph)] == [77] * 3
    queued = [call for call in segment.calls if call["kind"] == Call.HOST_FUNCTION]
    assert [(bool(call["flags"] & CallFlag.CAPTURED), bool(call["object"]), call["status"]) for call in queued] == [
        (True, False, 0),
        (False, True, 0),
        (False, False, 1),
    ]


@pytest.mark.parametrize(("mode", "name"), [("spin", "cudaEventQuery loop"), ("sleep", "cudaStreamQuery loop")])
def test_a_polling_loop_is_one_wait_at_the_line_that_polls(tmp_path, mode, name):
    result = traced(tmp_path, mode)
    segment, entries = audit.read(result)
    answers = "".join("-" if entry.status else "+" for entry in entries if entry.kind == "query")
    loops = [call for call in segment.calls if call["flags"] & CallFlag.LOOP]
    assert len(re.findall("--\\+", answers)) <= len(loops) <= len(re.findall("-\\+", answers))
    assert {(call["api"], call["kind"]) for call in loops} == {
        (name, Call.EVENT_SYNC if mode == "spin" else Call.STREAM_SYNC)
    }
    assert sum(call["kind"] == Call.QUERY for call in segment.calls) <= 2 * STEPS < len(answers) / 2
    assert {row["line"] for row in result.report()["idle_sites"] if row["cause"] == "refill"} == {line_of(mode)}


@pytest.mark.parametrize("mode", ["lone", "watchdog"])
def test_lone_queries_and_a_watchdogs_are_no_waits(tmp_path, mode):
    result = traced(tmp_path, mode)
    segment, entries = audit.read(result)
    assert any(entry.kind == "query" and entry.status for entry in entries)
    assert not [call for call in segment.calls if call["flags"] & CallFlag.LOOP]
    report = result.report()
    assert by(report["calls"], "name", "failed")["cudaEventQuery"] == 0
    assert report["headline"][0].startswith("GPU-bound") and report["findings"] == []


def test_loops_over_several_streams_and_loops_that_give_up(tmp_path):
    source = """
        from ctypes import byref, c_void_p
        cuda.use_device()
        streams, flags = [c_void_p() for _ in range(3)], c_void_p()
        cuda.call("cuMemAllocHost_v2", byref(flags), 4)
        for number, stream in enumerate(streams, 1):
            cuda.call("cuStreamCreate", byref(stream), 1)
            cuda.launch(cuda.kernel())
            cuda.call("cuStreamWaitValue32_v2", stream, flags, number, 0)
        for turn in range(1, 10**9):
            cuda.ctypes.c_uint32.from_address(flags.value).value = min(turn // 100, 2)
            if [cuda.driver.cuStreamQuery(stream) for stream in streams] == [0, 0, 600] and turn > 300:
                break
        cuda.launch(cuda.kernel())
    """
    segment, _ = audit.read(audit.run_job(tmp_path, source))
    loops = [call for call in segment.calls if call["flags"] & CallFlag.LOOP]
    assert [(call["kind"], call["status"]) for call in loops] == [(Call.STREAM_SYNC, 0)] * 2 + [(Call.QUERY, 600)]
    assert len({call["stream"] for call in loops}) == 3
    assert all(a["start_ns"] + a["duration_ns"] <= b["start_ns"] for a, b in zip(loops, loops[1:]))


def in_progress(folder):
    trace = folder / "trace.zst"
    return {call["name"] for call in support.analyze(trace)["unfinished_calls"]} if trace.exists() else None


def test_a_job_that_polls_a_stuck_kernel_is_stuck_there_until_it_stops(tmp_path):
    with scripted_job(tmp_path, ZERNEL_START="now") as job:
        job.do("import os, time; launches(1); spin(600)")
        print(
            "while driver.cuStreamQuery(None) and not os.path.exists('stop'): time.sleep(0.01)",
            file=job.process.stdin,
            flush=True,
        )
        steering.until(lambda: in_progress(tmp_path) == {"cuStreamQuery loop"})
        (tmp_path / "stop").touch()
        steering.until(lambda: in_progress(tmp_path) == set())


def test_a_stuck_host_function_is_seen_and_queries_do_not_hide_it(tmp_path):
    with scripted_job(tmp_path, ZERNEL_START="now") as job:
        job.do(
            "import threading, time; launches(1); stuck = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: time.sleep(600))"
        )
        job.do("call('cuLaunchHostFunc', None, stuck, None); free = byref(c_size_t())")
        monitor = "while True: call('cuMemGetInfo_v2', free, free); driver.cuStreamQuery(None); time.sleep(0.01)"
        print(monitor, file=job.process.stdin, flush=True)
        steering.until(lambda: in_progress(tmp_path) == {"(host function)"})
        steering.until(lambda: zernel_json("watch", "-n", 1, cwd=tmp_path)["processes"][0]["quiet_ns"] > 2 * 10**9)


@pytest.mark.parametrize(("mode", "steps"), [("stopped", 5), ("unstopped", 7)])
def test_cuda_profiler_start_and_stop_make_a_range(tmp_path, mode, steps):
    report = support.analyze("--range", "cudaProfiler", traced(tmp_path, mode).trace)
    assert by(report["kernels"], "short_name", "count") == dict.fromkeys(["first", "spin_kernel", "last"], steps)


def test_failed_launches_lead_the_report_in_every_format_and_in_digests(tmp_path):
    result = traced(tmp_path, "failing")
    zernel("digest", ".", cwd=tmp_path)
    for source in (result.trace, tmp_path / "digests"):
        report = support.analyze(source)
        (row,) = report["failed_launches"]
        assert (row["count"], row["kernel"], row["line"]) == (STEPS // 2, "last", line_of("failing"))
        assert (row["status"], row["error"], row["call"]) == (1, "cudaErrorInvalidValue", "cudaLaunchKernel")
        assert report["cautions"][1].startswith("10 launches failed")
    for form in ("text", "markdown", "html"):
        text = " ".join(zernel("analyze", "--format", form, result.trace, env={"COLUMNS": 160}).stdout.split())
        said = re.search(rf"10 launches failed.*?cudaErrorInvalidValue.*? last .*?waits.cu:{line_of('failing')}", text)
        assert said and said.start() < text.index(report["headline"][0].split(":")[0] + ":")


def test_the_names_of_errors_are_those_in_nvidias_headers():
    headers = "".join((support.CUDA_HOME / "include" / name).read_text() for name in ("cuda.h", "driver_types.h"))
    numbers = dict(re.findall(r"\b(CUDA_ERROR_\w+|cudaError\w+)\s*=\s*(\d+)", headers))
    rows = re.findall(r"\{(\d+), \w+, (.*)\},", (support.REPO / "analyzer/knowledge/cuda_error.c").read_text())
    names = [(name, status) for status, row in rows for name in re.findall(r'"(\w+)"', row)]
    assert len(names) > 50
    assert [name for name, status in names if numbers.get(name) != status] == []
