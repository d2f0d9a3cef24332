"""The size cap and `zernel clean`: what they delete, what they spare, and that what remains is right."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import audit
import faults
import support
import tracefile
from faults import stored_bytes
from recordings import by, notes
from steering import ZERNEL, as_user, zernel, zernel_json
from tracefile import FINAL

MIB = 1 << 20
CAP = {"ZERNEL_MAX_SIZE": "4M", "SIMGPU_KERNEL_NS": 0}
LONG_AGO_S = 2 * 3600
NO_SUCH_PID = 2**22 + 1  # above the kernel's limit
PID_SPACE = f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()} {os.readlink('/proc/self/ns/pid')}"


def write_old_run(folder, size_bytes=5 * MIB, age_s=5, flags=0, **facts):
    """A segment of an earlier run, by default one that was killed on this host a moment ago."""
    usual = {"host": os.uname().nodename, "pid": NO_SUCH_PID, "pid_space": PID_SPACE}
    usual["process"] = f"{facts.get('started_ns')}:{facts.get('pid')}"
    writer = tracefile.Writer(**usual | facts)
    writer.add("calls", kind=tracefile.Call.LAUNCH, api="cuLaunchKernel", start_ns=1)
    writer.append().chunks.append(tracefile.Chunk(kind=99, content=os.urandom(size_bytes)))
    path = writer.append(flags).save(folder)
    os.utime(path, (time.time() - age_s,) * 2)
    return path


def write_latest_run(folder):
    """A small run after all the others, which is the one that is always kept."""
    return write_old_run(folder, 1, age_s=2, flags=FINAL, started_ns=1000)


def run_briefly(folder):
    """Returns the shim's warnings."""
    return support.trace(folder, support.workload("soak"), 1, env=CAP).stderr


def clean(folder):
    return zernel("clean", folder).stdout


@pytest.fixture(params=[run_briefly, clean])
def prune(request, tmp_path):
    """Has the old runs in tmp_path deleted, by the cap or by the command."""
    write_latest_run(tmp_path)
    return lambda: request.param(tmp_path)


def test_by_default_a_job_deletes_no_other_run(tmp_path):
    runs = [write_old_run(tmp_path, 1, started_ns=run, age_s=LONG_AGO_S) for run in (1, 2, 3)]
    for path in runs:
        os.truncate(path, 600 * MIB)  # a hole, which takes no room
        os.utime(path, (time.time() - LONG_AGO_S,) * 2)
    traced = support.trace(tmp_path, support.workload("soak"), 1)
    assert traced.stderr == "" and all(path.exists() for path in runs)


def test_the_oldest_segments_go_and_the_rest_is_right(tmp_path):
    def has_written_more_than_the_cap():
        assert stored_bytes(tmp_path) <= 4 * MIB
        return any(int(path.name.split(".")[-2]) >= 9 for path in tmp_path.glob("trace.d/*.zst"))

    with faults.running(tmp_path, support.workload("soak"), 0, 500_000, env=CAP) as job:
        faults.wait_for(has_written_more_than_the_cap)
        job.terminate()
        assert job.wait() == 0
        (warning,) = job.stderr.readlines()
        assert "has reached its cap of 4 MiB" in warning
    traced = support.Traced(tmp_path, job.returncode, "", "")
    assert 2 * MIB < stored_bytes(tmp_path) <= 4 * MIB
    numbers = sorted(int(path.name.split(".")[-2]) for path in traced.segments)
    assert numbers[0] > 0 and numbers == list(range(numbers[0], numbers[-1] + 1))

    report = traced.report()
    assert "the report starts after that" in notes(report) and not report["health"]["complete"]
    assert report["health"]["dropped_records"] or not list(faults.check_soak(report))


def test_finished_runs_go_whole_and_oldest_first_and_no_more_than_must(tmp_path):
    ranks = [{"pid": NO_SUCH_PID + rank, "rank": rank, "world_size": 2, "job": "J"} for rank in (0, 1)]
    runs = [
        [write_old_run(tmp_path, 300_000, started_ns=run, segment=index, **rank) for rank in ranks for index in (9, 10)]
        for run in (1, 2, 3, 4)
    ]
    assert run_briefly(tmp_path).startswith("zernel: deleted 2 old runs (")
    assert [{path.exists() for path in run} for run in runs] == [{False}, {False}, {True}, {True}]


def test_the_latest_run_stays_however_large(tmp_path):
    latest = write_old_run(tmp_path)
    assert run_briefly(tmp_path) == "" and latest.exists()


# Long names that do not compress make a trace of about 1.3 MiB.
BULKY = """
    import subprocess
    def work(name):
        cuda.work(1, name)
        for _ in range(40):
            cuda.launch(cuda.kernel(os.urandom(32000).hex()))
        cuda.synchronize()
"""


def short_kernels(*paths):
    return sorted(row["name"] for row in support.analyze("--top", 1000, *paths)["kernels"] if len(row["name"]) < 9)


def test_the_helpers_of_a_job_that_still_runs_stay_and_do_not_pass_for_the_latest_run(tmp_path):
    latest = write_old_run(tmp_path, flags=FINAL)
    source = f"""{BULKY}
    if sys.argv[1:]:
        sys.exit(work(sys.argv[1]))
    cuda.work(1, "train")
    for index in range(4):
        subprocess.run([sys.executable, __file__, f"eval{{index}}"], check=True)
    subprocess.run(["{ZERNEL}", "clean", "--format", "json"], check=True)
    cuda.work(1, "train")
    """
    traced = audit.run_job(tmp_path, source, env=CAP | {"SIMGPU_LEDGER": None})
    assert traced.stderr == "" and latest.exists()
    assert short_kernels(traced.trace) == ["eval0", "eval1", "eval2", "eval3", "train"]
    assert traced.stdout.count("its parent is running") == 4


def test_a_process_spares_the_earlier_parts_of_its_own_run(tmp_path):
    for run, name in "A1", "A2", "B3", "A4":
        env = CAP | {"SIMGPU_LEDGER": None, "ZERNEL_RUN": run, "ZERNEL_MAX_SIZE": "4M" if name == "4" else None}
        traced = audit.run_job(tmp_path, f"{BULKY}\n    work('{name}')", env=env)
    assert (traced.stderr, short_kernels(traced.trace)) == ("", ["1", "2", "4"])
    rows = zernel_json("clean", "--keep", 0, tmp_path, env={"ZERNEL_RUN": "A"})["runs"]
    assert [row["kept"] for row in rows] == ["ZERNEL_RUN names it", None]


@pytest.mark.parametrize("name", ["before.zst", "trace.d/before.zst", "elsewhere/before"])
def test_a_run_that_the_user_has_named_stays_whole(tmp_path, prune, name):
    facts = {"world_size": 2, "job": "J", "flags": FINAL}
    ranks = [write_old_run(tmp_path, pid=1 + rank, rank=rank, process_group=1 + rank, **facts) for rank in (0, 1)]
    (tmp_path / "elsewhere").mkdir()
    {"before.zst": shutil.copy, "trace.d/before.zst": os.rename, "elsewhere/before": os.link}[name](
        ranks[0], tmp_path / name
    )
    before = set(tmp_path.rglob("*"))
    prune()
    assert before <= set(tmp_path.rglob("*"))


def test_a_run_stays_whole_while_one_of_its_ranks_runs(tmp_path, prune):
    ranks = [
        write_old_run(tmp_path, pid=pid, rank=rank, world_size=2, job="J")
        for rank, pid in enumerate((NO_SUCH_PID, os.getpid()))
    ]
    prune()
    assert all(path.exists() for path in ranks)


OTHER_HOST = {"host": "elsewhere", "pid_space": "another boot"}
OTHER_CONTAINER = {"pid_space": "this boot, another namespace"}
RUN_STATES = {
    "killed here": (False, {}),
    "running here": (True, {"pid": os.getpid()}),
    "suspended here": (True, {"pid": os.getpid(), "age_s": LONG_AGO_S}),
    "killed here, with a pid that is in use again": (
        False,
        {"pid": 1, "process": f"{os.uname().nodename}.1.{2**60}.0"},
    ),
    "perhaps running on another host": (True, OTHER_HOST | {"age_s": 1800}),
    "ended on another host": (False, OTHER_HOST | {"flags": FINAL}),
    "long silent on another host": (False, OTHER_HOST | {"age_s": LONG_AGO_S}),
    "perhaps running in a container with our host name": (True, OTHER_CONTAINER),
    "long silent in a container, with a pid that exists here": (
        False,
        OTHER_CONTAINER | {"pid": 1, "age_s": LONG_AGO_S},
    ),
}


@pytest.mark.parametrize(("stays", "run"), RUN_STATES.values(), ids=RUN_STATES)
def test_only_a_run_that_is_over_is_deleted(tmp_path, prune, stays, run):
    path = write_old_run(tmp_path, **run)
    prune()
    assert path.exists() == stays


def test_a_run_that_ran_beside_this_one_has_a_cap_of_its_own(tmp_path):
    write_latest_run(tmp_path)
    path = write_old_run(tmp_path, age_s=-60, flags=FINAL)
    run_briefly(tmp_path)
    assert path.exists()


def test_a_run_that_was_killed_as_it_began_a_segment_is_over(tmp_path, prune):
    path, empty = write_old_run(tmp_path), write_old_run(tmp_path, segment=1)
    empty.write_bytes(b"")
    os.utime(empty, (time.time() - 5,) * 2)
    prune()
    assert not path.exists() and not empty.exists()


def test_a_run_that_died_and_was_never_reaped_is_over(tmp_path, prune):
    with faults.running(tmp_path, support.workload("soak"), 0, 1000, env=CAP) as job:
        path = write_old_run(tmp_path, pid=job.pid)
        job.kill()
        os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
        prune()
        assert not path.exists()


def test_nothing_but_segments_is_ever_deleted(tmp_path, prune):
    doomed, copied = (write_old_run(tmp_path, started_ns=run, age_s=LONG_AGO_S) for run in (1, 2))
    folder, content = doomed.parent, copied.read_bytes()
    for name in ("kept.12.34.zst", "notes.txt", "host.1.2.zst", "host.1.2.3.zst.bak", "../host.1.2.3.zst"):
        (folder / name).write_bytes(content)
    (folder / "weights.1.2.3.zst").write_bytes(bytes(5 * MIB))
    (folder / "link.1.2.3.zst").symlink_to("notes.txt")
    (folder / "folder.1.2.3.zst").mkdir()
    os.mkfifo(folder / "pipe.1.2.3.zst")
    before = set(tmp_path.rglob("*"))
    for path in before:
        os.utime(path, (time.time() - LONG_AGO_S,) * 2, follow_symlinks=False)
    prune()
    assert before - set(tmp_path.rglob("*")) == {doomed}


def test_clean_keeps_the_latest_runs_and_lists_what_it_does(tmp_path):
    def fates(*options):
        return [(row["kept"], row["deleted"]) for row in zernel_json("clean", *options, cwd=tmp_path)["runs"]]

    assert "Deleted 0 runs" in clean(tmp_path)
    for _ in range(4):
        traced = support.trace(tmp_path, support.workload("soak"), 1)
    assert fates("--dry-run") == [("latest", False)] + [(None, False)] * 3
    assert fates("--older-than", "1d") == [("latest", False)] + [("recent", False)] * 3
    assert fates("--keep", 3, "trace.d") == [("latest", False)] * 3 + [(None, True)]
    for row in zernel_json("clean", "--dry-run", tmp_path)["runs"]:
        assert support.analyze(row["path"])["health"]["complete"]
    assert fates() == [("latest", False)] + [(None, True)] * 2
    assert [path.samefile(traced.trace) for path in traced.segments] == [True]
    assert fates("--keep", 0) == [(None, True)]
    assert list(tmp_path.rglob("*")) == [tmp_path / "trace.d"]


@pytest.mark.parametrize("folder", [(), ("zernel-runs/",)])
def test_clean_deletes_the_runs_that_profile_saved_but_for_the_latest_and_the_renamed(tmp_path, folder):
    for _ in range(4):
        zernel("profile", "run", "--", support.workload("soak"), 3, prefix=[support.SIMGPU], cwd=tmp_path)
    saved = tmp_path / "zernel-runs"
    (saved / "soak-1").rename(saved / "lr-1")
    (saved / "soak-2/timeline.json").write_text("the user's")
    before = set(saved.rglob("*"))
    assert "Would delete 2 runs" in zernel("clean", "--dry-run", *folder, cwd=tmp_path).stdout
    assert set(saved.rglob("*")) == before
    rows = zernel_json("clean", *folder, cwd=tmp_path)["runs"]
    assert [row["kept"] for row in rows] == ["latest", None, None, "has another name"]
    doomed = {path for path in before if path.suffix == ".zst" and {"soak-2", "soak-3"} & {*path.parts}}
    assert before - set(saved.rglob("*")) == doomed | {saved / "soak-3/timeline.json"}


def test_clean_sees_the_names_beside_a_folder_that_is_a_symbolic_link(tmp_path):
    named, old = (write_old_run(tmp_path / "scratch", 1, started_ns=run) for run in (1, 2))
    (tmp_path / "trace.d").symlink_to(named.parent)
    (tmp_path / "before.zst").symlink_to(f"trace.d/{named.name}")
    zernel("clean", "--keep", 0, "trace.d/", cwd=tmp_path)
    assert (named.exists(), old.exists()) == (True, False)


def test_clean_leaves_a_running_job_and_refuses_what_is_no_folder(tmp_path):
    with faults.running(tmp_path, support.workload("soak"), 0, 1000, env={}) as job:
        faults.wait_for(lambda: is_linked_to(tmp_path, job.pid))
        assert [row["kept"] for row in zernel_json("clean", "--keep", 0, tmp_path)["runs"]] == ["may be running"]
    assert "is a file" in zernel("clean", tmp_path / "trace.zst", status=2).stderr
    assert "No such file" in zernel("clean", tmp_path / "absent", status=2).stderr
    assert is_linked_to(tmp_path, job.pid)


def test_clean_leaves_other_users_runs_and_says_what_it_cannot_delete(tmp_path):
    support.require(os.geteuid() == 0, "needs root, to act as another user")
    os.chown(write_old_run(tmp_path, 1, flags=FINAL), 65534, 65534)
    write_latest_run(tmp_path)
    report = zernel_json("clean", "--keep", 0, tmp_path, prefix=as_user(65534), status=1)
    assert [row["kept"] for row in report["runs"]] == ["another user's", "cannot be deleted"]


def test_the_last_runs_trace_is_not_turned_into_a_file_that_stays_for_ever(tmp_path):
    os.link(write_old_run(tmp_path), tmp_path / "trace.zst")
    run_briefly(tmp_path)
    run_briefly(tmp_path)
    assert stored_bytes(tmp_path) < MIB


def is_linked_to(folder, pid):
    trace = folder / "trace.zst"
    return trace.exists() and any(path.samefile(trace) for path in folder.glob(f"trace.d/*.{pid}.*.zst"))


def test_a_crash_loop_cannot_fill_the_disk(tmp_path):
    """Each run's files are then padded, to spare the time that it would take to write so much."""
    for _ in range(6):
        with faults.running(tmp_path, support.workload("soak"), 0, 1000, env=CAP) as job:
            faults.wait_for(lambda: is_linked_to(tmp_path, job.pid))
        assert stored_bytes(tmp_path) <= 4 * MIB
        with (tmp_path / "trace.zst").open("ab") as file:
            file.write(bytes(MIB))
    assert stored_bytes(tmp_path) > 3 * MIB
    assert support.analyze(tmp_path / "trace.zst")["processes"][0]["pid"] == job.pid


def test_segments_keep_their_identity_once_the_table_of_names_is_full(tmp_path):
    source = """
        cuda.work(1)
        for index in range(400):
            cuda.kernel(f"{index:x<65000}")
        for length in [2**power for power in range(15, -1, -1)]:
            cuda.kernel("y" * length)
        cuda.work(30000)
    """
    traced = audit.run_job(tmp_path, source, env={"ZERNEL_SEGMENT_SIZE": 1, "SIMGPU_LEDGER": None})
    report = traced.report()
    assert "did not fit" in notes(report) and "missing" not in notes(report) and len(traced.segments) > 3
    assert by(report["kernels"], "name", "count") == {"work": 30001}


def test_a_reader_keeps_its_segments_though_they_are_deleted_and_the_name_moves(tmp_path):
    env = {"ZERNEL_SEGMENT_SIZE": 1, "SIMGPU_KERNEL_NS": 0}
    assert len(support.trace(tmp_path, support.workload("soak"), 300, env=env).segments) > 3
    few_descriptors = ["prlimit", "--nofile=8:1024"]
    command = [*few_descriptors, ZERNEL, "export", "--format", "chrome", "-o", "/dev/stdout", "trace.zst"]
    expected = support.run(*command, cwd=tmp_path, text=False).stdout

    # A pipe of one page holds the reader up in its first segment.
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, bufsize=0, pipesize=4096) as reader:
        first = reader.stdout.read(1)
        shutil.rmtree(tmp_path / "trace.d")
        (tmp_path / "trace.zst").unlink()
        run_briefly(tmp_path)
        is_the_same = first + reader.stdout.read() == expected
    assert (reader.returncode, is_the_same) == (0, True)
