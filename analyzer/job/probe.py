"""The same memset as in probe.c, for the job's Python to run."""

import ctypes
import sys

driver = ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: object) -> None:
    status = driver[function](*arguments)
    if status:
        sys.exit(f"{function} failed with CUDA error {status}")


context, memory, size = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_size_t(1 << 20)
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuMemAlloc_v2", ctypes.byref(memory), size)
call("cuMemsetD8_v2", memory, 0, size)
call("cuCtxSynchronize")
