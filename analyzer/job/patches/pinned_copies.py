import functools
import weakref
from collections.abc import Callable
from typing import Any

from tensor_methods import replace_tensor_method


def guard_pinned_copies() -> Callable[[Any], bool]:
    """Returns a function that guards a pinned tensor, and says whether it could.

    A script may overwrite pageable memory as soon as a copy from it returns, even a non-blocking one. A guarded tensor
    is just as safe to overwrite, because non-blocking copies read a private copy of it.
    """
    import torch

    guarded: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # storages, by address

    def guard(tensor: Any) -> bool:
        guarded[tensor.data_ptr()] = tensor.untyped_storage()
        return tensor.data_ptr() in guarded  # an older PyTorch does not keep a storage's Python object

    def is_guarded(value: Any) -> bool:
        if (
            type(value) not in (torch.Tensor, torch.nn.Parameter)
            or not value.is_cpu
            or not torch._C._has_storage(value)
        ):
            return False
        address = value.data_ptr()  # it may be a view, or have come back from NumPy
        storages = (reference() for reference in guarded.valuerefs())
        return any(0 <= address - storage.data_ptr() < storage.nbytes() for storage in storages if storage is not None)

    def zernel_copy_if_guarded(tensor: Any) -> Any:
        """PyTorch keeps pinned memory until the copies from it have ended."""
        return torch.empty_like(tensor, device="cpu", pin_memory=True).copy_(tensor) if is_guarded(tensor) else tensor

    def zernel_upload(upload: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        is_async = kwargs.get("non_blocking") or any(value is True for value in args)
        source = zernel_copy_if_guarded(tensor) if is_async else tensor
        result = upload(source, *args, **kwargs)
        return tensor if result is source else result

    def zernel_copy(copy: Any, tensor: Any, other: Any, non_blocking: bool = False) -> Any:
        is_async = non_blocking and not is_guarded(tensor)
        return copy(tensor, zernel_copy_if_guarded(other) if is_async else other, is_async)

    def zernel_pin_copy(pin: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        return pin(
            zernel_copy_if_guarded(tensor), *args, **kwargs
        )  # or the script's pinned copy would be the batch itself

    scatter = torch._C._scatter

    @functools.wraps(scatter)
    def zernel_scatter(tensor: Any, *args: Any, **kwargs: Any) -> Any:  # DataParallel's upload never blocks
        return scatter(zernel_copy_if_guarded(tensor), *args, **kwargs)

    for name in ("to", "cuda", "type"):
        replace_tensor_method(name, zernel_upload)
    replace_tensor_method("copy_", zernel_copy)
    replace_tensor_method("pin_memory", zernel_pin_copy)
    torch._C._scatter = zernel_scatter
    return guard
