"""A dormant shim, its windows, and the commands that open them: ps, attach, start, stop and snapshot."""

import contextlib
import json
import os
import shutil
import signal
import struct
import time
from pathlib import Path

import pytest

import support
import tracefile
from recordings import by, notes
from simgpu import ledger
from steering import PYTHON, ZERNEL, as_user, running, scripted_job, until, zernel, zernel_json

MIB = 1 << 20
OWNER, STRANGER = (2_000_000 + 2 * os.getpid() + offset for offset in (0, 1))  # users with no other process

CAPTURE = (
    "stream, graph, replay = c_void_p(), c_void_p(), c_void_p(); call('cuStreamCreate', byref(stream), 0); "
    "call('cuStreamBeginCapture_v2', stream, 0); "
    "call('cuLaunchKernel', kernel('in_graph'), 1, 1, 1, 32, 1, 1, 0, stream, None, None); "
    "call('cuStreamEndCapture', stream, byref(graph)); "
    "call('cuGraphInstantiateWithFlags', byref(replay), graph, ctypes.c_ulonglong(0))"
)


def kernels(report):
    return by(report["kernels"], "name", "count")


def attach(pid, meanwhile, ends_job=False):
    """The report on a window that holds what `meanwhile` does, and that Ctrl-C or the job's exit ends."""
    with running(ZERNEL, "attach", pid, "--duration", "1h", "--format", "json") as command:
        assert "recording for" in command.stderr.readline()
        meanwhile()
        if not ends_job:
            command.send_signal(signal.SIGINT)
        report, errors = command.communicate()
        assert command.returncode == 0, errors
        return json.loads(report)


def refusal(*arguments, **options):
    result = zernel(*arguments, status=2, **options)
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1
    return result.stderr


def needs_root():
    support.require(os.geteuid() == 0 and shutil.which("setpriv"), "needs root and setpriv, to act as other users")


def test_a_window_has_what_the_job_set_up_while_dormant(tmp_path):
    with scripted_job(tmp_path) as job:
        job.do(f"weights = allocate({64 * MIB}); call('cuMemFree_v2', allocate({512 * MIB})); early = kernel('early')")
        job.do(CAPTURE)
        job.do("launches(1000, 'unseen')")
        assert (job.status()["state"], list(tmp_path.iterdir())) == ("dormant", [])

        def work():
            job.do(f"allocate({MIB}); launch(early); [call('cuGraphLaunch', replay, stream) for _ in range(3)]")
            job.do("synchronize(); call('cuMemFree_v2', weights)")

        report = attach(job.pid, work)
        assert job.status()["state"] == "dormant"
        job.do("launches(10, 'unseen')")
        job.finish()

    assert kernels(report) == {"early": 1, "in_graph": 3}
    assert [(row["peak_bytes"], row["live_bytes"]) for row in report["memory"]] == [(65 * MIB, MIB)]
    health = report["health"]
    assert health["complete"]
    assert (health["dropped_records"], health["ops_without_call"], health["launches_without_op"]) == (0, 0, 0)
    assert support.analyze(tmp_path / "trace.zst")["kernels"] == report["kernels"]

    segment = tracefile.read(tmp_path / "trace.zst")
    (weights,) = [row for row in segment.memory if row["action"] == tracefile.MemoryAction.RESTATE]
    assert "allocate" in [frame.function for frame in weights["python_stack"]]
    assert [call["kernel"] for call in segment.calls if call["api"] == "cuLaunchKernel"] == ["early"]


def test_each_window_is_a_run_and_cupti_is_off_between_them(tmp_path):
    # Had CUPTI recorded anything outside the windows, its ninth op, which it drops, would be in the second.
    with scripted_job(tmp_path, SIMGPU_LEDGER=tmp_path / "ledger", SIMGPU_CUPTI_DROP_EVERY=9) as job:
        job.do("launches(2, 'before')")
        first = attach(job.pid, lambda: job.do("launches(3, 'first')"))
        job.do("launches(2, 'between')")
        zernel("start", job.pid)
        job.do("launches(5, 'second')")
        assert zernel_json("stop", job.pid)["processes"][0]["trace"] == str(tmp_path / "trace.zst")
        job.do("launches(2, 'after')")
        job.finish()

    second, both = support.analyze(tmp_path), support.analyze(*tmp_path.glob("trace.d/*"))
    assert (kernels(first), kernels(second), kernels(both)) == ({"first": 3}, {"second": 5}, {"first": 3, "second": 5})
    spans = [report["devices"][0]["span_ns"] for report in (first, second)]
    assert sorted(device["span_ns"] for device in both["devices"]) == sorted(spans)
    assert both["health"]["complete"]
    assert [row.correlation for row in ledger.read(tmp_path / "ledger") if row.name == "before"] == [0, 0]


@pytest.mark.parametrize(("output", "loss"), [("out", "was deleted"), (None, "is being emptied")])
def test_a_window_does_not_claim_the_losses_of_an_earlier_one(tmp_path, tmp_path_factory, output, loss):
    temporary = tmp_path_factory.mktemp("temporary")
    with scripted_job(tmp_path, first="use_device(); allocate(1)", ZERNEL_OUTPUT=output, TMPDIR=temporary) as job:
        zernel("start", job.pid)
        shutil.rmtree(tmp_path / (output or "") / "trace.d")
        zernel("stop", job.pid)
        assert loss in notes(support.analyze(tmp_path / output if output else temporary))
        assert loss not in notes(attach(job.pid, lambda: job.do("launches(1)")))


def test_a_job_that_is_recording_is_reported_on_and_left_recording(tmp_path):
    with scripted_job(tmp_path, ZERNEL_START="now", ZERNEL_SEGMENT_SIZE=1) as job:
        job.do("launches(7, 'earlier')")
        window = attach(job.pid, lambda: job.do("launches(4, 'during')"))
        snapshot = zernel_json("snapshot", job.pid, "--last", "1h")
        quiet = zernel_json("snapshot", job.pid, "--last", "1ms")
        assert "recording already" in zernel("start", job.pid).stdout
        job.finish()

    assert (kernels(window), kernels(snapshot)) == ({"during": 4}, {"earlier": 7, "during": 4})
    assert window["health"]["complete"]
    assert snapshot["health"]["complete"]
    assert "No CUDA call or GPU work was recorded in the last 1.00 ms" in quiet["cautions"][0]
    assert kernels(support.analyze(tmp_path / "trace.zst")) == kernels(snapshot)


@pytest.mark.parametrize("first_to_end", ["earlier", "later"])
def test_overlapping_attaches_do_not_cut_each_other_short(tmp_path, first_to_end):
    def begin(stack):
        command = stack.enter_context(running(ZERNEL, "attach", job.pid, "--duration", "1h", "--format", "json"))
        assert "recording for" in command.stderr.readline()
        return command

    def end(command):
        command.send_signal(signal.SIGINT)
        return kernels(json.loads(command.communicate()[0]))

    with scripted_job(tmp_path) as job, contextlib.ExitStack() as stack:
        commands = {"earlier": begin(stack)}
        job.do("launches(1, 'start')")
        commands["later"] = begin(stack)
        job.do("launches(2, 'middle')")
        reports = {first_to_end: end(commands.pop(first_to_end))}
        job.do("launches(3, 'end')")
        ((last_to_end, command),) = commands.items()
        reports[last_to_end] = end(command)
        assert job.status()["state"] == "dormant"
    expected = {"earlier": {"start": 1, "middle": 2}, "later": {"middle": 2}}
    expected[last_to_end]["end"] = 3
    assert reports == expected


def test_an_attach_outlasts_a_timed_recording_and_says_if_it_is_stopped(tmp_path):
    with scripted_job(tmp_path) as job:
        zernel("start", job.pid, "--duration", "1s")
        with running(ZERNEL, "attach", job.pid, "--duration", "1h", "--format", "json") as command:
            assert "recording for" in command.stderr.readline()
            time.sleep(1.2)
            job.do("launches(2)")
            zernel("stop", job.pid)
            time.sleep(0.5)  # the part of the wait that is not recorded
            command.send_signal(signal.SIGINT)
            report, errors = command.communicate()
    assert kernels(json.loads(report)) == {"work": 2}
    assert f"the recording of process {job.pid} was stopped after" in errors


def test_a_window_finds_the_call_in_which_a_dormant_job_hung(tmp_path):
    with scripted_job(tmp_path) as job:
        job.do("hang()")
        report = zernel_json("attach", job.pid, "--duration", "600ms")
    assert [(call["name"], call["function"]) for call in report["unfinished_calls"]] == [("cuCtxSynchronize", "call")]


def test_a_window_closes_without_its_controller_and_outlives_its_job(tmp_path):
    with scripted_job(tmp_path) as job:
        zernel("start", job.pid, "--duration", "1ms")
        until(lambda: job.status()["state"] == "dormant")
        assert "`zernel attach" in refusal("snapshot", job.pid)
        report = attach(job.pid, lambda: (job.do("launches(6)"), job.finish()), ends_job=True)
    assert (kernels(report), report["health"]["complete"]) == ({"work": 6}, True)


def test_the_environment_can_set_a_delay_and_a_duration(tmp_path):
    with scripted_job(tmp_path, ZERNEL_START="now", ZERNEL_DELAY="1h") as job:
        assert job.status()["state"] == "dormant"
    with scripted_job(tmp_path, ZERNEL_START="now", ZERNEL_DELAY="0.05s", ZERNEL_DURATION="100ms") as job:
        until(lambda: (row := job.status())["trace"] and row["state"] == "dormant")
        job.do("launches(1)")
        job.finish()
    (segment,) = [tracefile.read(path) for path in tmp_path.glob("trace.d/*")]
    assert segment.final
    assert "cuLaunchKernel" not in [call["api"] for call in segment.calls]


def test_a_process_that_cannot_be_traced_is_told_why(tmp_path):
    assert "LD_PRELOAD=libzernel_trace.so ZERNEL_START=dormant" in refusal("attach", os.getpid())
    assert "no process 4194305" in refusal("attach", 4194305)
    assert "'12x' is not a pid" in refusal("stop", "12x")
    assert "give pids or --all" in refusal("start")
    with scripted_job(tmp_path, first="pass", ZERNEL_OUTPUT="/proc/nowhere") as job:
        assert job.status()["state"] == "no-cuda"
        assert "has not used CUDA yet" in refusal("attach", job.pid)
        job.do("use_device()")
        assert "cannot write a trace to /proc/nowhere" in refusal("attach", job.pid)

        job.process.send_signal(signal.SIGSTOP)
        until(lambda: job.status()["state"] == "suspended")
        assert "is suspended" in refusal("start", job.pid)
        job.process.send_signal(signal.SIGCONT)
        assert job.status()["state"] == "dormant"
        assert not job.request_path.exists()


def test_a_request_that_a_killed_controller_left_is_cleared(tmp_path):
    with scripted_job(tmp_path) as job:
        job.request_path.touch(0o600)
        os.utime(job.request_path, (0, 0))
        assert job.status()["state"] == "dormant"


@pytest.fixture
def owned_job(tmp_path):
    needs_root()
    os.chown(tmp_path, OWNER, OWNER)
    with scripted_job(tmp_path, prefix=as_user(OWNER)) as job:
        path = job.request_path
        yield job
        path.unlink(missing_ok=True)


def test_only_the_owner_and_root_can_control_a_job(owned_job):
    job, owner, stranger = owned_job, as_user(OWNER), as_user(STRANGER)
    assert by(zernel_json("ps", prefix=owner)["processes"], "pid", "state") == {job.pid: "dormant"}
    assert "None of your processes has the shim" in zernel("ps", prefix=stranger).stdout
    assert f"belongs to user {OWNER}" in refusal("start", job.pid, prefix=stranger)
    assert zernel_json("start", "--all", prefix=owner)["processes"][0]["state"] == "recording"
    assert zernel_json("stop", job.pid)["processes"][0]["state"] == "dormant"


@pytest.mark.parametrize(
    ("user", "mode"), [(STRANGER, 0o666), (STRANGER, 0o600), (OWNER, 0o666)], ids=["open", "private", "own"]
)
def test_the_shim_ignores_a_request_that_another_user_could_have_written(owned_job, user, mode):
    job, path = owned_job, owned_job.request_path
    draft = Path(f"{path}.draft")
    draft.write_bytes(struct.pack("<IIqq", 0x4C54435A, 2, time.time_ns() + 10**12, 0).ljust(8192, b"\0"))
    draft.chmod(mode)
    os.chown(draft, user, user)
    draft.rename(path)
    if user == STRANGER:
        message = refusal("start", job.pid, prefix=as_user(OWNER))
        assert f"user {STRANGER} has taken the name {path}" in message
    time.sleep(0.25)  # the shim looks twice meanwhile
    assert path.exists()
    assert list(job.folder.iterdir()) == []

    # The same bytes, once only the owner can have written them.
    path.chmod(0o600)
    os.chown(path, OWNER, OWNER)
    until(lambda: job.status()["state"] == "recording")


def test_a_job_in_other_namespaces_is_reached_and_its_files_found(tmp_path):
    needs_root()
    enter = f'mount -t tmpfs none /dev/shm && mount -t tmpfs none {tmp_path} && cd {tmp_path} && exec "$@"'
    container = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", enter, "sh"]
    support.require(support.run(*container, PYTHON, "-V", status=None).returncode == 0, "needs to make namespaces")
    with scripted_job(tmp_path, prefix=container) as job:
        pid = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().strip()
        assert kernels(attach(pid, lambda: job.do("launches(2)"))) == {"work": 2}
        (row,) = zernel_json("ps", pid)["processes"]
        assert row["trace"] == f"/proc/{pid}/root{tmp_path}/trace.zst"
        assert kernels(support.analyze(row["trace"])) == {"work": 2}
        assert kernels(attach(pid, lambda: (job.do("launches(3)"), job.finish()), ends_job=True)) == {"work": 3}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["ps", "attach", "start", "stop", "snapshot", "watch"])
def test_help_has_an_example(command):
    assert f"Example: zernel {command}" in zernel(command, "--help").stdout
