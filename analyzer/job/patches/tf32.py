import inspect

from casts import on_choice_or_cast
from note import note
from stopping import report_fix_stopped


def allow_tf32() -> None:
    """Allows TF32 until the job asks for full FP32 anywhere. The setting is global, so it is then off everywhere."""
    import torch
    import torch._guards

    is_on, is_tracing = True, getattr(torch._guards.TracingContext, "try_get", lambda: None)

    def on_choice(is_fp32: bool, _is_own: bool, reason: str) -> None:
        nonlocal is_on
        if is_on and is_fp32 and is_tracing():  # Dynamo would undo a change, but a trial can leave the fix out
            note("stopped", "fp32-matmul", reason)
        elif is_on and is_fp32:
            is_on = False
            set_tf32(False)
            report_fix_stopped("fp32-matmul", "TF32 is off from here on.", reason)

    set_tf32 = inspect.unwrap(torch._C._set_cublas_allow_tf32)
    set_tf32(True)
    on_choice_or_cast(on_choice)
