import atexit
import contextlib
import os
import threading
from typing import Any


def write_memory_stats(cuda: Any, folder: str, peaks: dict[tuple[int, str], int]) -> None:
    lines = ""
    for device in range(cuda.device_count() if cuda.is_initialized() else 0):
        stats = cuda.memory_stats_as_nested_dict(device)
        figures = []
        for kind in ("allocated_bytes", "reserved_bytes"):
            peaks[device, kind] = max(peaks.get((device, kind), 0), stats[kind]["all"]["peak"])
            figures += [peaks[device, kind], stats[kind]["all"]["current"]]
        lines += " ".join(map(str, [device, *figures])) + "\n" if any(figures) else ""
    path = f"{folder}/torch-memory.{os.getpid()}"
    with open(f"{path}.new", "w") as file:
        file.write(lines)
    os.replace(f"{path}.new", path)


def watch_memory() -> None:
    """Once CUDA has started, keeps the allocator's figures in a file, since a stopped job runs no exit handlers."""
    import torch

    peaks: dict[tuple[int, str], int] = {}  # the job may reset PyTorch's own

    def loop(ending: threading.Event) -> None:
        has_ended = False
        try:
            while not has_ended:
                has_ended = ending.wait(0.2)
                write_memory_stats(torch.cuda, os.environ["ZERNEL_JOB_FOLDER"], peaks)
        except (OSError, RuntimeError, KeyError):  # a full disk, or an allocator that keeps no figures
            return

    def start() -> None:
        ending = threading.Event()
        thread = threading.Thread(target=loop, args=[ending], daemon=True)
        thread.start()
        atexit.register(thread.join)
        atexit.register(ending.set)

    with contextlib.suppress(AttributeError):  # the job goes on with a PyTorch that cannot be watched
        torch.cuda._lazy_call(start)
