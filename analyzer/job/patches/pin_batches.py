import types
from typing import Any

from pinned_copies import guard_pinned_copies


def pin_batches() -> None:
    """Pins the plain tensors in each DataLoader's batches. PyTorch's own pinning can change their containers' types."""
    import torch
    from torch.utils._pytree import tree_map
    from torch.utils.data import DataLoader
    from torch.utils.data._utils import pin_memory as pinning

    guard = guard_pinned_copies()

    def zernel_pin(leaf: Any) -> Any:
        is_plain = type(leaf) is torch.Tensor and leaf.layout == torch.strided and not leaf.is_nested
        can_pin = is_plain and leaf.device.type == "cpu" and not leaf.requires_grad and leaf.is_contiguous()
        if not can_pin or leaf.is_pinned():
            return leaf
        copy = leaf.pin_memory()
        return copy if guard(copy) else leaf

    def pinned(batch: Any, _device: object = None) -> Any:
        return tree_map(zernel_pin, batch)

    get_iterator, loop = DataLoader._get_iterator, pinning._pin_memory_loop
    pinning_loop = types.FunctionType(loop.__code__, {**loop.__globals__, "pin_memory": pinned})

    def get_pinning_iterator(loader: Any) -> Any:
        if loader.pin_memory or not torch.cuda.is_initialized():  # or pinning would start CUDA, perhaps on another GPU
            return get_iterator(loader)
        if not loader.num_workers:
            batches = get_iterator(loader)
            fetcher = batches._dataset_fetcher
            batches._dataset_fetcher = types.SimpleNamespace(fetch=lambda indices: pinned(fetcher.fetch(indices)))
            return batches
        loader.pin_memory, pinning._pin_memory_loop = True, pinning_loop
        try:
            return get_iterator(loader)
        finally:
            loader.pin_memory, pinning._pin_memory_loop = False, loop

    DataLoader._get_iterator = get_pinning_iterator
