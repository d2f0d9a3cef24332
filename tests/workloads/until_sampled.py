"""Lets a job go on with something until the sampler has had its turns, however loaded the machine is."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def sampler_folders() -> list[Path]:
    found = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            found += [thread] * ((thread / "comm").read_bytes() == b"zernel-sampler\n")
    return found


def sleeps(thread: Path) -> int:
    file = os.open(thread / "status", os.O_RDONLY)
    text = os.read(file, 1 << 16)
    os.close(file)
    return int(text.partition(b"\nvoluntary_ctxt_switches:")[2].split()[0])


def turns_of(thread: Path) -> int:
    """A sampler that cannot keep up with its rate never sleeps, so a tick of its CPU time counts as a turn too."""
    user, system = (thread / "stat").read_bytes().split()[13:15]
    return sleeps(thread) + int(user) + int(system)


def sampling(turns: int = 40, seconds: float = 0.2) -> Iterator[None]:
    """Yields for at least so many of the sampler's turns, and at least so long."""
    while not (folders := sampler_folders()):
        yield
    first, end = turns_of(folders[0]), time.monotonic() + seconds
    while turns_of(folders[0]) < first + turns or time.monotonic() < end:
        yield


def sleep_until_sampled(turns: int = 40) -> None:
    for _ in sampling(turns):
        time.sleep(0.05)
