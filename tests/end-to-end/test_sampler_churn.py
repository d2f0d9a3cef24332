"""The sampler does no harm to a job that churns its stacks, and nearly all that it accepts is true.

CHURN_SAMPLES sets how many samples are taken, over all Pythons together. `pytest -s` prints the counts."""

import functools
import itertools
import os
from collections import Counter

import pytest

import possible_stacks
import support
import tracefile
from sanitizers import sanitized

SAMPLES = int(os.environ.get("CHURN_SAMPLES", "175000"))  # as the shim counts them: one reading of one thread's stack
MOST_WRONG = 1 / 1000
ENDINGS = ["return", "_exit", "exec"]
SECONDS_A_RUN = 1
RUNNING, CONTINUES = 1, 1

# Each kind of churn must be seen, or a sampler that rejected all that is hard would pass.
LANDMARKS = {"call_all", "deepest", "produce", "stream", "unwind", "green_left", "brief_right", "fresh", "edited"}
LANDMARKS |= {"fork_and_wait", "in a child"}


def churn(folder, version, seconds, ending, launcher=(support.SIMGPU,), **env):
    """Returns what the job printed."""
    folder.mkdir()
    path = f"{support.cached(f'greenlet-{version}', support.WITH_CONDA)}:{support.WORKLOAD_SOURCES}"
    env |= {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": 1, "SIMGPU_KERNEL_NS": 0, "ZERNEL_SAMPLING": "10kHz"}
    result = support.run(*launcher, support.python(version), possible_stacks.JOB, seconds, ending, cwd=folder, env=env)
    return result.stdout, result.stderr


@pytest.fixture(scope="module")
def plain_output(tmp_path_factory):
    @functools.cache
    def run(version):
        output = churn(tmp_path_factory.mktemp("plain") / "run", version, 0, "return")
        assert "addresses were reused: True" in output[0]
        return output

    return run


class Tally:
    """What the traces of some runs hold."""

    def __init__(self):
        self.count, self.faults, self.seen = Counter(), Counter(), set()

    def add(self, folder):
        (path,) = folder.glob("trace.d/*.zst")
        segment = tracefile.read(path)
        oracle = possible_stacks.Oracle(folder, int(segment.facts["pid"]))
        self.count.update(samples=segment.status[-1]["samples"], torn=segment.status[-1]["torn_samples"])
        # A thread that has not run is easy to get right, so it is judged only when its stack is first read.
        for row in segment.stack_samples:
            stack = row["python_stack"]
            if row["flags"] & CONTINUES or not possible_stacks.is_in_job(stack):
                continue
            self.seen |= landmarks(stack) | {"in a child" if row["child"] else ""}
            self.count.update(judged=1, running=row["state"] == RUNNING)
            if fault := oracle.fault(row):
                self.count.update(wrong=1, wrong_running=row["state"] == RUNNING)
                self.faults[fault, " ".join(f"{frame.function}:{frame.line}" for frame in stack[:5])] += 1

    def is_true_enough(self):
        return self.count["wrong"] < MOST_WRONG * self.count["judged"]

    def __str__(self):
        return "\n".join(map(str, [dict(self.count), *self.faults.most_common(20)]))


@functools.cache
def landmarks(stack):
    return {"fresh" if frame.file.startswith("<fresh") else possible_stacks.name_of(frame) for frame in stack}


def sample(folder, version, plain_output, is_enough, **options):
    """Runs the job with each ending in turn until `is_enough(tally)`. A loaded machine needs more runs."""
    tally = Tally()
    for run, ending in enumerate(itertools.cycle(ENDINGS)):
        if run >= len(ENDINGS) and is_enough(tally):
            return tally
        assert run < 60 + SAMPLES / 2000, f"too little is sampled, and never {LANDMARKS - tally.seen}: {tally}"
        assert churn(folder / str(run), version, SECONDS_A_RUN, ending, **options) == plain_output(version)
        tally.add(folder / str(run))


@pytest.mark.parametrize("version", support.PYTHON_VERSIONS)
def test_churn_is_unchanged_and_its_samples_are_true(tmp_path, plain_output, version):
    def is_enough(tally):
        share = SAMPLES / len(support.PYTHON_VERSIONS)
        return tally.count["samples"] >= share and tally.count["judged"] >= share / 3 and tally.seen >= LANDMARKS

    tally = sample(tmp_path, version, plain_output, is_enough, LD_PRELOAD=support.SHIM)
    print(f"\nPython {version}: {tally}")
    assert tally.is_true_enough(), str(tally)


def test_a_sampler_that_believes_its_first_reading_is_caught(tmp_path, plain_output):
    support.require(len(os.sched_getaffinity(0)) > 1, "a stack changes while it is read only if there are two CPUs")
    shim = support.workload("libunconfirmed_samples.so")
    tally = sample(tmp_path, "3.12", plain_output, lambda tally: tally.count["judged"] >= 5000, LD_PRELOAD=shim)
    print(f"\nUnconfirmed: {tally.count}")
    assert not tally.is_true_enough(), str(tally)


@pytest.mark.parametrize(("build", "version"), [("sanitize", "3.9"), ("sanitize", "3.14"), ("races", "3.12")])
def test_the_shim_is_clean_under_churn(tmp_path, plain_output, build, version):
    # Python frees little at its end. A child of fork hangs if another thread held a lock of GCC 12's ASan allocator.
    options = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "atexit_sleep_ms=0", "CHURN_WITHOUT_FORKS": 1}
    options["launcher"] = sanitized(build)
    tally = sample(tmp_path, version, plain_output, lambda tally: tally.count["judged"] >= 1000, **options)
    print(f"\n{build}: {tally}")
