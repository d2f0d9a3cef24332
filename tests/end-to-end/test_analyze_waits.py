"""Idle causes and replay for waits that are no sync, on traces whose times are exact, in each format."""

import pytest

import kineto
import nsys
import support
from recordings import SECOND, Recording, by
from tracefile import FINAL, Call, CallFlag, Frame

US, MS, STREAM = 1000, 1_000_000, 50
STEPS, STEP_NS = 12, 14 * MS


def line(number):
    return (Frame("step", "train.py", number),)


def idle(report):
    return by(report["idle"], "cause", "total_ns")


def predicted(path, what_if):
    replay = support.analyze("--what-if", what_if, path)["replay"]
    assert replay["trusted"], replay["reason"]
    return replay["predicted_ns"]


def launch(job, call_ns, op_ns, duration_ns, kernel):
    job.call(call_ns, call_ns, kernel=kernel, stream=STREAM, duration_ns=4 * US, python_stack=line(1))
    job.op(op_ns, call_ns, kernel=kernel, duration_ns=duration_ns)


def held_job(folder, kind, syncs):
    """Each step runs 2 ms of kernel, is held for 10 ms, and runs another 2 ms."""
    job = Recording()
    for at in range(MS, MS + STEPS * STEP_NS, STEP_NS):
        launch(job, at, at + 5 * US, 2 * MS - 5 * US, "before")
        job.call(at + 10 * US, api="hold", kind=kind, stream=STREAM, object=9, python_stack=line(2))
        if kind == Call.HOST_FUNCTION:
            run = {"api": "(host function)", "thread": 2, "object": 9, "python_stack": line(2)}
            job.call(at + 2 * MS, kind=Call.HOST_RUN, duration_ns=10 * MS, **run)
        sync = {"api": "cuStreamSynchronize", "kind": Call.STREAM_SYNC, "stream": STREAM, "python_stack": line(3)}
        if syncs:
            job.call(at + 20 * US, duration_ns=12 * MS - 20 * US, **sync)
        launch(job, at + (12 * MS + 1 if syncs else 20 * US), at + 12 * MS + 5 * US * syncs, 2 * MS - 10 * US, "after")
        job.call(at + 12 * MS + 10 * US, duration_ns=2 * MS - 11 * US, **sync)
    return job.append(FINAL).save(folder)


@pytest.mark.parametrize("syncs", [False, True])
@pytest.mark.parametrize(
    ("kind", "cause"),
    [(Call.HOST_FUNCTION, "host_function"), (Call.VALUE_WAIT, "stream_wait"), (Call.PREFETCH, "prefetch")],
)
def test_a_hold_keeps_its_length_whatever_else_is_made_faster(tmp_path, kind, cause, syncs):
    path = held_job(tmp_path, kind, syncs)
    report = support.analyze(path)
    assert idle(report)[cause] == STEPS * 10 * MS
    assert [(row["line"], row["total_ns"]) for row in report["idle_sites"][:1]] == [(2, STEPS * 10 * MS)]
    assert report["critical_path"][0]["site"].startswith("train.py:2 ")
    assert [(row["id"], row["line"]) for row in report["findings"]] == [("unexplained", 2)]
    measured = report["replay"]["measured_ns"]
    assert predicted(path, "kernels=2x") == pytest.approx(measured * 12 / 14, rel=0.01)
    assert predicted(path, "host=100x") == pytest.approx(measured, rel=0.01)


def test_a_loop_that_sleeps_too_long_is_a_finding_at_its_line(tmp_path):
    job = Recording()
    for at in range(MS, 300 * MS, 10 * MS):
        launch(job, at, at + 5 * US, 2 * MS, "work")
        job.call(at + 10 * US, api="cuStreamQuery", kind=Call.QUERY, status=600, python_stack=line(4))
        loop = {"api": "cuStreamQuery loop", "kind": Call.STREAM_SYNC, "flags": CallFlag.LOOP, "stream": STREAM}
        job.call(at + 11 * US, duration_ns=10 * MS - 20 * US, python_stack=line(4), **loop)
    report = job.report(tmp_path)
    (found,) = report["findings"]
    assert (found["id"], found["line"], "polling loop" in found["evidence"]) == ("hidden-sync", 4, True)
    assert found["saving_ns"] / found["out_of_ns"] == pytest.approx(0.8, abs=0.02)
    assert report["headline"][0].startswith("Sync-bound")


def test_a_slow_call_is_blamed_only_on_the_thread_that_launches(tmp_path):
    job = Recording()
    for number, at in enumerate(range(MS, 100 * MS, 10 * MS)):
        launch(job, at, at + 5 * US, MS, "work")
        slow = {"api": "cudaMemGetInfo", "kind": Call.QUERY, "thread": 1 + number % 2, "python_stack": line(7)}
        job.call(at + 2 * MS, duration_ns=6 * MS, **slow)
    sites = job.report(tmp_path)["idle_sites"]
    assert [(row["line"], row["total_ns"]) for row in sites if row["cause"] == "slow_call"] == [(7, 5 * 6 * MS)]


@pytest.mark.parametrize(
    ("pending", "state"),
    [
        ([{"api": "cuEventQuery loop", "kind": Call.EVENT_SYNC, "flags": CallFlag.LOOP}], "cuEventQuery loop"),
        (
            [
                {"api": "cuCtxSynchronize", "kind": Call.DEVICE_SYNC},
                {"api": "(host function)", "kind": Call.HOST_RUN, "thread": 2},
            ],
            "(host function)",
        ),
    ],
)
def test_a_hang_in_a_loop_or_a_host_function_is_found_beside_a_thread_that_keeps_asking(tmp_path, pending, state):
    job = Recording()
    launch(job, MS, 2 * MS, MS, "work")
    for second in range(1, 60):
        job.call(second * SECOND, api="cudaMemGetInfo", kind=Call.QUERY, thread=3)
    job.append()
    for at, row in enumerate(pending, 4):
        job.add("pending", **{"thread": 1} | row, start_ns=at * MS, duration_ns=60 * SECOND, python_stack=line(at))
    job.status(60 * SECOND)
    report = job.report(tmp_path, flags=0)
    assert (report["findings"][0]["id"], report["stalls"][0]["state"]) == ("hang", f"blocked in {state}")


def runtime(name, at, duration=2, **options):
    return kineto.event("cuda_runtime", name, at, duration, **options)


def from_torch(folder, step):
    events = [event for at in range(1000, 1000 + STEPS * 14_000, 14_000) for event in step(at)]
    return kineto.write(folder / "trace.json", {"traceEvents": events})


@pytest.mark.parametrize(
    ("name", "cause"), [("cudaLaunchHostFunc", "host_function"), ("cudaMemPrefetchAsync", "prefetch")]
)
def test_torch_profilers_holds_show_by_the_op_that_they_held(tmp_path, name, cause):
    def step(at):
        yield from kineto.launch("before", at, at + 5, 1995)
        yield runtime(name, at + 10)
        yield from kineto.launch("after", at + 20, at + 12_000, 1990)
        yield runtime("cudaDeviceSynchronize", at + 30, 13_965)

    path = from_torch(tmp_path, step)
    report = support.analyze(path)
    assert idle(report)[cause] == STEPS * 10 * MS
    assert predicted(path, "kernels=2x") == pytest.approx(report["replay"]["measured_ns"] * 12 / 14, rel=0.01)


@pytest.mark.parametrize("where", ["loop", "operator", "other thread"])
def test_torch_profilers_queries_fold_into_a_wait_only_where_they_are_one(tmp_path, where):
    def step(at):
        yield from kineto.launch("work", at, at + 5, 13_900)
        if where == "operator":
            yield kineto.event("cpu_op", "aten::empty", at + 8, 13_980)
        thread = kineto.AUTOGRAD if where == "other thread" else kineto.MAIN
        yield from (runtime("cudaEventQuery", at + offset, tid=thread) for offset in range(10, 13_950, 100))

    path = from_torch(tmp_path, step)
    report = support.analyze(path)
    assert by(report["calls"], "name", "count").get("cudaEventQuery loop") == (STEPS if where == "loop" else None)
    share = predicted(path, "kernels=2x") / report["replay"]["measured_ns"]
    assert share == pytest.approx(0.5 if where == "loop" else 1, abs=0.05)


def test_nsights_answers_profiler_calls_and_failures_are_read(tmp_path):
    export = nsys.Export()
    for step in range(6):
        at, correlation = step * MS, step * 10 + 1
        if step == 2:
            export.call("cudaProfilerStart_v4000", at - 100, at - 50, correlation + 5)
        if step == 5:
            export.call("cudaProfilerStop_v4000", at - 100, at - 50, correlation + 5)
        export.launch("work", at, correlation, duration=500 * US)
        export.call("cudaStreamQuery_v3020", at + 100, at + 200, correlation + 1, returnValue=600)
        export.call("cudaStreamQuery_v3020", at + 600 * US, at + 601 * US, correlation + 2)
        export.call("cuLaunchKernel", at + 700 * US, at + 701 * US, correlation + 3, returnValue=700 if step else 12345)
    path = export.write(tmp_path / "report.sqlite")
    report = support.analyze(path)
    assert by(report["calls"], "name", "count")["cudaStreamQuery loop"] == 6
    assert by(report["failed_launches"], "error", "count") == {"CUDA_ERROR_ILLEGAL_ADDRESS": 5, "error 12345": 1}
    assert report["cautions"][0].startswith("6 launches failed") and "earlier kernel" in report["cautions"][0]
    assert support.analyze("--range", "cudaProfiler", path)["kernels"][0]["count"] == 3
