"""PyTorch jobs that each lean on one library. A job launches the same kernels and prints the same result in every run.

python pytorch_job.py JOB... [--profile FILE [--start early|late]]
"""

import argparse
import contextlib
import json
import time

import torch
from torch import nn


def cublas():
    """Both of its interfaces: addmm goes through cuBLASLt."""
    square = torch.randn(2048, 2048, device="cuda")
    half = square.half()
    for _ in range(20):
        results = square @ square, torch.addmm(half[0], half, half), half.view(64, 256, 256) @ half.view(64, 256, 256)
    return sum(result.float().abs().mean() for result in results)


def cudnn():
    model = nn.Sequential(nn.Conv2d(32, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 64, 3)).cuda()
    images = torch.randn(32, 32, 64, 64, device="cuda")
    for _ in range(10):
        loss = model(images).square().mean()
        loss.backward()
    return loss


def graph():
    values = torch.ones(1 << 24, device="cuda")
    captured = torch.cuda.CUDAGraph()
    values.cos_()
    with torch.cuda.graph(captured):
        for _ in range(10):
            values.cos_()
    for _ in range(20):
        captured.replay()
    return values.mean()


def triton():
    from triton_kernel import halve

    values = torch.ones(1 << 24, device="cuda")
    for _ in range(100):
        halve[(len(values) // 1024,)](values, BLOCK=1024)
    return values.mean()


def compiled():
    """Ten steps under torch.compile, which captures the forward and the backward pass as a graph each."""
    model = nn.Sequential(nn.Linear(2048, 2048), nn.GELU(), nn.LayerNorm(2048)).cuda()
    batch = torch.randn(4096, 2048, device="cuda")
    forward = torch.compile(lambda values: model(values).abs().mean(), mode="reduce-overhead")
    for _ in range(10):
        model.zero_grad()
        loss = forward(batch)
        loss.backward()
    return loss


def nccl():
    """With one rank there are no collective kernels, but NCCL starts up, allocates and copies."""
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    values = torch.ones(1 << 24, device="cuda")
    for _ in range(20):
        torch.distributed.all_reduce(values.cos_())
    torch.cuda.synchronize()
    torch.distributed.destroy_process_group()
    return values.mean()


def train():
    layer = nn.TransformerEncoderLayer(512, 8, dropout=0, batch_first=True)
    model = nn.Sequential(nn.Embedding(1000, 512), layer, nn.Linear(512, 1000)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    tokens = torch.randint(1000, (320, 256))
    for batch in torch.utils.data.DataLoader(tokens, batch_size=32, num_workers=2, pin_memory=True):
        batch = batch.cuda(non_blocking=True)
        loss = nn.functional.cross_entropy(model(batch).flatten(0, 1), batch.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss


def main():
    jobs = {job.__name__: job for job in (cublas, cudnn, graph, triton, compiled, nccl, train)}
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--profile", metavar="FILE", help="run under torch.profiler, and write its trace here")
    parser.add_argument("--start", choices=["early", "late"], help="before CUDA does, or after ten kernels")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    if arguments.start != "early":
        torch.cuda.init()
    if arguments.start == "late":
        for _ in range(10):
            torch.ones(8, device="cuda")
        torch.cuda.synchronize()
    profiling = contextlib.nullcontext()
    if arguments.profile:
        profiling = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    with profiling as profiler:
        # torch.profiler drops a kernel that its clock puts outside the session, so keep clear of both ends.
        time.sleep(0.1)
        results = [jobs[name]().item() for name in arguments.jobs]
        torch.cuda.synchronize()
        time.sleep(0.1)
    if profiler:
        profiler.export_chrome_trace(arguments.profile)

    print(
        json.dumps([f"{result:.3g}" for result in results])
    )  # atomic additions make the last digits differ between runs
    free, total = torch.cuda.mem_get_info()
    with open("memory.json", "w") as file:
        json.dump({"peak_reserved": torch.cuda.max_memory_reserved(), "in_use": total - free}, file)


if __name__ == "__main__":
    main()
