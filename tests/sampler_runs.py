"""Runs a few lines of Python under the sampler, and reads the rows that it wrote."""

from collections import Counter, defaultdict
from enum import IntEnum

import audit
import tracefile

State = IntEnum("State", "UNKNOWN RUNNING COLLECTING CPU GIL LOCK FILE SOCKET PIPE CHILD SLEEPING BLOCKED", start=0)
SECOND, CONTINUES = 10**9, 1
IMPORTS = """
        import json, multiprocessing, subprocess, threading
        from until_sampled import sampler_folders, sampling, sleep_until_sampled, sleeps
"""
WORKER = """
        def load(ready):
            ready.release()
            while True:
                pass

        def wait_for_worker():
            waiter = threading.Thread(target=sleep_until_sampled, args=(100,))
            waiter.start()
            waiter.join()

        def start_worker(method):
            context = multiprocessing.get_context(method)
            ready = context.Semaphore(0)
            worker = context.Process(target=load, args=(ready,), daemon=True)
            worker.start()
            ready.acquire()
            return worker
"""


def run(folder, source, rate="200", env=None, **options):
    return audit.run_job(folder, IMPORTS + source, env={"ZERNEL_SAMPLING": rate} | (env or {}), timeout=120, **options)


def segment_of(traced):
    """The one segment, whose rows are checked against what the format promises."""
    (path,) = traced.segments
    segment, ends = tracefile.read(path), defaultdict(int)
    for row in segment.stack_samples:
        assert ends[row["thread"]] <= row["start_ns"] and 0 < row["duration_ns"] <= SECOND
        ends[row["thread"]] = end_of(row)
    return segment


def end_of(row):
    return row["start_ns"] + row["duration_ns"]


def functions(row):
    return [frame.function.rpartition(".")[2] for frame in row["python_stack"]]


def within(segment, function):
    return [row for row in segment.stack_samples if function in functions(row)]


def time_by(key, rows):
    times = Counter()
    for row in rows:
        times[key(row)] += row["duration_ns"]
    return times


def mostly(key, rows):
    assert rows
    return time_by(key, rows).most_common(1)[0][0]


def state(row):
    return State(row["state"])


def overlap_ns(rows, start_ns, end_ns):
    return sum(max(min(end_of(row), end_ns) - max(row["start_ns"], start_ns), 0) for row in rows)
