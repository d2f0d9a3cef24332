import contextlib
import fcntl
import os
import pickle
import random
import stat
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from checksum import Checksum


def open_descriptors() -> Iterator[tuple[int, os.stat_result]]:
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # it has been closed since
            yield descriptor, os.fstat(descriptor)


class LoadingCheck:
    """Watches one epoch over a dataset for signs that a worker process would load different samples."""

    NONE, SIZE, RANDOM, UNSEEN, STATE = range(5)  # as enum worker_risk

    def __init__(self, fetcher: Any) -> None:
        self.checked = fetcher.dataset, fetcher.collate_fn
        self.risk, self.reason, self.state, self.cost_s = self.NONE, "", -1, float("inf")

    def add_risk(self, risk: int, reason: str) -> None:
        if risk > self.risk:
            self.risk, self.reason = risk, reason

    def checksum(self, thing: object, name: str) -> int:
        try:
            checksum = Checksum(thing)
        except Exception as error:
            self.add_risk(self.STATE, f"{name} has state that cannot be checked or copied ({error}).")
            return -1
        if not checksum.is_whole:
            self.add_risk(self.SIZE, f"{name} holds too much to be checked for changes at every batch.")
        if checksum.unseen:
            self.add_risk(self.UNSEEN, f"{name} uses {checksum.unseen}, whose state cannot be checked.")
        return checksum.value

    def check_unchanged(
        self, reason: str = "The script changes the dataset during an epoch, which workers would miss."
    ) -> None:
        start_s = time.thread_time()
        earlier, self.state = self.state, self.checksum(self.checked, "The dataset")
        self.cost_s = min(self.cost_s, time.thread_time() - start_s)
        if earlier not in (-1, self.state):
            self.add_risk(self.STATE, reason)

    def load(self, fetch: Callable[[], object]) -> Any:
        self.check_unchanged()
        generators, offsets, start_s = self.generators(), self.offsets(), time.monotonic()
        batch = fetch()
        self.load_s = time.monotonic() - start_s
        if self.generators() != generators:
            self.add_risk(self.RANDOM, "The dataset draws random numbers, and workers would draw others.")
        self.check_unchanged(
            "Loading changes state, such as a generator, a counter or a cache, and each worker would have its own."
        )
        if any(offsets.get(file, offset) != offset for file, offset in self.offsets().items()):
            self.add_risk(self.STATE, "The dataset reads from an open file, whose position workers would share.")
        if self.cost_s > max(0.005, self.load_s / 2):
            self.add_risk(self.SIZE, "The dataset holds too much to be checked for changes at every batch.")
        return batch

    @staticmethod
    def generators() -> object:
        torch, numpy = sys.modules["torch"], sys.modules.get("numpy.random")
        return random.getstate(), torch.get_rng_state().tolist(), numpy and pickle.dumps(numpy.get_state())

    @staticmethod
    def offsets() -> dict[tuple[int, int], int]:
        """Returns the position in each file that is open only for reading. Other threads may be writing to logs."""
        found = {}
        for descriptor, status in open_descriptors():
            with contextlib.suppress(OSError):
                mode = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
                if stat.S_ISREG(status.st_mode) and status.st_size and mode == os.O_RDONLY:
                    found[descriptor, status.st_ino] = os.lseek(descriptor, 0, os.SEEK_CUR)
        return found
