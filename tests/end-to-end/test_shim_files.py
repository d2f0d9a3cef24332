"""Where the trace goes, and that nothing is lost on the way."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

import audit
import support
import tracefile
from recordings import by, notes
from steering import as_user, scripted_job, until, zernel_json
from tracefile import CONTINUED, MemoryAction


def kernels(*paths):
    return {row["name"]: row["count"] for row in support.analyze(*paths)["kernels"]}


def test_counting_the_gpus_does_not_take_the_name_from_a_job(tmp_path):
    audit.run_job(tmp_path, "cuda.work(1)")
    traced = audit.run_job(tmp_path, "cuda.call('cuInit', 0)")
    assert len(traced.segments) == 2 and kernels(traced.trace) == kernels(tmp_path) == {"work": 1}
    assert notes(traced.report()) == ""


@pytest.mark.parametrize("has_earlier_run", [False, True])
@pytest.mark.parametrize(("death", "status"), [("sys.exit(1)", 1), ("time.sleep(0.02)", -9)])
def test_a_job_that_dies_before_its_first_allocation_has_the_name(tmp_path, has_earlier_run, death, status):
    if has_earlier_run:
        audit.run_job(tmp_path, "cuda.work(1)")
    source = f"""
        import glob
        cuda.use_device()
        print(os.getpid(), flush=True)
        own = f"trace.d/*.{{os.getpid()}}.*.zst"
        while not os.path.exists("trace.zst") or not any(map(os.path.getsize, glob.glob(own))):
            {death}
        {death}
        os.kill(os.getpid(), 9)
    """
    traced = audit.run_job(tmp_path, source, status=status)
    for path in traced.trace, tmp_path:
        assert [row["pid"] for row in support.analyze(path)["processes"]] == [int(traced.stdout)]


def test_the_name_leads_to_the_latest_run_and_earlier_ones_stay(tmp_path):
    audit.run_job(tmp_path, "cuda.work(1, 'first')")
    traced = audit.run_job(tmp_path, "cuda.work(1, 'second')")
    assert kernels(traced.trace) == {"second": 1}
    assert [path.samefile(traced.trace) for path in traced.segments].count(True) == 1
    assert kernels(*traced.segments) == {"first": 1, "second": 1}


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_name_leads_to_the_job_that_ended_last(tmp_path, is_killed):
    trace = tmp_path / "trace.zst"
    with scripted_job(tmp_path, first="work(1, 'long')", ZERNEL_START="now", ZERNEL_SEGMENT_SIZE=1) as job:
        until(lambda: trace.exists() and kernels(trace) == {"long": 1})
        audit.run_job(tmp_path, "cuda.work(1, 'short')")
        job.do("launches(7, 'long')")
        until(lambda: kernels(*tmp_path.glob(f"trace.d/*.{job.pid}.*.zst")) == {"long": 8})
        assert kernels(trace) == {"short": 1} and "still running" in notes(support.analyze(trace))
        assert [row["pid"] for row in zernel_json("watch", "-n", 1, trace)["processes"]] == [job.pid]
        if not is_killed:
            job.finish()
    assert kernels(trace) == kernels(tmp_path) == {"long": 8}
    assert (tracefile.read(trace).facts["pid"] == str(job.pid)) != is_killed
    assert ("It was killed" in notes(support.analyze(trace))) == is_killed


def test_a_node_without_rank_0_has_the_name_too(tmp_path):
    for name in "first", "second":
        traced = audit.run_job(tmp_path, f"cuda.work(1, '{name}')", env={"RANK": 1, "WORLD_SIZE": 2})
        assert kernels(traced.trace) == {name: 1}


def test_a_trace_that_has_no_other_name_is_kept(tmp_path):
    audit.run_job(tmp_path, "cuda.work(1, 'first')")
    shutil.rmtree(tmp_path / "trace.d")
    traced = audit.run_job(tmp_path, "cuda.work(1, 'second')")
    (kept,) = tmp_path.glob("trace.d/kept.*.zst")
    assert traced.stderr.endswith(f"is now {kept}\n")
    assert (kernels(kept), kernels(traced.trace)) == ({"first": 1}, {"second": 1})


@pytest.mark.parametrize("make", [shutil.copy, os.link, os.symlink])
def test_a_file_that_is_no_trace_keeps_its_name(tmp_path, make):
    (tmp_path / "data").write_text("a user's archive")
    make(tmp_path / "data", tmp_path / "trace.zst")
    traced = audit.run_job(tmp_path, "cuda.work(1)")
    (warning,) = traced.stderr.splitlines()
    assert traced.trace.read_text() == "a user's archive" and f"the folder {tmp_path}/trace.d" in warning
    assert kernels(tmp_path / "trace.d") == {"work": 1}


def test_64_processes_in_one_folder_lose_nothing(tmp_path):
    older = audit.run_job(tmp_path, "cuda.work(1)").trace.read_bytes()
    shutil.rmtree(tmp_path / "trace.d")
    source = """
        # Nobody starts CUDA until all exist.
        gate, opener = os.pipe()
        for index in range(64):
            if not os.fork():
                os.close(opener)
                os.read(gate, 1)
                cuda.work(20, f"kernel_{index}")
                sys.exit()
        os.close(opener)
        assert all(os.wait()[1] == 0 for _ in range(64))
    """
    traced = audit.run_job(tmp_path, source)
    assert len(traced.stderr.splitlines()) == 1
    assert kernels(traced.trace) == {f"kernel_{index}": 20 for index in range(64)}
    assert [path.read_bytes() for path in tmp_path.glob("trace.d/kept.*")] == [older]
    assert len(os.listdir(tmp_path / "trace.d")) == 65


@pytest.mark.parametrize(
    ("output", "trace"),
    [
        ("out/run.zst", "out/run.zst"),
        ("out/deep", "out/deep/trace.zst"),
        ("out/llama-3.1-8b", "out/llama-3.1-8b/trace.zst"),
        ("from-mktemp", "from-mktemp"),
        ("v1.2/", "v1.2/trace.zst"),
        (".", "trace.zst"),
    ],
)
def test_zernel_output_names_the_trace_or_its_folder(tmp_path, output, trace):
    (tmp_path / "from-mktemp").touch()
    audit.run_job(tmp_path, "os.chdir('/'); cuda.work(1)", env={"ZERNEL_OUTPUT": output})
    assert kernels(tmp_path / trace) == {"work": 1}
    assert len(list((tmp_path / trace).parent.glob("trace.d/*.zst"))) == 1


@pytest.mark.parametrize("shared", [False, True])
def test_an_unwritable_folder_gives_way_to_tmpdir(tmp_path, shared):
    (tmp_path / "trace.d").write_text("in the way, even of root")
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    temporary.chmod(0o1777 if shared else 0o755)
    traced = audit.run_job(tmp_path, "cuda.work(1)", env={"TMPDIR": temporary})
    trace = temporary / (f"zernel-{os.geteuid()}" if shared else "") / "trace.zst"
    (warning,) = traced.stderr.splitlines()
    assert warning.startswith("zernel: cannot write") and warning.endswith(str(trace))
    assert kernels(trace) == {"work": 1}


NOBODY = 65534


@pytest.fixture
def open_folder():
    """A folder of root's that every user can reach, as pytest's are not."""
    support.require(os.geteuid() == 0, "needs root, to act as another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def test_an_unwritable_folder_is_called_that_and_not_missing(open_folder):
    command = [*as_user(NOBODY), support.SIMGPU, support.workload("call_sites")]
    result = support.run(*command, cwd=open_folder, env={"LD_PRELOAD": support.SHIM, "ZERNEL_OUTPUT": "out/deep"})
    assert result.stderr.startswith("zernel: not tracing: cannot write a trace to out/deep: Permission denied")


@pytest.mark.parametrize("drop", ["setuid({0})", "seteuid({0})", "setreuid({0}, {0})", "setresuid({0}, {0}, {0})"])
def test_a_job_that_gives_up_root_is_traced_to_its_end(open_folder, drop):
    source = f"cuda.work(3, 'root'); os.{drop.format(NOBODY)}; cuda.work(4, 'nobody'); print(os.geteuid())"
    traced = audit.run_job(open_folder, source, env={"SIMGPU_LEDGER": None})
    assert (traced.stdout, traced.stderr) == (f"{NOBODY}\n", "")
    assert kernels(traced.trace) == {"root": 3, "nobody": 4} and traced.report()["health"]["complete"]


def test_a_job_that_gives_up_root_can_begin_further_segments(open_folder):
    source = f"cuda.work(3, 'root'); os.setuid({NOBODY}); cuda.work(20000, 'nobody')"
    traced = audit.run_job(open_folder, source, env={"SIMGPU_LEDGER": None, "ZERNEL_SEGMENT_SIZE": 1})
    assert kernels(traced.trace) == {"root": 3, "nobody": 20000} and traced.report()["health"]["complete"]


def test_a_job_that_gives_up_root_goes_on_in_tmpdir_if_it_loses_access(open_folder, tmp_path):
    open_folder.chmod(0o1777)
    tmp_path.chmod(0o700)
    source = f"cuda.work(3, 'root'); os.setuid({NOBODY}); cuda.work(4, 'nobody')"
    traced = audit.run_job(tmp_path, source, env={"SIMGPU_LEDGER": None, "TMPDIR": open_folder})
    rest = open_folder / f"zernel-{NOBODY}" / "trace.zst"
    assert traced.stderr.endswith(f"so the trace goes on in {rest}\n")
    report = support.analyze(traced.trace, rest)
    assert by(report["calls"], "name", "count")["cuLaunchKernel"] == 7


def owners(folder):
    return {path.lstat().st_uid for path in folder.glob("trace*")} | {
        path.lstat().st_uid for path in folder.glob("trace.d/*")
    }


# Without the right to change its user, root's call fails.
REFUSED = f"""
    import ctypes
    libc = ctypes.CDLL(None)
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    sets[0] &= ~(1 << 7)
    assert libc.capset(header, sets) == 0
    cuda.work(3)
    assert libc.setuid({NOBODY}) == -1
"""
BACK_TO_ROOT = {
    "at once": f"\n    cuda.work(3); os.seteuid({NOBODY}); os.seteuid(0)\n",
    "again and again": f"\n    cuda.work(3); [os.seteuid(user) for user in [{NOBODY}, 0, 1, 0] * 20]\n",
    "after a call that fails": REFUSED,
}


@pytest.mark.parametrize("mode", [0o755, 0o700])
@pytest.mark.parametrize("change", BACK_TO_ROOT.values(), ids=BACK_TO_ROOT)
def test_a_job_that_is_root_again_has_its_files_back(open_folder, change, mode):
    open_folder.chmod(mode)
    source = change + "    print(os.stat('trace.d').st_uid, os.stat('trace.zst').st_uid); cuda.work(20000)"
    env = {"SIMGPU_LEDGER": None, "ZERNEL_SEGMENT_SIZE": 1, "TMPDIR": open_folder}
    traced = audit.run_job(open_folder, source, env=env)
    assert (traced.stdout, traced.stderr, owners(open_folder)) == ("0 0\n", "", {0})
    assert kernels(traced.trace) == {"work": 20003} and traced.report()["health"]["complete"]


def test_root_also_gets_back_the_segments_begun_as_the_other_user(open_folder):
    source = f"cuda.work(3); os.seteuid({NOBODY}); cuda.work(20000); os.seteuid(0)"
    traced = audit.run_job(open_folder, source, env={"SIMGPU_LEDGER": None, "ZERNEL_SEGMENT_SIZE": 1})
    assert len(traced.segments) > 1 and owners(open_folder) == {0} and kernels(traced.trace) == {"work": 20003}


def test_root_writes_no_more_in_the_other_users_folder(open_folder, tmp_path):
    open_folder.chmod(0o1777)
    tmp_path.chmod(0o700)
    theirs = open_folder / f"zernel-{NOBODY}"
    source = f"""
        cuda.work(3, "before")
        os.seteuid({NOBODY})
        while not os.path.exists("{theirs}/trace.zst"):
            time.sleep(0.02)
        os.seteuid(0)
        print(os.path.getsize("{theirs}/trace.zst"))
        cuda.work(4, "after")
    """
    traced = audit.run_job(tmp_path, source, env={"SIMGPU_LEDGER": None, "TMPDIR": open_folder})
    assert (theirs / "trace.zst").stat().st_size == int(traced.stdout)
    assert (owners(tmp_path), owners(theirs), kernels(traced.trace)["after"]) == ({0}, {NOBODY}, 4)


def test_root_does_not_write_to_a_file_that_replaced_its_segment(open_folder):
    source = f"""
        import glob
        cuda.work(3)
        os.seteuid({NOBODY})
        os.seteuid(0)
        (segment,) = glob.glob("trace.d/*.zst")
        open("data", "wb").write(bytes(os.path.getsize(segment)))
        os.link("data", "planted")
        os.rename("planted", segment)
        print(os.path.getsize("data"))
        os.seteuid({NOBODY})
        print(os.stat("data").st_uid)
        os.seteuid(0)
        cuda.work(4)
    """
    traced = audit.run_job(open_folder, source, env={"SIMGPU_LEDGER": None, "TMPDIR": open_folder})
    assert traced.stdout.split() == [str((open_folder / "data").stat().st_size), "0"]


def test_an_output_that_is_no_file_is_left_alone(tmp_path):
    os.mkfifo(tmp_path / "pipe.zst")
    traced = audit.run_job(tmp_path, "cuda.work(1); print('done')", env={"ZERNEL_OUTPUT": "pipe.zst"})
    assert (traced.stdout, len(traced.stderr.splitlines())) == ("done\n", 1)
    assert traced.stderr.startswith("zernel: not tracing") and (tmp_path / "pipe.zst").is_fifo()


def test_a_write_that_fails_stops_the_trace_and_not_the_job(tmp_path):
    source = """
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))
        cuda.work(50000)
        print("done")
    """
    traced = audit.run_job(tmp_path, source, env={"SIMGPU_LEDGER": None})
    (warning,) = traced.stderr.splitlines()
    assert traced.stdout == "done\n" and warning.startswith("zernel: tracing stopped")
    assert not traced.report()["health"]["complete"]


def test_each_segment_stands_alone_and_together_they_are_whole(tmp_path):
    source = """
        cuda.use_device()
        cuda.call("cuMemFree_v2", cuda.allocate(1000))
        cuda.allocate(3000)
        cuda.work(40000)
    """
    traced = audit.run_job(tmp_path, source, env={"ZERNEL_SEGMENT_SIZE": "16K", "SIMGPU_LEDGER": None})
    segments = sorted(map(tracefile.read, traced.segments), key=lambda segment: int(segment.facts["segment"]))
    assert [int(segment.facts["segment"]) for segment in segments] == list(range(len(segments))) and len(segments) > 2
    assert all(segment.chunks[-1].flags == CONTINUED for segment in segments[:-1]) and segments[-1].final
    last = segments[-1]
    assert [(row["action"], row["bytes"]) for row in last.memory] == [(MemoryAction.RESTATE, 3000)]
    assert last.devices == segments[0].devices and last.facts["pid"] == segments[0].facts["pid"]

    whole = traced.report()
    assert (whole["kernels"][0]["count"], whole["launch"]["matched_ops"], whole["health"]["complete"]) == (
        40000,
        40000,
        True,
    )
    (tmp_path / "alone").mkdir()
    alone = support.analyze(shutil.copy(traced.trace, tmp_path / "alone"))
    assert (alone["memory"][0]["live_bytes"], alone["health"]["complete"]) == (3000, False)


@pytest.mark.parametrize(
    "env", [{"ZERNEL_SEGMENT_SIZE": "lots"}, {"ZERNEL_SEGMENT_SIZE": "-1"}, {"ZERNEL_STACKS": "yes"}]
)
def test_a_bad_setting_is_named_and_ignored(tmp_path, env):
    traced = audit.run_job(tmp_path, "cuda.work(1)", env=env)
    ((name, value),) = env.items()
    assert traced.stderr.startswith(f"zernel: {name}={value} is ignored")
    assert kernels(traced.trace) == {"work": 1}
