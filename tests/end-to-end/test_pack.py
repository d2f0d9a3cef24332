"""A pack reads as its run did, on a machine with nothing else; and --symbols finds binaries by build id."""

import os
import shutil

import pytest

import support
from recordings import SECOND, Recording, by, notes, refusal
from tracefile import CONTINUED, FINAL, Frame, pack_chunk, split_chunks

ZERNEL = support.ANALYZER.with_name("zernel")


def pack(*arguments, **options):
    return support.run(ZERNEL, "pack", *arguments, **options)


def report_on(*arguments):
    """Without the one thing that a pack changes."""
    report = support.analyze(*arguments)
    for process in report["processes"]:
        del process["path"]
    return report


def lines(report):
    return sorted(site["line"] or 0 for site in report["sites"])


class Job:
    """A traced program, in a folder that can be taken away."""

    def __init__(self, home):
        self.folder, self.symbols, self.pack = home / "job", home / "symbols", home / "run.zpack"
        self.folder.mkdir()
        (self.symbols / "deep" / "down").mkdir(parents=True)
        self.program = shutil.copy(support.workload("call_sites"), self.folder / "program")
        self.trace = support.trace(self.folder, self.program).trace
        self.report = report_on(self.trace)
        assert len(set(lines(self.report))) > 1 and 0 not in lines(self.report)

    def split_off_debug_file(self):
        support.run("objcopy", "--only-keep-debug", self.program, self.symbols / "deep" / "down" / "any name")
        support.run("strip", self.program)
        shutil.copy(self.program, self.symbols / "a stripped copy")


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_a_pack_reads_the_same_with_the_job_gone(job):
    assert pack("-o", job.pack, job.trace).stderr == ""
    shutil.rmtree(job.folder)
    assert report_on(job.pack) == job.report
    support.run("zstd", "-t", job.pack)


def test_symbols_finds_a_moved_binary_and_no_other(job):
    shutil.copy(support.workload("call_sites-unoptimized"), job.symbols / "program")
    os.mkfifo(job.symbols / "pipe")
    (job.symbols / "loop").symlink_to(job.symbols)
    elsewhere = job.program.rename(job.folder.parent / "elsewhere")
    assert "program cannot be read" in notes(report_on("--symbols", job.symbols, job.trace))
    (job.symbols / "deep" / "link").symlink_to(elsewhere)
    assert report_on("--symbols", job.symbols, "--symbols", job.folder, job.trace) == job.report


def test_symbols_finds_the_debug_file_of_a_stripped_binary(job):
    job.split_off_debug_file()
    assert not any(lines(report_on(job.trace)))
    assert report_on("--symbols", job.symbols, job.trace) == job.report
    pack("--symbols", job.symbols, "-o", job.pack, job.trace)
    assert report_on(job.pack) == job.report


@pytest.mark.parametrize("binary", ["stripped", "gone"])
def test_symbols_fills_in_what_a_pack_lacks(job, binary):
    job.split_off_debug_file()
    if binary == "gone":
        job.program.unlink()
    nameless = report_on(job.trace)
    warning = pack("-o", job.pack, job.trace).stderr
    assert (f"{job.program} cannot be read" in warning) == (binary == "gone")
    shutil.rmtree(job.folder)
    assert report_on(job.pack) == nameless != job.report
    assert report_on("--symbols", job.symbols, job.pack) == job.report


def test_symbols_must_exist(tmp_path):
    assert "--symbols needs a folder" in refusal("--symbols", tmp_path / "absent", tmp_path)


@pytest.fixture
def run(tmp_path):
    """Three ranks: one of two segments, one torn, and one that cannot be read. An earlier run lies beside them."""
    folder = tmp_path / "job"
    paths = []
    for pid, segment, flags in [(1, 0, CONTINUED), (1, 1, FINAL), (2, 0, FINAL), (3, 0, FINAL)]:
        process = Recording(pid=pid, rank=pid - 1, world_size=3, segment=segment)
        process.launch(1000 + segment * SECOND, segment, python_stack=[Frame("step", "train.py", pid)])
        process.status(2 * SECOND)
        process.append()
        if pid == 3:
            process.add("facts", key=999, value=999)
        paths.append(process.append(flags).save(folder))
    os.truncate(paths[2], paths[2].stat().st_size - 5)
    os.link(paths[1], folder / "trace.zst")
    Recording(began_s=-100, pid=9).append(FINAL).save(folder)
    (folder / "trace.d" / "stray.zst").write_text("not a trace")
    return folder


def test_a_pack_keeps_every_rank_segment_and_flaw_of_its_run(run, tmp_path):
    before = report_on(run / "trace.zst")
    assert "Packed 3 processes into trace.zpack" in pack(run / "trace.zst", cwd=tmp_path).stdout
    shutil.rmtree(run)
    after = report_on(tmp_path / "trace.zpack")
    assert all(flaw in notes(after) for flaw in ["Left out", "is torn", "stray.zst"])
    assert notes(after).replace(str(tmp_path / "trace.zpack"), str(run / "trace.d")) == notes(before)
    assert after | {"notes": [], "cautions": []} == before | {"notes": [], "cautions": []}


def test_a_folder_finds_its_pack_under_any_trace_name(run, tmp_path):
    pack("-o", tmp_path / "run.zst", run / "trace.zst")
    assert support.analyze(tmp_path)["kernels"][0]["count"] == 3


def test_a_pack_that_is_not_whole_is_refused(run, tmp_path):
    path = tmp_path / "run.zpack"
    pack("-o", path, run / "trace.zst")
    whole = path.read_bytes()
    for size in range(60, len(whole), 149):
        path.write_bytes(whole[:size])
        assert "cut off" in refusal(path)
    path.write_bytes(whole + whole)
    assert "appended" in refusal(path)


def test_a_pack_of_format_1_still_gives_its_figures():
    """Two ranks run ten steps of 10 ms. One kernel is launched from native code, whose binary is gone."""
    report = support.analyze(support.REPO / "tests" / "fixtures" / "format-1.zpack")
    assert [(row["rank"], row["host"]) for row in report["processes"]] == [(0, "node0"), (1, "node1")]
    assert by(report["kernels"], "name", "total_ns") == {"sgemm": 60_000_000, "softmax": 40_000_000}
    assert by(report["sites"], "site", "total_ns") == {
        "train.py:20 in step": 60_000_000,
        "./solver.c:4 in solve": 40_000_000,
        "train.py:10 in step": 20_000_000,
    }
    assert (report["limit"]["step_ns"], report["health"]["complete"]) == (10_000_000, True)
    assert "from 2 separate runs" in notes(report)


def test_unknown_records_and_fields_are_passed_over(tmp_path):
    process = Recording()
    process.launch(1000, 1, native_stack=[Frame(module="/gone", build_id="ab", address=16)])
    segment = process.append(FINAL).encode()

    frame = ("frame", "/gone", "ab", 16, "solve", "solve.c", 7, *["more"] * 5)
    path = tmp_path / "run.zpack"
    run = pack_chunk(3, ("novelty", "x"), ("processes", 1))
    member = pack_chunk(4, ("segment", "s", len(segment)), ("novelty",), frame)
    path.write_bytes(run.encode() + member.encode() + segment)
    assert [site["site"] for site in support.analyze(path)["sites"]] == ["solve.c:7 in solve"]


def test_packing_spoils_nothing(run, tmp_path):
    trace, earlier = run / "trace.zst", tmp_path / "earlier.zpack"
    assert "would overwrite the trace" in pack("-o", trace, trace, status=2).stderr
    assert "not a regular file" in pack("-o", run, trace, status=2).stderr
    assert split_chunks(trace.read_bytes())[0].kind == 1

    pack("-o", earlier, trace)
    whole = earlier.read_bytes()
    assert "a pack already" in pack(earlier, cwd=tmp_path, status=2).stderr
    assert "is damaged" in pack("-o", earlier, *run.glob("trace.d/node.3.*"), status=2).stderr
    assert (sorted(tmp_path.iterdir()), earlier.read_bytes()) == ([earlier, run], whole)
