"""The trace stays with the folder that it began in, whatever the job does to that folder, its name or its root."""

import os

import pytest

import support
from recordings import by, notes
from steering import scripted_job, until, zernel

ON = {"ZERNEL_START": "now", "SIMGPU_KERNEL_NS": 0}


def kernels(path):
    return by(support.analyze(path)["kernels"], "name", "count")


@pytest.fixture
def current(tmp_path):
    (tmp_path / "temporary").mkdir(mode=0o700)
    (tmp_path / "tasks/current").mkdir(parents=True)
    return tmp_path / "tasks/current"


@pytest.fixture
def start(tmp_path, current):
    """Starts a job in `current`."""

    def start(first="launches(3)", **options):
        usual = ON | {"TMPDIR": tmp_path / "temporary"}
        return scripted_job(current, first=f"import os, shutil, time; use_device(); {first}", **usual | options)

    return start


def flush(job):
    zernel("snapshot", job.pid)


def warnings(job):
    _, stderr = job.process.communicate()
    assert job.process.returncode == 0
    return stderr.splitlines()


# What is renamed, to what, and where the job's folder then is.
MOVES = {
    "renamed": ("tasks/current", "tasks/run-001", "tasks/run-001"),
    "its parent renamed": ("tasks", "old", "old/current"),
    "moved": ("tasks/current", "done/june/run-001", "done/june/run-001"),
}


@pytest.mark.parametrize("has_left", [False, True], ids=["in it", "elsewhere"])
@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
@pytest.mark.parametrize("output", [None, "out/run.zst"])
def test_a_folder_that_is_moved_is_followed(tmp_path, current, start, output, move, has_left):
    old, new, folder = (tmp_path / path for path in move)
    with start(ZERNEL_OUTPUT=output, ZERNEL_SEGMENT_SIZE=1) as job:
        until((current / (output or "trace.zst")).exists)
        job.do("os.chdir('/')" if has_left else "pass")
        os.renames(old, new)
        current.mkdir(parents=True)
        assert job.status()["trace"].startswith(str(folder))
        job.do("launches(4)")
        job.finish()
    report = support.analyze(folder / (output or "trace.zst"))
    assert (report["kernels"][0]["count"], report["health"]["complete"], notes(report)) == (7, True, "")
    assert os.listdir(current) == []


@pytest.mark.parametrize("output", [None, "out"])
@pytest.mark.parametrize("leave", ["pass", "os.chdir('/')"])
def test_a_folder_that_is_moved_before_the_job_uses_cuda_is_followed(current, output, leave):
    first = f"import os; os.rename('../current', '../run-001'); os.mkdir('../current'); {leave}; work(3)"
    with scripted_job(current, first=first, ZERNEL_OUTPUT=output, **ON) as job:
        job.finish()
    assert kernels(current.with_name("run-001") / (output or "")) == {"work": 3} and os.listdir(current) == []


def test_a_copy_that_takes_its_name_gets_nothing(current, start):
    with start() as job:
        flush(job)
        job.do("os.rename('../current', '../run-001'); shutil.copytree('.', '../current'); launches(4, 'later')")
        job.finish()
    assert kernels(current.with_name("run-001")) == {"work": 3, "later": 4} and kernels(current) == {"work": 3}


@pytest.mark.parametrize("output", [None, ".", "out", "{current}"])
@pytest.mark.parametrize("removal", ["os.renames(here, '../../a/b/c/d/e')", "shutil.rmtree(here)"], ids=["far", "gone"])
def test_a_folder_that_cannot_be_found_stops_the_trace(current, start, output, removal):
    with start(ZERNEL_OUTPUT=output and output.format(current=current)) as job:
        flush(job)
        job.do(f"here = os.getcwd(); {removal}; os.chdir('/'); os.makedirs(here); launches(4)")
        (warning,) = warnings(job)
    assert warning.startswith("zernel: tracing stopped") and "deleted, or moved out of sight" in warning
    assert os.listdir(current) == []


def test_a_new_folder_is_not_taken_for_a_deleted_one_whose_inode_it_has(tmp_path, current):
    first = "import os; here = os.getcwd(); os.chdir('/'); os.rmdir(here); os.mkdir(here); work(3)"
    with scripted_job(current, first=first, TMPDIR=tmp_path / "temporary", **ON) as job:
        (warning,) = warnings(job)
    assert warning.endswith("temporary/trace.zst") and os.listdir(current) == []


# The writer finds its segment gone, and does what it will, before rmtree comes to the folder itself.
SLOW_REMOVAL = f"""
import subprocess
real_rmdir = os.rmdir
def rmdir(path, **at):
    if path == here:
        launches(4, 'during')
        subprocess.run(['{support.ANALYZER.with_name("zernel")}', 'snapshot', str(os.getpid())], capture_output=True)
    real_rmdir(path, **at)
here, os.rmdir = os.getcwd(), rmdir
"""


@pytest.mark.parametrize(("output", "goes_on"), [(None, True), (".", False)])
def test_a_folder_that_the_job_empties_stays_empty(tmp_path, current, start, output, goes_on):
    with start(ZERNEL_OUTPUT=output) as job:
        flush(job)
        job.do(f"exec({SLOW_REMOVAL!r}); shutil.rmtree(here); launches(5, 'after')")
        (warning,) = warnings(job)
    assert "it is being emptied" in warning and not current.exists()
    assert kernels(tmp_path / "temporary")["after"] == 5 if goes_on else "tracing stopped" in warning


def test_an_emptied_folder_stays_empty_if_it_holds_tmpdir_or_zernel_output(current, start):
    (current / "tmp").mkdir()
    for env in {"TMPDIR": current / "tmp"}, {"ZERNEL_OUTPUT": "out"}:
        with start(**env) as job:
            flush(job)
            job.do("listing = os.scandir(); shutil.rmtree(os.environ.get('ZERNEL_OUTPUT', 'trace.d')); launches(4)")
            assert job.process.stderr.readline().startswith("zernel: tracing stopped")
            assert warnings(job) == []
        assert {path.name for path in current.rglob("*")} == {"tmp", "trace.zst"}


def test_processes_that_share_a_deleted_zernel_output_all_go_on(current, start):
    with start(ZERNEL_OUTPUT="out") as first, start(ZERNEL_OUTPUT="out") as second:
        flush(first), flush(second)
        first.do("shutil.rmtree('out')")
        for job in first, second:
            (warning,) = warnings(job)
            assert "goes on in a new one" in warning
    assert len(os.listdir(current / "out/trace.d")) == 2


@pytest.fixture
def root():
    support.require(os.geteuid() == 0, "needs root, for chroot and mount")


@pytest.mark.parametrize("jail", ["os.chroot('.'); os.chdir('/')", "os.chroot('..'); os.chdir('/')", "os.chroot(jail)"])
def test_the_folder_is_followed_through_a_chroot(tmp_path, current, start, root, jail):
    same_path_in_jail = tmp_path / "jail" / current.relative_to("/")
    same_path_in_jail.mkdir(parents=True)
    with start() as job:
        flush(job)
        job.do(f"jail = '{tmp_path}/jail'; {jail}; launches(4)")
        job.finish()
    assert kernels(current / "trace.zst") == {"work": 7} and os.listdir(same_path_in_jail) == []


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("delay", [None, "1s"])
def test_nothing_is_made_in_a_new_root_that_lacks_the_folder(tmp_path, current, start, root, is_named, delay):
    same_path_in_jail = tmp_path / "jail" / current.relative_to("/")
    same_path_in_jail.mkdir(parents=True)
    before = set((tmp_path / "jail").rglob("*"))
    with start(ZERNEL_OUTPUT=current / "out" if is_named else None, ZERNEL_DELAY=delay) as job:
        if not delay:
            flush(job)
        job.do(f"os.chroot('{tmp_path}/jail'); os.chdir('/'); launches(4)")
        assert "cannot write a trace" in job.process.stderr.readline()
        assert warnings(job) == []
    assert set((tmp_path / "jail").rglob("*")) == before


def mounted(*commands):
    return ["unshare", "--mount", "sh", "-ec", "; ".join([*commands, 'exec "$@"']), "sh"]


def test_a_mount_over_the_folder_gets_nothing(current, start, root):
    with start(prefix=mounted()) as job:
        flush(job)
        job.do(f"assert not os.system('mount -t tmpfs none {current}'); launches(4)")
        flush(job)
        job.do(f"assert os.listdir('{current}') == []")
        job.finish()
    assert kernels(current / "trace.zst") == {"work": 7}


def test_the_shim_keeps_no_mount_busy(current, start, root):
    with start(prefix=mounted(f"mount -t tmpfs none {current}", f"cd {current}"), ZERNEL_MIN_FREE=0) as job:
        flush(job)
        job.do(f"os.chdir('/'); assert any(not os.system('umount {current} 2>/dev/null') for _ in range(5))")
        (warning,) = warnings(job)
    assert warning.startswith("zernel: tracing stopped") and os.listdir(current) == []


def test_a_folder_of_an_image_is_the_same_once_it_has_been_written_to(tmp_path, root):
    for name in "lower/job", "upper", "work", "image":
        (tmp_path / name).mkdir(parents=True)
    overlay = "mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work image"
    first = "import os; open('log', 'w'); os.chdir('/'); work(3)"
    with scripted_job(tmp_path, prefix=mounted(overlay, "cd image/job"), first=first, **ON) as job:
        job.finish()
    assert kernels(tmp_path / "upper/job/trace.zst") == {"work": 3}
