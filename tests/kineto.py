"""Builds small traces in torch.profiler's format. Times are microseconds."""

import json

MAIN, AUTOGRAD = 100, 101
GEMM = "ampere_sgemm_128x64_nn"
ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float> >(int)"


def event(category, name, ts, dur, tid=MAIN, **args):
    return {"ph": "X", "cat": category, "name": name, "pid": MAIN, "tid": tid, "ts": ts, "dur": dur, "args": args}


def kernel(name, ts, dur, **args):
    return event("kernel", name, ts, dur, **({"tid": 7, "device": 0, "stream": 7} | args)) | {"pid": 0}


def launch(name, call_ts, ts, dur, tid=MAIN):
    """A call of 4 us, and its kernel."""
    return [
        event("cuda_runtime", "cudaLaunchKernel", call_ts, 4, tid, correlation=call_ts),
        kernel(name, ts, dur, correlation=call_ts),
    ]


def thread_name(tid, name):
    return {"ph": "M", "name": "thread_name", "pid": MAIN, "tid": tid, "args": {"name": f"thread {tid} ({name})"}}


def memory(ts, size, **args):
    args = {"Device Type": 1, "Device Id": 0, "Bytes": size} | args
    return {"ph": "i", "name": "[memory]", "pid": MAIN, "tid": MAIN, "ts": ts, "args": args}


def training_step(rank=0):
    """An upload, a forward pass, and a backward pass on its own thread."""
    upload = "Memcpy HtoD (Pageable -> Device)"
    return {
        "deviceProperties": [{"id": 0, "name": "NVIDIA A100", "totalGlobalMem": 40 << 30}],
        "distributedInfo": {"rank": rank, "world_size": 2},
        "traceEvents": [
            event("python_function", "train.py(10): step", 1000, 900),
            event("cuda_runtime", "cudaMemcpyAsync", 1010, 110, correlation=1),
            event("gpu_memcpy", upload, 1015, 100, 7, device=0, correlation=1, bytes=1_000_000),
            event("python_function", "model.py(5): forward", 1200, 100),
            event("python_function", "torch/nn/modules/linear.py(124): forward", 1210, 80),
            event("cpu_op", "aten::mm", 1220, 60),
            memory(1225, 4 << 20, Addr=4096, **{"Total Allocated": 5 << 20, "Total Reserved": 20 << 20}),
            *launch(GEMM, 1230, 1240, 200.5),
            event("python_function", "torch/autograd/__init__.py(243): backward", 1400, 400),
            event("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 1410, 100, AUTOGRAD),
            *launch(GEMM, 1420, 1441, 300, AUTOGRAD),
            *launch(ADD, 1430, 1741, 20, AUTOGRAD),
            memory(1850, -(4 << 20), Addr=4096, **{"Total Allocated": 1 << 20, "Total Reserved": 20 << 20}),
        ],
    }


def write(path, document):
    path.write_text(json.dumps(document, indent=1))
    return path
