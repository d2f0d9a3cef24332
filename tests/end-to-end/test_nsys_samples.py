"""What Nsight Systems saw of threads becomes stack samples."""

import gzip
import sqlite3
from contextlib import closing

import pytest

import nsys
from nsys import PID, Export, global_id
from recordings import notes
from stack_samples import milliseconds, samples_of
from support import analyze, shared

MS = 10**6


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.sqlite"


@pytest.fixture
def gap():
    """A job that makes no call for its first 100 ms, after one at the start."""
    return Export().launch("a", 0, 1).launch("b", 100 * MS, 2)


def near(totals):
    return pytest.approx(totals, abs=0.3)


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("clock_nanosleep", "sleeping"),
        ("sem_clockwait", "lock_wait"),
        ("recv", "socket_wait"),
        ("pread64", "file_wait"),
        ("waitpid", "child_wait"),
        ("poll", "blocked"),
        ("read", "unknown"),
        ("ioctl", "unknown"),
    ],
)
def test_an_os_call_stands_for_its_own_time_and_no_more(gap, path, name, state):
    samples = samples_of(gap.os_call(name, 10 * MS, 15 * MS).write(path))
    assert milliseconds(samples) == near({(state, name): 5, ("unknown",): 95})


def test_a_chain_keeps_only_the_jobs_frames(gap, path):
    hook, remark = ("hook", "/opt/nsys/libToolsInjection64.so"), ("[Broken backtraces]", "[Broken backtraces]")
    gap.os_call("recv", 10 * MS, 15 * MS, ("__recv", "/lib/libc.so.6"), hook, "fetch", "main", remark)
    gap.os_call("poll", 20 * MS, 25 * MS, ("0x7f00", "[Unknown]"), ("0x7f10", "[Unknown]"))
    fetch, poll = [sample for sample in samples_of(gap.write(path)) if sample.stack]
    assert (fetch.stack, fetch.site, poll.stack) == (("__recv", "fetch", "main"), "fetch in job", ("poll",))


def test_context_switches_tell_running_from_waiting_but_not_why(gap, path):
    gap.on_cpu(0, 20 * MS).on_cpu(30 * MS, 40 * MS).os_call("read", 15 * MS, 31 * MS)
    assert milliseconds(samples_of(gap.write(path))) == near(
        {("running",): 24, ("running", "read"): 6, ("blocked", "read"): 10, ("unknown",): 60}
    )


def test_a_cpu_sample_stands_for_at_most_its_period(gap, path):
    for ms in [*range(11, 31, 2), 61]:
        gap.cpu_sample(ms * MS, "parse" if ms < 60 else "save")
    assert milliseconds(samples_of(gap.write(path))) == near(
        {("running", "parse"): 20, ("running", "save"): 2, ("unknown",): 78}
    )


def test_samples_with_callers_stand_for_those_without(gap, path):
    for index, ms in enumerate(range(1, 100, 2)):
        gap.cpu_sample(ms * MS, ("memset", "/lib/libc.so.6"), *([] if index % 4 else ["clear", "main"]))
    assert milliseconds(samples_of(gap.write(path)), lambda sample: sample.site) == near({"clear in job": 100})


def test_a_sample_from_among_calls_is_not_blamed_for_the_gap_after_them(path):
    export = Export().launch("b", 40 * MS, 100)
    for index in range(40):
        export.launch("a", index * MS // 2, index)
    for ms in range(3, 40, 8):
        export.cpu_sample(ms * MS, "launch" if ms < 19.5 else "parse")
    assert milliseconds(samples_of(export.write(path))) == near({("running", "parse"): 16, ("unknown",): 4.5})


def test_python_samples_give_the_stack_and_os_calls_the_state(gap, path):
    for ms in range(100):
        frame = ("log", "a&amp;b.py", 7) if ms < 30 else ("augment", "train.py", 12)
        gap.python_sample(ms * MS + MS // 2, frame, ("&lt;module&gt;", "train.py", 40))
    samples = samples_of(gap.os_call("clock_nanosleep", 0, 30 * MS, "time_sleep").write(path))
    assert milliseconds(samples) == near({("sleeping", "log"): 30, ("unknown", "augment"): 70})
    assert (samples[0].stack, len(samples)) == (("log", "<module>"), 2)
    assert "a&b.py:7" in samples[0].site
    assert "include-blobs" not in notes(analyze(path))


def test_an_export_without_pythons_payloads_says_how_to_get_them(path):
    report = analyze(nsys.sampled().write(path, "UPDATE NVTX_EVENTS SET binaryData = NULL"))
    assert "--include-blobs=true" in notes(report) and report["health"]["complete"]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE NVTX_PAYLOAD_SCHEMA_ENTRIES SET offset = 24 WHERE name = 'Frames'",
        "UPDATE NVTX_EVENTS SET binaryData = substr(binaryData, 1, length(binaryData) - 1)",
        "UPDATE NVTX_EVENTS SET binaryData = substr(binaryData, 1, 40)",
    ],
)
def test_a_payload_of_another_layout_is_not_read(path, change):
    assert any("load" in sample.stack for sample in samples_of(nsys.sampled().write(path)))
    assert not any(sample.thread == 2 for sample in samples_of(nsys.sampled().write(path, change)))


def test_a_wait_for_the_gil_names_its_holder_and_neither_is_a_range(gap, path):
    gap.nvtx(0, 10 * MS, text="Holding GIL").nvtx(10 * MS, 30 * MS, tid=2, textId="Holding GIL")
    gap.nvtx(12 * MS, 30 * MS, text="Waiting for GIL").os_call("pthread_cond_timedwait", 13 * MS, 18 * MS)
    gap.nvtx(50 * MS, 51 * MS, text="Waiting for GIL").nvtx(60 * MS, 101 * MS, text="Holding GIL")
    totals = milliseconds(samples_of(gap.write(path)), lambda sample: (sample.state, sample.gil_holder))
    assert totals == near({("gil_wait", 2): 18, ("gil_wait", None): 1, ("unknown", None): 81})
    report = analyze(path)
    assert not report.get("ranges") and not any(
        "GIL" in row["site"]["label"] for row in report["kernels"] if row.get("site")
    )


def test_only_the_processs_own_threads_that_show_something_are_sampled(gap, path):
    for tid, name in {2: "loader", 3: "[NSys Comms]", 4: "parked"}.items():
        gap.add("ThreadNames", globalTid=global_id(PID, tid), nameId=name)
    gap.os_call("recv", 0, 50 * MS, tid=2).os_call("poll", 0, 50 * MS, tid=3).on_cpu(-9 * MS, -8 * MS, tid=4)
    gap.on_cpu(200 * MS, 201 * MS, tid=4).os_call("recv", 0, 50 * MS, pid=PID + 1, tid=5)
    assert [(sample.thread, sample.name, sample.child) for sample in samples_of(gap.write(path))] == [
        (2, "loader", None)
    ]


def test_samples_move_with_calls_that_began_before_the_recording(path):
    export = Export().launch("a", -5 * MS, 1).launch("b", 20 * MS, 2).os_call("recv", -60 * MS, 10 * MS)
    wait = samples_of(export.write(path))[0]
    assert (wait.state, wait.start_ns, wait.end_ns) == ("socket_wait", 10, pytest.approx(15 * MS, abs=MS / 10))


@pytest.mark.parametrize("value", ["NULL", "'text'", -(2**63) + 1, 2**63 - 1, -1])
def test_odd_cells_cost_only_the_samples(path, value):
    sound = analyze(nsys.sampled().write(path))
    for table, columns, _ in nsys.sampled().contents():
        if table.startswith(("COMPOSITE", "SAMPLING", "OSRT", "SCHED", "Thread", "NVTX_PAYLOAD")):
            for column in columns:
                report = analyze(nsys.sampled().write(path, f"UPDATE {table} SET [{column}] = {value}"))
                assert (report["health"], report["kernels"]) == (sound["health"], sound["kernels"]), (table, column)


def test_a_real_export_has_each_long_wait_of_its_main_thread(path):
    path.write_bytes(gzip.decompress(shared("field", "traces", "cs336-2.7b-with-load.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as database:
        waits = database.execute(
            "SELECT end - start FROM OSRT_API JOIN StringIds ON StringIds.id = nameId WHERE value = 'sem_timedwait' "
            "AND globalTid & 0xffffff = 2468200 AND end - start > 1e8"
        ).fetchall()
    found = [s.end_ns - s.start_ns for s in samples_of(path) if (s.thread, s.state) == (2468200, "lock_wait")]
    assert len(waits) == 3 and all(pytest.approx(ns, abs=0.2 * MS) in found for (ns,) in waits)


def test_a_real_export_has_cpu_samples():
    samples = samples_of(shared("field", "traces", "cs336-small-train.sqlite.gz"))
    assert {sample.state for sample in samples} == {"running", "unknown"}
    assert any((sample.name, sample.state) == ("python", "running") and len(sample.stack) > 3 for sample in samples)
