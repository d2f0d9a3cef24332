import functools
import itertools
import sys
from collections.abc import Callable
from typing import Any


def fuse_optimizers(device_type: str = "cuda") -> None:
    """Takes the fused kernel for each update that can. The optimizer's settings and checkpoints stay as they are."""
    import torch
    import torch.optim._functional  # it must get the originals, which TorchScript compiles

    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)

    def has_same_layout(p: Any, other: Any) -> bool:
        is_plain = type(other) in (torch.Tensor, torch.nn.Parameter) and other.layout == torch.strided
        return is_plain and (other.device, other.dtype, other.stride()) == (p.device, p.dtype, p.stride())

    def can_fuse(params: list[Any], other_lists: list[list[Any]], options: dict[str, Any]) -> bool:
        """The kernel walks through memory, so a parameter, its gradient and its state must be laid out alike."""
        if options.get("differentiable") or any(map(torch.is_tensor, options.values())):
            return False
        formats = torch.contiguous_format, torch.channels_last, torch.channels_last_3d
        return all(
            p.device.type == device_type
            and p.is_floating_point()
            and all(has_same_layout(p, other) for other in (p, *others))
            and any(p.is_contiguous(memory_format=layout) for layout in formats)
            for p, *others in zip(params, *filter(None, other_lists))
        )

    def zernel_fused_adam(update: Callable[..., None], params: list[Any], *lists: list[Any], **options: Any) -> None:
        *other_lists, steps = lists
        if not params or not can_fuse(params, other_lists, options):
            return update(params, *lists, **options)
        options.update(fused=True, foreach=False)
        if options["capturable"]:
            return update(params, *lists, **options)
        copies: list[Any] = []  # the kernel reads the counts of steps on the GPU
        for (device, count), run in itertools.groupby(zip(params, steps), lambda two: (two[0].device, two[1].item())):
            copies += torch.full((len(list(run)),), count, dtype=torch.float32, device=device).unbind()
        update(params, *other_lists, copies, **options)
        torch._foreach_add_(steps, 1)

    def zernel_fused_sgd(
        update: Callable[..., None], params: list[Any], grads: list[Any], momenta: list[Any], **options: Any
    ) -> None:
        known = [momentum for momentum in momenta if momentum is not None]  # it needs all of them, or none
        if len(known) in (0, len(params)) and can_fuse(params, [grads, known], options):
            options.update(fused=True, foreach=False)
        update(params, grads, momenta, **options)

    def replace(name: str, list_count: int, fused: Callable[..., None]) -> None:
        functions = vars(sys.modules[f"torch.optim.{name}"])
        update = functions[name]

        @functools.wraps(update)
        def zernel_update(*lists: Any, **options: Any) -> Any:
            is_default = len(lists) == list_count and options.get("fused", False) is None
            return fused(update, *lists, **options) if is_default and not is_compiling() else update(*lists, **options)

        functions[name] = zernel_update

    replace("adam", 6, zernel_fused_adam)
    replace("adamw", 6, zernel_fused_adam)
    replace("sgd", 3, zernel_fused_sgd)
