"""Jobs whose steps are known, none of them annotated. The argument names one; nothing branches on a computed value."""

import contextlib
import sys
import time
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

VOCABULARY, WIDTH = 512, 64
STEPS, MICRO_BATCHES, EVAL_BATCHES, SLEEP_S = 12, 3, 4, 0.02
PROMPTS, NEW_TOKENS = (24, 40, 16), 10


class SlowDataset(Dataset):  # type: ignore[misc]
    def __len__(self) -> int:
        return STEPS * MICRO_BATCHES

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(SLEEP_S)  # waits for input
        return torch.ones(32, WIDTH)


def evaluate(model: nn.Module) -> None:
    with torch.no_grad():
        for _ in range(EVAL_BATCHES):
            model(torch.ones(8, WIDTH).cuda()).sum().item()


def accumulate() -> None:
    layers = [part for _ in range(4) for part in (nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.GELU())]
    model = nn.Sequential(*layers).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
    for index, batch in enumerate(DataLoader(SlowDataset()), start=1):
        inputs = batch.cuda()
        loss = model(inputs).square().mean()
        torch.cuda._sleep(3_000_000)
        loss.item()  # empties the queue
        loss.backward()
        if index % MICRO_BATCHES == 0:
            optimizer.step()
            optimizer.zero_grad()
        if index == STEPS * MICRO_BATCHES // 2:
            evaluate(model)


def gpt2() -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(vocab_size=VOCABULARY, n_embd=WIDTH, n_layer=3, n_head=2, bos_token_id=None, eos_token_id=None)
    return GPT2LMHeadModel(config)


def pad(rows: list[dict[str, list[int]]]) -> dict[str, torch.Tensor]:
    tokens = nn.utils.rnn.pad_sequence([torch.tensor(row["input_ids"]) for row in rows], batch_first=True)
    return {"input_ids": tokens, "attention_mask": (tokens > 0).long(), "labels": tokens}


def trainer() -> None:
    from transformers import Trainer, TrainingArguments

    rows = [{"input_ids": [1] * (5 + index * 37 % 300)} for index in range(STEPS * 4)]
    arguments = TrainingArguments(
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        num_train_epochs=1,
        logging_steps=3,
        save_strategy="no",
        disable_tqdm=True,
    )
    Trainer(gpt2(), arguments, data_collator=pad, train_dataset=rows).train()


class EnoughError(Exception):
    """generate() decides on the GPU when to stop, and the simulated one computes nothing."""


def generate() -> None:
    """Prints how many tokens of each sequence each forward pass took."""
    model = gpt2().cuda().eval()
    lengths: list[int] = []

    def watch(_module: nn.Module, _args: Any, inputs: dict[str, Any]) -> None:
        if len(lengths) == NEW_TOKENS:
            raise EnoughError
        lengths.append(inputs["input_ids"].shape[1])

    model.register_forward_pre_hook(watch, with_kwargs=True)
    for length in PROMPTS:
        time.sleep(0.3)
        with contextlib.suppress(EnoughError):
            model.generate(torch.ones(2, length, dtype=torch.long).cuda(), max_new_tokens=NEW_TOKENS)
        print(*lengths)
        lengths.clear()


if __name__ == "__main__":
    {"accumulate": accumulate, "trainer": trainer, "generate": generate}[sys.argv[1]]()
