"""Trains for SECONDS with one fault planted on the host, or with none.

    python host_stalls.py CASE SECONDS

It prints JSON: the lines to blame, which end in the case's name; when the timed steps began and ended; and the CPU time
that the sampler's thread took between, by Linux's clock."""

import gc
import json
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader

CASE, SECONDS = sys.argv[1], float(sys.argv[2])
KERNEL_CYCLES = 28_000_000  # 15 to 20 ms


def healthy() -> Iterator[object]:
    """The GPU never runs dry, so this sleep costs nothing."""
    while True:
        time.sleep(0.004)
        yield


def healthy_workers() -> Iterator[object]:
    for batch in DataLoader(torch.zeros(10**6, 4), batch_size=256, num_workers=4, pin_memory=True):
        yield batch.cuda(non_blocking=True)


def busy_loop() -> Iterator[object]:
    while True:
        torch.cuda.synchronize()
        yield sum(number * number for number in range(1_000_000))  # busy-loop


def slow_log() -> Iterator[object]:
    while True:
        time.sleep(0.08)  # slow-log
        yield


def upload_metrics() -> None:
    while True:  # busy-thread
        sum(range(2000))  # busy-thread


def busy_thread() -> Iterator[object]:
    threading.Thread(target=upload_metrics, name="uploader", daemon=True).start()
    counter = torch.zeros((), device="cuda")
    while True:
        # Each operator lets go of the GIL, and may wait 5 ms to get it back.
        yield [counter.add_(1) for _ in range(50)]


def garbage() -> Iterator[object]:
    index = [{"id": number, "tags": [number]} for number in range(500_000)]
    while index:
        yield gc.collect()  # garbage


def collate(rows: list[torch.Tensor]) -> torch.Tensor:
    time.sleep(0.3)  # slow-workers
    return torch.stack(rows)


def slow_workers() -> Iterator[object]:
    for batch in DataLoader(torch.zeros(10**6, 4), num_workers=4, collate_fn=collate):
        yield batch.cuda()


def sampler_cpu_ns() -> int:
    """The clock's id is the one that pthread_getcpuclockid would give."""
    samplers = [task for task in Path("/proc/self/task").iterdir() if (task / "comm").read_text() == "zernel-sampler\n"]
    return sum(time.clock_gettime_ns(~int(task.name) << 3 | 6) for task in samplers)


def main() -> None:
    model = nn.Sequential(nn.Linear(256, 256), nn.GELU(), nn.Linear(256, 256)).to("cuda", torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    inputs = torch.zeros(64, 256, device="cuda", dtype=torch.bfloat16)
    batches = globals()[CASE.replace("-", "_")]()

    def train(seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            next(batches)
            loss = model(inputs).mean()
            torch.cuda._sleep(KERNEL_CYCLES)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    train(0.001)  # The first step can take seconds.
    train(SECONDS / 2)
    start_ns, cpu_ns = time.monotonic_ns(), sampler_cpu_ns()
    train(SECONDS)
    timed = {"start_ns": start_ns, "end_ns": time.monotonic_ns(), "sampler_cpu_ns": sampler_cpu_ns() - cpu_ns}
    torch.cuda.synchronize()
    lines = [n for n, text in enumerate(Path(__file__).read_text().splitlines(), 1) if text.endswith(f"# {CASE}")]
    print(json.dumps(timed | {"lines": lines}))


if __name__ == "__main__":
    main()
