"""Trains or runs Hugging Face models, and prints what PyTorch's allocator held: the judge of `optimize batch-size`.

Reads one case a line, as JSON, and answers each with a line. A case has `config` and `batch`, and may have any of the
other fields of Case. No weights are downloaded or initialised.
"""

import gc
import json
import sys
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers import initialization

OPTIMIZERS = {
    "adamw": torch.optim.AdamW,
    "adamw-fused": lambda parameters: torch.optim.AdamW(parameters, fused=True),
    "sgd": torch.optim.SGD,
    "sgd-momentum": lambda parameters: torch.optim.SGD(parameters, momentum=0.9),
    "adafactor": lambda parameters: transformers.Adafactor(parameters),
}
HEADS = {
    "bert": transformers.AutoModelForMaskedLM,
    "roberta": transformers.AutoModelForMaskedLM,
    "distilbert": transformers.AutoModelForMaskedLM,
    "t5": transformers.AutoModelForSeq2SeqLM,
    "vit": transformers.AutoModelForImageClassification,
    "resnet": transformers.AutoModelForImageClassification,
}

# It asks the GPU whether several sequences share a row, and the simulated one computes nothing.
transformers.masking_utils.find_packed_sequence_indices = lambda position_ids: None


@dataclass
class Case:
    config: dict[str, Any]
    batch: int
    seq_len: int = 512
    amp: bool = False
    checkpointing: bool = False
    inference: bool = False
    optimizer: str = "adamw"
    weight_bits: int = 32
    lora: int = 0
    labels: int = 0
    keeps_outputs: bool = False  # keeps each step's outputs and gradients through the next forward pass
    limit_bytes: int = 0  # of what the allocator may reserve


class Adapted(torch.nn.Module):
    """A linear layer with a LoRA adapter, computed as PEFT does."""

    def __init__(self, base: torch.nn.Linear, rank: int):
        super().__init__()
        self.base, self.weight = base, base.weight
        self.down = torch.nn.Linear(base.in_features, rank, bias=False)
        self.up = torch.nn.Linear(rank, base.out_features, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        result = self.base(x)
        return (result + self.up(self.down(x.float())) * 2).to(result.dtype)


def adapt(model: Any, rank: int) -> None:
    model.requires_grad_(False)
    for parent in list(model.base_model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, torch.nn.Linear):
                setattr(parent, name, Adapted(child, rank))


def build(case: Case) -> Any:
    config = transformers.AutoConfig.for_model(**case.config)
    head = HEADS.get(config.model_type, transformers.AutoModelForCausalLM)
    if case.labels:
        config.num_labels, head = case.labels, transformers.AutoModelForSequenceClassification
    with torch.device("cuda"), initialization.no_init_weights():
        model = head.from_config(config, dtype=torch.float32 if case.weight_bits == 32 else torch.bfloat16)
        model.tie_weights()
        if case.lora:
            adapt(model, case.lora)
    if case.checkpointing:
        model.activation_checkpointing_enable()
    return model.train(not case.inference)


def make_batch(case: Case, model: Any) -> dict[str, torch.Tensor]:
    labels = torch.zeros(case.batch, dtype=torch.long, device="cuda")
    if model.main_input_name == "pixel_values":
        side = getattr(model.config, "image_size", 224)
        batch = {"pixel_values": torch.empty(case.batch, 3, side, side, dtype=model.dtype, device="cuda")}
    else:
        batch = {"input_ids": torch.zeros(case.batch, case.seq_len, dtype=torch.long, device="cuda")}
        labels = labels if case.labels else batch["input_ids"]
    if not case.inference:
        batch["labels"] = labels
    elif model.config.is_encoder_decoder:
        batch["decoder_input_ids"] = labels
    return batch


def run(case: Case) -> int:
    model = build(case)
    batch = make_batch(case, model)
    optimizer = OPTIMIZERS[case.optimizer]([weight for weight in model.parameters() if weight.requires_grad])
    for _ in range(3 if case.limit_bytes else 2):
        with torch.autocast("cuda", torch.bfloat16, enabled=case.amp), torch.set_grad_enabled(not case.inference):
            outputs = model(**batch)
            loss = outputs.get("loss")
            if not case.keeps_outputs:
                del outputs
        if not case.inference:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad(set_to_none=not case.keeps_outputs)
    return sum(weight.numel() for weight in model.parameters())


def measure(case: Case) -> dict[str, int | bool]:
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.set_per_process_memory_fraction(case.limit_bytes / torch.cuda.mem_get_info()[1] or 1.0)
    try:
        parameters = run(case)
    except torch.OutOfMemoryError:
        return {"fits": False}
    allocated, reserved = torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()
    return {"fits": True, "parameters": parameters, "allocated": allocated, "reserved": reserved}


if __name__ == "__main__":
    torch.cuda.init()
    gc.freeze()  # or each collection walks all of transformers
    for line in sys.stdin:
        print(json.dumps(measure(Case(**json.loads(line)))), flush=True)
