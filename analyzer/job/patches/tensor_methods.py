import functools
from collections.abc import Callable
from typing import Any


def replace_tensor_method(name: str, replacement: Callable[..., Any]) -> None:
    """The replacement is called with the original method and its arguments. Dynamo still compiles the original."""
    import torch

    method = getattr(torch.Tensor, name)
    is_compiling = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", lambda: False)

    @functools.wraps(method)
    def zernel_method(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if is_compiling() and type(tensor) in (torch.Tensor, torch.nn.Parameter):
            return getattr(tensor, name)(*args, **kwargs)  # which Dynamo knows by its name
        return replacement(method, tensor, *args, **kwargs)

    setattr(torch.Tensor, name, zernel_method)
