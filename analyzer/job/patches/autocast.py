from typing import Any

from casts import on_choice_or_cast
from stopping import report_fix_stopped


def has_hooks(owner: object, prefix: str = "") -> bool:
    return any(
        getattr(owner, f"{prefix}_{way}_{when}hooks") for way in ("forward", "backward") for when in ("pre_", "")
    )


def is_builtin_layer(module: Any) -> bool:
    """Whether the module itself runs only PyTorch's own code, and that code works under autocast.

    cuDNN's recurrent layers use float16 whatever is asked for, and some losses and the adaptive softmax fail.
    """
    sources = type(module).__module__, getattr(module.forward, "__globals__", {}).get("__name__", "")
    return (
        all(name.startswith("torch.nn.modules.") and not name.endswith(("rnn", "loss", "adaptive")) for name in sources)
        and not has_hooks(module)
        and all(
            getattr(value, "__module__", None) in ("torch.nn.functional", "torch._C._nn")
            for value in vars(module).values()
            if callable(value)
        )
    )


def autocast_models(dtype: Any) -> None:
    """Covers each outermost module that is made only of built-in layers, and returns its output to FP32.

    So no code of the script's runs under autocast, and every tensor that it sees has the type that it had.
    """
    import torch
    from torch.utils._pytree import tree_flatten, tree_map

    min_single_layer_weights = 1 << 20  # a smaller layer gains less than the casts around it cost
    call, is_on = torch.nn.Module.__call__, True
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", lambda: False)
    were_cast: set[int] = set()  # by id, the modules that were covered in their latest forward pass

    def stop(reason: str) -> None:
        nonlocal is_on
        if is_on:
            is_on = False
            report_fix_stopped("no-mixed-precision", "Autocast is off from here on.", reason)

    def can_cast(module: Any, inputs: object) -> bool:
        torch.autocast_increment_nesting()
        if torch.autocast_decrement_nesting():  # autocast has been turned on or off around it already
            return False
        if torch.jit.is_tracing():
            stop("The script traces a model, and the trace would keep the casts.")
        if not is_on or torch._C._len_torch_dispatch_stack():  # other tracers would keep them too
            return False
        if dtype == torch.float16 and torch.is_grad_enabled():  # its gradients would need a scaler
            return False
        if has_hooks(torch.nn.modules.module, "_global") or not all(map(is_builtin_layer, module.modules())):
            return False
        weights = list(module.parameters())
        sizes = [weight.numel() for weight in weights if weight.dim() > 1]
        return (len(sizes) > 1 or sum(sizes) >= min_single_layer_weights) and all(
            map(is_plain, (*weights, *tree_flatten(inputs)[0]))
        )

    def is_plain(value: Any) -> bool:
        """The script's subclass of Tensor would run its own code, and a tracer's proxy would record the casts."""
        if type(value) in (torch.Tensor, torch.nn.Parameter):
            return value.is_cuda and (value.dtype == torch.float32 or not value.is_floating_point())
        return value is None or isinstance(value, int)

    def zernel_widen(value: Any) -> Any:
        is_narrow = torch.is_tensor(value) and value.dtype == dtype
        return super(torch.Tensor, value).float() if is_narrow else value  # not taken for a cast of the script's

    def zernel_call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return call(module, *args, **kwargs)
        is_recomputed = torch._C._current_graph_task_id() != -1  # a recomputed block must repeat its first choice
        casts = id(module) in were_cast if is_recomputed else can_cast(module, (args, kwargs))
        (were_cast.add if casts else were_cast.discard)(id(module))
        if not casts:
            return call(module, *args, **kwargs)
        # The cache of cast weights can keep a copy that was made without gradients.
        with torch.autocast("cuda", dtype=dtype, cache_enabled=False):
            outputs = call(module, *args, **kwargs)
        return tree_map(zernel_widen, outputs)

    torch.nn.Module.__call__ = zernel_call
    on_choice_or_cast(lambda _is_fp32, is_own, reason: stop(reason) if is_own else None)
