"""Trains a small transformer, whose step is bound by the host. Usage: torch_steps.py [profile]

For each byte that it reads it takes some steps, and prints the nanoseconds of one. At the end it prints how many steps
it took, and with `profile` how many kernels torch.profiler saw."""

import contextlib
import os
import sys
import time
from collections.abc import Callable

import torch

STEPS_A_TURN = 3


def make_step() -> Callable[[], None]:
    with torch.device("cuda"):
        layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
        model = torch.nn.TransformerEncoder(layer, 6)
        batch = torch.zeros(8, 128, 256)
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> None:
        model(batch).sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def main() -> None:
    step, steps = make_step(), 0
    with torch.profiler.profile() if sys.argv[1:] == ["profile"] else contextlib.nullcontext() as profile:
        while os.read(0, 1):
            start_ns = time.perf_counter_ns()
            for _ in range(STEPS_A_TURN):
                step()
            print((time.perf_counter_ns() - start_ns) / STEPS_A_TURN, flush=True)
            steps += STEPS_A_TURN
        torch.cuda.synchronize()
    events = profile.profiler.kineto_results.events() if profile else []
    print(steps, sum(event.device_type() == torch.autograd.DeviceType.CUDA for event in events))


if __name__ == "__main__":
    main()
