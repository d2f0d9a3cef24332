"""Times the step of torch_steps.py in pairs of turns, in one of which libhold_sampler.so keeps the sampler asleep.

    held_steps.py PAIRS

It prints JSON: for each pair, the free turn and then the held one. A turn is its wall time, the CPU time of the job's
threads, and that of the sampler's, in nanoseconds.

Other processes add noise, and the gaps that they cause make the sampler fast, as in a stalled job. So a pair counts
only if a core was idle for most of it and of the two seconds before. It gives up after PATIENCE times as many pairs."""

import ctypes
import json
import os
import random
import sys
import time
from collections import deque
from pathlib import Path

import torch
from torch_steps import make_step

PAIRS, PATIENCE = int(sys.argv[1]), 3
MIN_IDLE_CORES = 0.7
WARM_UP_SECONDS = 2  # The sampler is fast for a second after the start.
STEPS_A_TURN = 12  # A turn is longer than the sampler's period, so that each has its share of the cost.


def cpu_ns(threads: list[int]) -> int:
    """The clock's id is the one that pthread_getcpuclockid would give."""
    return sum(time.clock_gettime_ns(~thread << 3 | 6) for thread in threads)


def idle_seconds() -> float:
    """Of all cores together."""
    with open("/proc/stat") as stat:
        return int(stat.readline().split()[4]) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    step, hold_sampler = make_step(), ctypes.CDLL(None).hold_sampler
    step()
    end = time.monotonic() + WARM_UP_SECONDS
    while time.monotonic() < end:
        step()
    names = {int(task.name): (task / "comm").read_text().strip() for task in Path("/proc/self/task").iterdir()}
    job = [thread for thread, name in names.items() if not name.startswith("zernel")]
    sampler = [thread for thread, name in names.items() if name == "zernel-sampler"]

    def turn(is_held: bool) -> list[int]:
        hold_sampler(is_held)
        before = time.perf_counter_ns(), cpu_ns(job), cpu_ns(sampler)
        for _ in range(STEPS_A_TURN):
            step()
        after = time.perf_counter_ns(), cpu_ns(job), cpu_ns(sampler)
        return [end_ns - start_ns for start_ns, end_ns in zip(before, after)]

    pairs: list[list[list[int]]] = []
    lately = deque([(time.monotonic(), idle_seconds())])
    for _ in range(PAIRS * PATIENCE):
        turns = {is_held: turn(is_held) for is_held in random.sample([False, True], 2)}
        now, idle = time.monotonic(), idle_seconds()
        if all(idle - idle_then > MIN_IDLE_CORES * (now - then) for then, idle_then in (lately[0], lately[-1])):
            pairs.append([turns[False], turns[True]])
        if len(pairs) == PAIRS:
            break
        lately.append((now, idle))
        while lately[1][0] < now - WARM_UP_SECONDS:
            lately.popleft()
    hold_sampler(False)
    torch.cuda.synchronize()
    print(json.dumps(pairs))


main()
