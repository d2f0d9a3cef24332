"""Cases in which the host holds the GPU back, or misuses its memory."""

import gc
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from common import BATCH, WIDTH, Step, Trainer, case, half, mlp, randn
from torch.utils.data import DataLoader, Dataset


class SlowStorage(Dataset):
    """Batches of row numbers, each of which takes a while to arrive."""

    def __len__(self) -> int:
        return 1000

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.028)
        return torch.arange(BATCH)


@case(fix="num_workers", changes="schedule")
def input_stall(fixed: bool) -> Step:
    trainer, table = Trainer(mlp()), randn(BATCH, WIDTH)
    workers = {"num_workers": 8, "pin_memory": True} if fixed else {}
    batches = iter(DataLoader(SlowStorage(), batch_size=None, **workers))
    for _ in range(8):  # until every worker is up
        next(batches)
    return lambda _: trainer.step(table[next(batches).cuda(non_blocking=fixed)])


@case(fix="detach()", changes="schedule")
def hidden_sync(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp()), randn(BATCH, WIDTH)
    total = torch.zeros((), device="cuda" if fixed else "cpu")

    def step(_: int) -> None:
        loss = trainer.step(batch)
        total.add_(loss.detach() if fixed else loss.item())
        time.sleep(0.004)  # logging, which need not keep the GPU waiting

    return step


def captured(work: Callable[[], object]) -> Callable[[], object]:
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
    with torch.cuda.graph(graph, stream=side):
        work()
    return graph.replay


@case(fix="torch.cuda.graph", changes="schedule", steps=72)
def launch_bound(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp(64, 256)), randn(1024, 256)  # small, so that even a fast host falls behind

    def eager() -> None:
        trainer.optimizer.zero_grad()
        trainer.model(batch).mean().backward()

    find_gradients = captured(eager) if fixed else eager

    def step(index: int) -> None:
        find_gradients()
        trainer.optimizer.step()
        if index % 32 == 31:
            torch.cuda.synchronize()  # as logging would

    return step


def host_batch(pinned: bool) -> torch.Tensor:
    return torch.ones(BATCH // 2, WIDTH, dtype=half(), pin_memory=pinned)


@case(fix="non_blocking=True", changes="schedule")
def pageable_copy(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp(12)), host_batch(pinned=fixed)
    return lambda _: trainer.step(batch.to("cuda", non_blocking=fixed))


@case(fix="wait_stream", changes="schedule")
def exposed_copy(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp(12)), host_batch(pinned=True)
    compute = torch.cuda.current_stream()
    uploads = torch.cuda.Stream() if fixed else compute

    def step(_: int) -> None:
        with torch.cuda.stream(uploads):
            uploaded = batch.to("cuda", non_blocking=True)
        if fixed:
            compute.wait_stream(uploads)
            uploaded.record_stream(compute)
        trainer.step(uploaded)

    return step


@case(fix="stack", changes="schedule")
def tiny_copies(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp()), randn(BATCH, WIDTH)
    offsets = [torch.zeros(WIDTH // 256, dtype=half()) for _ in range(256)]

    def step(_: int) -> None:
        offset = torch.stack(offsets).cuda() if fixed else torch.stack([part.cuda() for part in offsets])
        trainer.step(batch + offset.flatten())

    return step


@case(fix="CUDA_LAUNCH_BLOCKING", changes="schedule")
def debug_settings(fixed: bool) -> Step:
    if not fixed:
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    trainer, batch = Trainer(mlp(32, 1024)), randn(2 * BATCH, 1024)
    return lambda _: trainer.step(batch)


@case(fix="gc.freeze()", changes="schedule")
def garbage_collection(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp()), randn(BATCH, WIDTH)
    if fixed:
        gc.freeze()

    def step(index: int) -> None:
        if index % 5 == 4:
            gc.collect()  # as Python would by itself, in a longer job
        trainer.step(batch).item()

    return step


# Starting a thread for each write would itself be host work, since start() waits until that thread has a CPU.
WRITER = ThreadPoolExecutor(1)


def write_slowly(seconds: float, in_background: bool) -> None:
    if in_background:
        WRITER.submit(time.sleep, seconds)
    else:
        time.sleep(seconds)


@case(fix="another thread", changes="schedule")
def host_work(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp()), randn(BATCH, WIDTH)

    def step(_: int) -> None:
        trainer.step(batch).item()
        write_slowly(0.02, in_background=fixed)

    return step


@case(fix="another thread", changes="schedule")
def periodic_pause(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp()), randn(BATCH, WIDTH)

    def step(index: int) -> None:
        if index % 5 == 4:
            write_slowly(0.15, in_background=fixed)
        trainer.step(batch).item()

    return step


@case(fix="sleep or block", changes="schedule")
def gil_contention(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp()), randn(BATCH, WIDTH)
    done = threading.Event()

    def watch() -> None:
        while not done.is_set():
            if fixed:
                done.wait()

    threading.Thread(target=watch, daemon=True).start()
    return lambda _: trainer.step(batch).item()


@case(fix="empty_cache()", changes="schedule")
def allocator_thrash(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp()), randn(BATCH, WIDTH)

    def step(_: int) -> None:
        trainer.step(batch)
        if not fixed:
            torch.cuda.empty_cache()
        time.sleep(0.004)  # logging

    return step


@case(fix="detach()", changes="memory")
def memory_growth(fixed: bool) -> Step:
    trainer, batch = Trainer(mlp()), randn(BATCH, WIDTH)
    scores = []

    def step(_: int) -> None:
        trainer.step(batch)
        score = trainer.model[:2](batch).mean()
        scores.append(score.detach() if fixed else score)  # or it keeps its activations alive

    return step
