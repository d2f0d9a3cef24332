"""What `zernel doctor` says of sampling is what a job's samples then have, on a machine with one limit at a time."""

import json
import sys

import pytest

import support
import tracefile

ZERNEL = support.BUILD / "zernel"
STACKS, STATES, CPU_WAITS, CHILDREN = PARTS = "Sampled stacks", "Thread states", "CPU waits", "Child processes"
UNSHARE, PROCESS_VM_READV, CLOSE_RANGE = 272, 310, 436
KILL, REFUSE = 0x80000000, 0x50001
SLEEPING = 10

FILTER = """
import ctypes, os, struct, sys
rules = [(0x20, 0, 0, 0)]
for number in {numbers}:
    rules += [(0x15, 0, 1, number), (0x06, 0, 0, {action})]
rules += [(0x06, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
prctl = ctypes.CDLL(None).prctl
assert not prctl(38, 1, 0, 0, 0) and not prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(program)))
os.execvp(sys.argv[1], sys.argv[1:])
"""

JOB = """
import os, time, tiny_cuda
tiny_cuda.work(1)
time.sleep(0.5)
if not os.fork():
    time.sleep(1)
    os._exit(0)
os.wait()
"""


def filtered(action, *numbers):
    return [sys.executable, "-c", FILTER.format(action=action, numbers=numbers)]


def preloading(library):
    return ["sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:{support.BUILD}/workloads/{library} exec "$@"', "sh"]


def forbidding(pattern):
    """This stands in for Yama and gVisor, which a test cannot turn on."""
    return ["env", f"FORBIDDEN_FILES={pattern}", *preloading("libforbidden_files.so")]


def sampling_checks(launcher, status=0, **options):
    result = support.simulate(*launcher, ZERNEL, "doctor", "--format", "json", status=status, **options)
    return {check["name"]: check for check in json.loads(result.stdout)["checks"] if check["name"] in PARTS}


def warnings(checks):
    assert list(checks) == list(PARTS) and {check["status"] for check in checks.values()} <= {"ok", "warning"}
    return {name for name, check in checks.items() if check["status"] == "warning"}


def lacking_in_a_job(folder, launcher):
    env = {"PYTHONPATH": support.WORKLOAD_SOURCES, "PYTHONDONTWRITEBYTECODE": 1, "ZERNEL_SAMPLING": "1kHz"}
    rows = tracefile.read(support.trace(folder, *launcher, sys.executable, "-c", JOB, env=env).trace).stack_samples
    has = {
        STACKS: any(row["python_stack"] for row in rows if not row["child"]),
        STATES: any(row["state"] == SLEEPING for row in rows if not row["child"]),
        CHILDREN: any(row["python_stack"] for row in rows if row["child"]),
    }
    return {part for part, is_there in has.items() if not is_there}


NO_FILES = {STATES, CPU_WAITS, CHILDREN}
MACHINES = {
    "sound": ([], set(), ""),
    "yama": (forbidding("mem"), {CHILDREN}, "ptrace_scope"),
    "gvisor": (forbidding("task/*/@(syscall|schedstat)"), {STATES, CPU_WAITS}, "gVisor"),
    "no-schedstat": (forbidding("task/*/schedstat"), {CPU_WAITS}, "CONFIG_SCHED_INFO"),
    "no-own-mem": (forbidding("task/*/mem"), set(), ""),
    "filter": (filtered(KILL, PROCESS_VM_READV), set(), ""),
    "filter-and-no-own-mem": (filtered(KILL, PROCESS_VM_READV) + forbidding("task/*/mem"), {STACKS}, "seccomp"),
    "no-close-range": (filtered(REFUSE, CLOSE_RANGE), set(), ""),
    "no-own-descriptors": (filtered(REFUSE, CLOSE_RANGE, UNSHARE), set(PARTS), "close_range or unshare"),
    "close-is-replaced": (preloading("libfaults.so"), NO_FILES, "LD_PRELOAD"),
    "foreign-proc": (["unshare", "--pid", "--fork", "--kill-child"], NO_FILES, "pid namespace"),
}


@pytest.mark.parametrize(("launcher", "lacking", "remedy"), MACHINES.values(), ids=MACHINES)
def test_the_doctor_warns_of_what_a_job_then_lacks(tmp_path, launcher, lacking, remedy):
    support.require(support.run(*launcher, "true", status=None).returncode == 0, "needs filters and namespaces")
    checks = sampling_checks(launcher)
    assert warnings(checks) == lacking
    assert all(remedy in checks[name]["remedy"] for name in lacking)
    # Waits for a CPU cannot be had on demand.
    assert lacking_in_a_job(tmp_path, launcher) == lacking - {CPU_WAITS}


def test_a_filter_that_kills_ends_only_the_trial_and_leaves_no_core(tmp_path):
    launcher = ["bash", "-c", 'ulimit -c hard && exec "$@"', "bash", *filtered(KILL, CLOSE_RANGE)]
    checks = sampling_checks(launcher, status=1, cwd=tmp_path, env={"SIMGPU_DEVICES": 0})
    assert warnings(checks) == set(PARTS) and "is killed" in checks[STACKS]["found"]
    assert list(tmp_path.iterdir()) == []


def test_the_trials_need_no_gpu_and_work_while_sigchld_is_ignored():
    launcher = ["env", "--ignore-signal=CHLD", *forbidding("mem")]
    assert warnings(sampling_checks(launcher, status=1, env={"SIMGPU_DEVICES": 0})) == {CHILDREN}


def test_nothing_is_said_of_sampling_that_is_turned_off():
    checks = sampling_checks(forbidding("mem"), env={"ZERNEL_SAMPLING": "off"})
    assert [check["status"] for check in checks.values()] == ["skipped"] * len(PARTS)
