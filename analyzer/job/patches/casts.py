import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from precision_choice import on_precision_choice
from tensor_methods import replace_tensor_method


def on_choice_or_cast(action: Callable[[bool, bool, str], object]) -> None:
    """Like on_precision_choice, but gives the action a sentence. Casting an activation to FP32 counts as a choice."""
    import torch

    def check_cast(tensor: Any) -> None:
        frame: Any = sys._getframe(1)
        while frame.f_code.co_name.startswith("zernel_"):
            frame = frame.f_back
        path, name = frame.f_code.co_filename, frame.f_code.co_name
        is_activation = tensor.requires_grad or not torch.is_grad_enabled() or name == "forward"
        if is_activation and name == "run_node":  # Dynamo is tracing it, whoever wrote it
            action(True, False, "Compiled code casts an activation to FP32.")
        elif is_activation and "-packages/" not in path and not path.startswith(os.path.dirname(torch.__file__)):
            action(True, True, f"The script casts an activation to FP32, at {os.path.basename(path)}:{frame.f_lineno}.")

    def zernel_cast(is_to_fp32: bool, cast: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        is_to_fp32 = is_to_fp32 or any(value is torch.float32 for value in (*args, *kwargs.values()))
        if is_to_fp32 and tensor.is_cuda and tensor.is_floating_point():
            check_cast(tensor)
        return cast(tensor, *args, **kwargs)

    for name in ("float", "to", "type"):
        replace_tensor_method(name, functools.partial(zernel_cast, name == "float"))
    on_precision_choice(
        lambda is_fp32, is_own, _: action(
            is_fp32, is_own, "The job asks for full FP32." if is_fp32 else "The script chooses its own precision."
        )
    )
