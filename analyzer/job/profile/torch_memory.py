"""Once PyTorch has started CUDA, keeps its allocator's figures in a file, since a stopped job runs no exit handlers."""

import atexit
import os
import sys
import threading
from typing import Any

FOLDER = os.environ["ZERNEL_JOB_FOLDER"]
peaks: dict[tuple[int, str], int] = {}  # the job may reset PyTorch's own


def write(cuda: Any) -> None:
    lines = ""
    for device in range(cuda.device_count() if cuda.is_initialized() else 0):
        stats = cuda.memory_stats_as_nested_dict(device)
        figures = []
        for kind in ("allocated_bytes", "reserved_bytes"):
            peaks[device, kind] = max(peaks.get((device, kind), 0), stats[kind]["all"]["peak"])
            figures += [peaks[device, kind], stats[kind]["all"]["current"]]
        lines += " ".join(map(str, [device, *figures])) + "\n" if any(figures) else ""
    path = f"{FOLDER}/torch-memory.{os.getpid()}"
    with open(f"{path}.new", "w") as file:
        file.write(lines)
    os.replace(f"{path}.new", path)


def follow(cuda: Any) -> None:
    def loop() -> None:
        has_ended = False
        try:
            while not has_ended:
                has_ended = ending.wait(0.2)
                write(cuda)
        except (OSError, RuntimeError, KeyError):  # a full disk, or an allocator that keeps no figures
            return

    ending, thread = threading.Event(), threading.Thread(target=loop, daemon=True)
    thread.start()
    atexit.register(thread.join)
    atexit.register(ending.set)


class TorchCudaFinder:
    """Python asks this about every import, so it notices torch.cuda without importing it."""

    has_seen = False

    def find_spec(self, *_: object) -> None:
        cuda = sys.modules.get("torch.cuda")
        if cuda and not self.has_seen and hasattr(cuda, "memory_stats_as_nested_dict"):
            self.has_seen = True
            cuda._lazy_call(lambda: follow(cuda))


sys.meta_path.insert(0, TorchCudaFinder())
