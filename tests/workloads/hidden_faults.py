"""Jobs whose slow line lies behind a library: in a worker, a callback or a prefetching loader. Each argument names one,
and its trace goes into a folder of that name. A comment marks each slow line with its job's name."""

import multiprocessing
import os
import sys
import time
from typing import Any

import torch
import transformers
from accelerate import Accelerator
from torch.utils.data import DataLoader, Dataset

STEPS, SLOW_S, GPU_CYCLES = 16, 0.1, 28_000_000


class Model(torch.nn.Linear):
    def forward(self, features: torch.Tensor) -> dict[str, torch.Tensor]:
        torch.cuda._sleep(GPU_CYCLES)
        return {"loss": super().forward(features).mean()}


def train(batches: Any) -> None:
    model = Model(256, 256).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for batch in batches:
        model(batch.cuda(non_blocking=True))["loss"].backward()
        optimizer.step()
        optimizer.zero_grad()


def decode(rows: list[int]) -> torch.Tensor:
    sum(value * value for value in range(3_000_000))  # prefetching_loader
    return torch.zeros(128, 256)


def prefetching_loader() -> None:
    train(Accelerator().prepare(DataLoader(range(STEPS), collate_fn=decode)))


class RemoteRows(Dataset):  # type: ignore[misc]
    def __len__(self) -> int:
        return STEPS

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(SLOW_S)  # slow_worker
        return torch.zeros(128, 256)


def slow_worker() -> None:
    train(DataLoader(RemoteRows(), batch_size=None, num_workers=1, pin_memory=True))


class Reporter(transformers.TrainerCallback):  # type: ignore[misc]
    def on_step_end(self, *_: Any, **__: Any) -> None:
        time.sleep(SLOW_S)  # trainer_callback


def trainer_callback() -> None:
    arguments = transformers.TrainingArguments(max_steps=STEPS, save_strategy="no", disable_tqdm=True, report_to="none")
    rows = [{"features": torch.zeros(16, 256)}] * (8 * STEPS)
    transformers.Trainer(Model(256, 256), arguments, train_dataset=rows, callbacks=[Reporter()]).train()


def run(name: str) -> None:
    os.environ["ZERNEL_OUTPUT"] = name
    globals()[name]()
    torch.cuda.synchronize()


for job in sys.argv[1:]:
    child = multiprocessing.get_context("fork").Process(target=run, args=(job,))
    child.start()
    child.join()
    if child.exitcode:
        sys.exit(f"{job} failed")
