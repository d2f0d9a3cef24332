"""Each export, read back by someone else's reader, holds the report's totals."""

import json
import re
import sqlite3
import sys
from collections import Counter, defaultdict
from contextlib import closing

import pytest

import audit
import kineto
import support
from export_readers import export, pprof, read_csv, read_perfetto
from sampled_job import SampledJob

JOB = """
    cuda.use_device()
    forward, update = cuda.kernel("_Z7forwardPf"), cuda.kernel("update")

    def step():
        for _ in range(6):
            cuda.launch(forward, 400)
        cuda.launch(update)
        cuda.synchronize()

    weights = cuda.allocate(8 << 20)
    for _ in range(12):
        step()
    cuda.call("cuMemFree_v2", weights)
"""


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return audit.run_job(tmp_path_factory.mktemp("job"), JOB, env={"SIMGPU_KERNEL_NS": 20_000}).trace


@pytest.fixture(params=["job", "kineto/sglang-decode-graph-b300", "kineto/dlrm-8gpu", "nsys/pinned-streams"])
def source(request):
    if request.param == "job":
        return request.getfixturevalue("job")
    (path,) = support.shared("traces").glob(request.param + "*")
    return path


def kernel_totals(report):
    return {kernel["name"]: (kernel["count"], kernel["total_ns"]) for kernel in report["kernels"]}


def totals(named_durations):
    found = defaultdict(list)
    for name, duration_ns in named_durations:
        found[name].append(duration_ns)
    return {name: (len(durations), sum(durations)) for name, durations in found.items()}


def test_perfetto_holds_every_kernel_and_step(source, tmp_path):
    ranks = ["--rank", "0-1"] if source.is_dir() else []
    export("perfetto", *ranks, source, cwd=tmp_path)
    report = support.analyze(*ranks, source)
    spans, _ = read_perfetto(tmp_path / "timeline.pftrace")
    kernels = [span for span in spans if span["category"] == "kernel"]
    assert totals((span["name"], span["duration_ns"]) for span in kernels) == kernel_totals(report)
    steps = [span["duration_ns"] for span in spans if span["category"] == "step"]
    assert sorted(steps) == sorted(step["duration_ns"] for step in report["steps"])
    assert len({span["group"] for span in kernels}) == len(report["devices"])


def test_perfetto_draws_an_arrow_to_each_kernel_and_follows_memory(job, tmp_path):
    assert "Simulated GPU" in export("perfetto", "-o", tmp_path / "out", job).stderr
    spans, counters = read_perfetto(tmp_path / "out")
    starts = [flow for span in spans if span["name"] == "cuLaunchKernel" for flow in span["event"].flow_ids]
    ends = [flow for span in spans if span["category"] == "kernel" for flow in span["event"].terminating_flow_ids]
    assert len(set(starts)) == 84
    assert sorted(starts) == sorted(ends)
    assert counters["Memory (bytes)"] == [8 << 20, 0]


def test_perfetto_keeps_overlapping_kernels_of_one_stream_apart(tmp_path):
    events = [kineto.kernel("long", 100, 50), kineto.kernel("late", 140, 30), kineto.kernel("inner", 141, 2)]
    export("perfetto", kineto.write(tmp_path / "in.json", {"traceEvents": events}), cwd=tmp_path)
    spans, _ = read_perfetto(tmp_path / "timeline.pftrace")
    assert {span["name"]: span["duration_ns"] for span in spans} == {"long": 50_000, "late": 30_000, "inner": 2000}


def test_chrome_json_gives_the_reference_reader_the_reports_figures(source, tmp_path):
    rank = ["--rank", "3"] if source.is_dir() else []
    export("chrome", *rank, source, cwd=tmp_path)
    report = support.analyze(*rank, source)
    read = json.loads(
        support.run(sys.executable, support.shared("traces", "reference.py"), tmp_path / "timeline.json").stdout
    )
    (device,) = report["devices"]
    (figures,) = read["devices"].values()
    assert figures == {key: device[key] for key in figures}
    assert read["kernels"]["total_ns"] == sum(kernel["total_ns"] for kernel in report["kernels"])
    assert read["launches"]["matched_ops"] == report["launch"]["matched_ops"]
    assert read["launches"]["median_delay_ns"] == pytest.approx(report["launch"]["median_delay_ns"], rel=0.01)


def report_weights(report):
    return {
        "gpu": sum(site["total_ns"] for site in report["sites"]),
        "idle": sum(device["idle_ns"] for device in report["devices"]),
        "memory": sum(memory["peak_bytes"] for memory in report["memory"]),
    }


def test_folded_stacks_sum_to_the_report(source):
    for weight, expected in report_weights(support.analyze(source)).items():
        lines = export("folded", "--weight", weight, source).stdout.splitlines()
        assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == expected, weight


def test_folded_stacks_run_from_the_program_to_the_kernel(job):
    stacks = dict(line.rsplit(" ", 1) for line in export("folded", "--weight", "ops", job).stdout.splitlines())
    assert {re.sub(r" \(.*?\)", "", stack): count for stack, count in stacks.items()} == {
        "<module>;step;launch;forward": "72",
        "<module>;step;launch;update": "12",
    }


def test_pprof_reads_the_reports_totals(job, tmp_path):
    export("pprof", "--weight", "idle", job, cwd=tmp_path)
    for weight, expected in report_weights(support.analyze(job)).items():
        unit = "B" if weight == "memory" else "ns"
        top = pprof(tmp_path / "profile.pb.gz", "-top", f"-sample_index={weight}", f"-unit={unit}")
        assert f"of {expected}{unit} total" in top
    top = pprof(tmp_path / "profile.pb.gz", "-top", "-lines")
    assert "Type: idle" in top
    assert "Simulated GPU" in top
    assert re.search(r"step .*job\.py:\d+", top)


def test_sqlite_holds_the_events_and_the_report(source, tmp_path):
    export("sqlite", source, cwd=tmp_path)
    report = support.analyze(source)
    with closing(sqlite3.connect(tmp_path / "trace.sqlite")) as db:
        assert totals(db.execute("SELECT name, duration_ns FROM gpu_ops WHERE kind = 'kernel'")) == kernel_totals(
            report
        )
        assert {row[0]: row[1:] for row in db.execute("SELECT name, count, total_ns FROM kernels")} == kernel_totals(
            report
        )
        calls = Counter(name for (name,) in db.execute("SELECT name FROM host_calls"))
        assert calls == {call["name"]: call["count"] for call in report["calls"]}


def test_the_manuals_queries_give_rows(tmp_path):
    export("sqlite", SampledJob().write(tmp_path), cwd=tmp_path)
    (queries,) = re.findall(r"```sql\n(.*?)```", (support.REPO / "docs" / "export.md").read_text(), re.DOTALL)
    with closing(sqlite3.connect(tmp_path / "trace.sqlite")) as db:
        for query in queries.strip().removesuffix(";").split(";\n"):
            assert db.execute(query).fetchall(), query


def test_csv_gives_a_table_of_the_report_or_of_selected_events(job):
    report = support.analyze("--steps", "3-4", job)
    rows = read_csv("--steps", "3-4", job)
    assert {row["name"]: (int(row["count"]), int(row["total_ns"])) for row in rows} == kernel_totals(report)
    ops = read_csv("--table", "gpu_ops", "--steps", "3-4", job)
    assert totals((op["name"], int(op["duration_ns"])) for op in ops) == kernel_totals(report)
    assert Counter(op["step"] for op in ops) == {"3": 7, "4": 7}


@pytest.mark.parametrize(
    "name", [b"=cmd|'/c calc'!A1", b'a"b,c;d\n\x1b[2J', b"');DROP TABLE strings;--", b"\xff</script>"]
)
def test_a_name_stays_text_in_every_format(name, tmp_path):
    job = audit.run_job(tmp_path, f"cuda.work(1, name=type('Name', (), dict(encode=lambda _: {name!r}))())").trace
    valid = name.decode(errors="replace")
    printable = re.sub(r"[\x00-\x1f]", "\ufffd", valid)
    for form in "perfetto", "chrome", "sqlite", "pprof":
        export(form, job, cwd=tmp_path)

    assert valid in {span["name"] for span in read_perfetto(tmp_path / "timeline.pftrace")[0]}
    assert valid in {event["name"] for event in json.loads((tmp_path / "timeline.json").read_bytes())["traceEvents"]}
    with closing(sqlite3.connect(tmp_path / "trace.sqlite")) as db:
        assert db.execute("SELECT name FROM gpu_ops").fetchall() == [(valid,)]
    assert [row["name"] for row in read_csv(job)] == ["'" * name.startswith(b"=") + printable]
    (line,) = export("folded", "--weight", "ops", job).stdout.splitlines()
    assert line.count(";") == 3
    assert "\x1b" not in line + pprof(tmp_path / "profile.pb.gz", "-top")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["csv", "--table", "kernel"], "there is no table 'kernel'; there are host_calls, gpu_ops"),
        (["svg"], "perfetto, chrome"),
        (["chrome", "--table", "kernels"], "only for --format csv"),
        (["chrome", "--steps", "99", "-o", "timeline.json"], "step"),
        (["perfetto", "-o", "/dev/full"], "No space left"),
        (["pprof", "-o", "/dev/full"], "No space left"),
        (["sqlite", "-o", "/dev/null"], "regular file"),
    ],
)
def test_a_failure_says_why_and_spoils_no_file(arguments, message, job, tmp_path):
    (tmp_path / "timeline.json").write_text("earlier")
    assert message in export(*arguments, job, cwd=tmp_path, status=2).stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("timeline.json", "earlier")]
