"""Seeded jobs in torch.profiler's format, each with its own mix of ranks, kinds of step and faults.

Times are microseconds.
"""

import random

import kineto

FORWARD = [kineto.GEMM, kineto.ADD, "softmax_warp_forward", "flash_fwd_kernel", "implicit_gemm_fprop"]
BACKWARD = ["wgrad_kernel", "softmax_warp_backward", "flash_bwd_kernel"]
OPTIMIZER = "multi_tensor_apply_kernel<FusedAdamMathFunctor>"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


class Process:
    """A host thread, and a GPU that runs each stream's ops in order."""

    def __init__(self):
        self.events, self.now, self.stream_ends = [], 1000, {}

    def call(self, name, line, length):
        self.events += [
            kineto.event("python_function", f"train.py({line}): step", self.now - 1, length + 2),
            kineto.event("cuda_runtime", name, self.now, length, correlation=len(self.events)),
        ]
        self.now += length + 3

    def op(self, category, name, length, stream, **args):
        """Queues the op of the next call, and returns when it ends."""
        start = max(self.now + 8, self.stream_ends.get(stream, 0) + 1)
        self.stream_ends[stream] = start + length
        args = {"device": 0, "stream": stream, "correlation": len(self.events) + 1} | args
        self.events.append(kineto.event(category, name, start, length, stream, **args) | {"pid": 0})
        return start + length

    def launch(self, name, line, length, stream=7, **args):
        self.op("kernel", name, length, stream, **args)
        self.call("cudaLaunchKernel", line, 4)

    def copy(self, way, line, size):
        end = self.op("gpu_memcpy", f"Memcpy {way}", size // 10_000 + 1, 7, bytes=size)
        self.call("cudaMemcpyAsync", line, end - self.now + 2 if "Pageable" in way else 4)

    def sync(self, line):
        self.call("cudaDeviceSynchronize", line, max([self.now, *self.stream_ends.values()]) - self.now + 2)

    def mark(self, name, start):
        self.events.append(kineto.event("user_annotation", name, start, self.now - start))
        self.now += 2


def play(process, job_seed, dice, has_peers):
    """The job's seed picks what every rank does, and the rank's own dice how long it takes."""
    job = random.Random(job_seed)
    steps, marked = job.choice([1, 2, 5, 12, 40]), job.random() < 0.6
    kernel_us, think_us = job.choice([3, 40, 900]), job.choice([0, 0, 30, 1500])
    load_us, marks_loader = job.choice([0, 0, 300, 8000]), job.random() < 0.5
    upload = job.choice([None, "HtoD (Pinned -> Device)", "HtoD (Pageable -> Device)"])
    layers = [job.choice(FORWARD) for _ in range(job.randrange(2, 30))]
    reads_back, allocates, evaluates_every, pauses_every = (job.choice([0, 0, 1, 4]) for _ in range(4))
    slowness, jitter = dice.choice([1, 1, 1, 1.05, 3]), job.choice([0, 0.05, 0.9])

    def varied(length):
        return max(1, round(length * slowness * (1 + jitter * dice.uniform(-1, 1))))

    def run_pass(kernels, first_line):
        for line, name in enumerate(kernels, first_line):
            process.now += varied(think_us) if line % 5 == 0 else 0
            process.launch(name, line, varied(kernel_us))

    for step in range(steps):
        start = process.now
        process.now += varied(load_us)
        if marks_loader:
            process.mark(LOADER, start)
        if upload:
            process.copy(upload, 10, 4 << 20)
        if allocates and step % allocates == 0:
            process.call("cudaMalloc", 11, varied(700))
        run_pass(layers, 20)
        if not evaluates_every or step % (evaluates_every + 1):
            run_pass([BACKWARD[place % len(BACKWARD)] for place in range(len(layers))], 60)
            if has_peers:
                process.launch(ALL_REDUCE, 90, varied(kernel_us * 3), stream=9)
            process.launch(OPTIMIZER, 91, varied(kernel_us))
        if reads_back and step % reads_back == 0:
            process.copy("DtoH (Device -> Pageable)", 92, 4)
            process.sync(92)
        if pauses_every and step % (pauses_every + 2) == 1:
            process.now += varied(50_000)
        if marked:
            process.mark(f"ProfilerStep#{step}", start)


def write(folder, seed):
    """Returns the paths of the job's ranks."""
    dice = random.Random(seed)
    ranks, paths = dice.choice([1, 1, 2, 3]), []
    for rank in range(ranks):
        process = Process()
        play(process, f"job {seed}", dice, ranks > 1)
        document = {"distributedInfo": {"rank": rank, "world_size": ranks}, "traceEvents": process.events}
        paths.append(kineto.write(folder / f"rank{rank}.json", document))
    return paths
