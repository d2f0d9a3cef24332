"""Jobs that stay alive while a test steers them, and the `zernel` commands that do so."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

import support

ZERNEL = support.ANALYZER.with_name("zernel")
PYTHON = "/usr/bin/python3"  # which every user may run

# It runs each line that it is sent, so that the test decides what happens inside a window and what outside.
SCRIPTED_JOB = """
import sys
from tiny_cuda import *

def launches(count, name="work"):
    function = kernel(name)
    for _ in range(count):
        launch(function)
    synchronize()

def spin(seconds):
    cycles = ctypes.c_int64(int(seconds * 1.41e9))
    arguments = (c_void_p * 1)(ctypes.addressof(cycles))
    call("cuLaunchKernel", kernel("spin_kernel"), 1, 1, 1, 32, 1, 1, 0, None, arguments, None)

def hang():
    spin(600)
    print("hanging", flush=True)
    synchronize()

for line in sys.stdin:
    exec(compile(line, "orders.py", "exec"))
    print("done", flush=True)
"""


def until(condition, what="the condition"):
    """Waits for a true value, and returns it."""
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def as_user(user):
    """A prefix for a command. The user may read whatever root may, as the build can lie in a private folder."""
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *reading]


def zernel(*arguments, prefix=(), **options):
    return support.run(*prefix, ZERNEL, *arguments, **options)


def zernel_json(*arguments, **options):
    return json.loads(zernel(*arguments, "--format", "json", **options).stdout)


@contextlib.contextmanager
def running(*command, env=None, **options):
    """A command in the background, with pipes. It is killed at the end, if need be."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [str(word) for word in command]
    with subprocess.Popen(command, env=support.environment(env), text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


class ScriptedJob:
    def __init__(self, process, folder):
        self.process, self.folder, self.pid = process, folder, process.pid

    def do(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline(), self.process.stderr.read()

    def status(self):
        (row,) = zernel_json("ps", self.pid)["processes"]
        return row

    def finish(self):
        assert self.process.communicate() == ("", "")
        assert self.process.returncode == 0

    @property
    def request_path(self):
        return Path(f"/dev/shm/zernel.{Path(f'/proc/{self.pid}/ns/pid').stat().st_ino}.{self.pid}")


@contextlib.contextmanager
def scripted_job(folder, prefix=(), first="use_device()", **env):
    """A job under the shim, which is dormant unless ZERNEL_START says otherwise."""
    usual = {"LD_PRELOAD": support.SHIM, "ZERNEL_START": "dormant", "PYTHONPATH": support.WORKLOAD_SOURCES}
    with running(*prefix, support.SIMGPU, PYTHON, "-Bc", SCRIPTED_JOB, env=usual | env, cwd=folder) as process:
        job = ScriptedJob(process, folder)
        job.do(first)
        yield job
