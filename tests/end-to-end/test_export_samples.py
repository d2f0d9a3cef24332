"""The exports carry the samples of threads' states and stacks."""

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

import support
from export_readers import export, pprof, read_csv, read_perfetto
from sampled_job import MAIN, MS, STEPS, UPLOADER, WORKER, SampledJob, stack

# thread, name, child, state, function, line, and milliseconds in each step
PLANTED = [
    (MAIN, "MainThread", None, "sleeping", "log", 7, 20),
    (MAIN, "MainThread", None, "gil_wait", "log", 8, 10),
    (UPLOADER, "uploader", None, "socket_wait", "upload", 31, 20),
    (UPLOADER, "uploader", None, "running", "upload", 32, 10),
    (WORKER, "MainThread", WORKER, "file_wait", "read_row", 41, 30),
]
WORDS = {
    "sleeping": "sleeping",
    "gil_wait": "waiting for the GIL",
    "socket_wait": "waiting for a socket",
    "running": "running",
    "file_wait": "waiting for a file",
}


@pytest.fixture
def job(tmp_path):
    return SampledJob().write(tmp_path)


def perfetto_states(folder):
    return [span for span in read_perfetto(folder / "timeline.pftrace")[0] if span["category"] == "thread_state"]


def query(folder, sql):
    with closing(sqlite3.connect(folder / "trace.sqlite")) as db:
        return db.execute(sql).fetchall()


def test_perfetto_has_a_slice_for_each_stretch_of_one_state_and_stack(job, tmp_path):
    export("perfetto", job, cwd=tmp_path)
    spans = perfetto_states(tmp_path)
    found = Counter(
        (s["group"], s["track"], s["name"], s["arguments"]["site"], s["stack"], s["duration_ns"]) for s in spans
    )
    assert found == {
        (
            f"Worker (pid {child})" if child else "/bin/job (pid 100)",
            f"Thread {thread} state: {name}",
            WORDS[state],
            f"train.py:{line} in {function}",
            (("main", "train.py", 99), (function, "train.py", line)),
            ms * MS,
        ): STEPS
        for thread, name, child, state, function, line, ms in PLANTED
    }
    holders = {(s["name"], s["arguments"].get("gil_holder"), s["arguments"].get("gil_holder_name")) for s in spans}
    assert {row for row in holders if row[1]} == {("waiting for the GIL", UPLOADER, "uploader")}


def test_a_reused_thread_id_gets_a_track_under_its_new_name(tmp_path):
    job = SampledJob()
    job.sample(5, 5, 300, "first", "running")
    job.sample(10, 7, 300, "second", "running")
    export("perfetto", job.write(tmp_path), cwd=tmp_path)
    tracks = {span["track"]: span["duration_ns"] for span in perfetto_states(tmp_path) if "300" in span["track"]}
    assert tracks == {"Thread 300 state: first": 5 * MS, "Thread 300 state: second": 7 * MS}


def test_each_rank_keeps_its_own_threads_and_stacks(tmp_path):
    traces = []
    for rank in range(2):
        job = SampledJob(rank=rank, world_size=2, pid=100 + rank)
        job.throughout(300, "saver", "running", stack(f"save{rank}", 50))
        traces.append(job.write(tmp_path))
    for form in "perfetto", "pprof":
        export(form, *traces, cwd=tmp_path)
    savers = [
        (span["group"][:6], span["stack"][-1][0]) for span in perfetto_states(tmp_path) if "saver" in span["track"]
    ]
    assert sorted(savers) == [("Rank 0", "save0"), ("Rank 1", "save1")]
    top = pprof(tmp_path / "profile.pb.gz", "-top", "-sample_index=wall", "-tagfocus=rank=^1$")
    assert re.findall(r"save\d", top) == ["save1"]


def test_chrome_json_has_the_states_on_rows_of_their_own(job, tmp_path):
    export("chrome", job, cwd=tmp_path)
    document = json.loads((tmp_path / "timeline.json").read_text())
    events, frames = document["traceEvents"], document["stackFrames"]
    names = {(event["pid"], event["tid"]): event["args"]["name"] for event in events if event["name"] == "thread_name"}
    states = [event for event in events if event.get("cat") == "thread_state"]
    assert Counter((names[e["pid"], e["tid"]], e["name"], frames[str(e["sf"])]["name"], e["dur"]) for e in states) == {
        (f"Thread {thread} state: {name}", WORDS[state], f"{function} (train.py:{line})", 1000 * ms): STEPS
        for thread, name, _, state, function, line, ms in PLANTED
    }
    assert all(frames[frames[str(event["sf"])]["parent"]] == {"name": "main (train.py:99)"} for event in states)
    assert names[1, MAIN] == f"Thread {MAIN}"
    again, first = (support.analyze(trace)["devices"][0] for trace in (tmp_path / "timeline.json", job))
    assert (again["busy_ns"], again["idle_ns"]) == (first["busy_ns"], first["idle_ns"])


def test_sqlite_has_every_sample_with_its_stack(job, tmp_path):
    export("sqlite", job, cwd=tmp_path)
    sums = """SELECT thread, name, child, state, function, line, sum(duration_ns) FROM stack_samples s
              JOIN frames f ON (f.process, f.id) = (s.process, python_stack) GROUP BY 1, 2, 3, 4, 5, 6"""
    assert set(query(tmp_path, sums)) == {(*row, STEPS * ms * MS) for *row, ms in PLANTED}
    waits = query(tmp_path, "SELECT step, state, gil_holder, site FROM stack_samples WHERE gil_holder IS NOT NULL")
    assert waits == [(step, "gil_wait", UPLOADER, "train.py:8 in log") for step in range(STEPS)]


def test_a_selection_applies_to_the_samples(job):
    rows = read_csv("--table", "stack_samples", "--steps", "3-4", job)
    assert Counter(row["step"] for row in rows) == {"3": 8, "4": 8}


def wall_ns(folder, *options):
    """The wall time that pprof finds in each innermost function."""
    top = pprof(folder / "profile.pb.gz", "-top", "-sample_index=wall", "-unit=ns", *options)
    return {name: int(ns) for ns, name in re.findall(r"^ *(\d+)ns(?: +\S+){4} +(.*)$", top, re.MULTILINE)}


def test_pprof_has_wall_time_by_stack_with_labels(tmp_path):
    job = SampledJob()
    job.sample(5, 40, 300, "pool", "lock_wait")
    trace = job.write(tmp_path)
    export("pprof", trace, cwd=tmp_path)
    each = STEPS * 30 * MS
    assert wall_ns(tmp_path) == {"log": each, "upload": each, "read_row": each, "(no stack recorded)": 40 * MS}
    assert wall_ns(tmp_path, "-tagfocus=state=running") == {"upload": STEPS * 10 * MS}
    assert wall_ns(tmp_path, "-tagfocus=thread=MainThread") == {"log": each, "read_row": each}
    assert wall_ns(tmp_path, f"-tagfocus=child=^{WORKER}$") == {"read_row": each}
    idle_ns = support.analyze(trace)["devices"][0]["idle_ns"]
    assert f"of {idle_ns}ns total" in pprof(tmp_path / "profile.pb.gz", "-top", "-sample_index=idle", "-unit=ns")


@pytest.mark.parametrize(
    "name", [b"=cmd|'/c calc'!A1", b'a"b,%s;d\n\x1b[2J', b"');DROP TABLE strings;--", b"\xff</script>"]
)
def test_a_threads_name_stays_text_in_every_format(name, tmp_path):
    job = SampledJob(uploader=name.decode(errors="surrogateescape")).write(tmp_path)
    valid = name.decode(errors="replace")
    printable = re.sub(r"[\x00-\x1f]", "\ufffd", valid)
    for form in "perfetto", "chrome", "sqlite", "pprof":
        export(form, job, cwd=tmp_path)

    track, spans = f"Thread {UPLOADER} state: {valid}", perfetto_states(tmp_path)
    assert track in {span["track"] for span in spans}
    assert valid in {span["arguments"].get("gil_holder_name") for span in spans}
    events = json.loads((tmp_path / "timeline.json").read_bytes())["traceEvents"]
    assert track in {event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert query(tmp_path, f"SELECT DISTINCT name FROM stack_samples WHERE thread = {UPLOADER}") == [(valid,)]
    assert "'" * name.startswith(b"=") + printable in {row["name"] for row in read_csv("--table", "stack_samples", job)}
    assert f": {printable}\n" in pprof(tmp_path / "profile.pb.gz", "-tags", "-sample_index=wall")
