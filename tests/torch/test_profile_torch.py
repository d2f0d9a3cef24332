"""`profile run`, `cuda` and `timeline`, and `optimize scan`, on unmodified PyTorch on the simulated GPU."""

import json
from pathlib import Path

import pytest

import support

ZERNEL = support.BUILD / "zernel"
ALLOCATOR = "max_split_size_mb:512"

# It never ends, and tells what PyTorch says of its memory and who its workers are. Its sleep is far longer
# than a busy host's noise, which can hide a small saving in ten steps.
ENDLESS = """
import itertools, json, multiprocessing, os, sys, time, torch
from torch.utils.data import DataLoader, TensorDataset
from train import Transformer
model = Transformer().cuda()
optimizer = torch.optim.AdamW(model.parameters())
loader = DataLoader(TensorDataset(torch.randint(1000, (64, 64))), int(sys.argv[2]), num_workers=2,
                    persistent_workers=True)
for (tokens,) in itertools.chain.from_iterable(itertools.repeat(loader)):
    time.sleep(0.05)
    model(tokens.cuda()).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    pids = [os.getpid(), *(worker.pid for worker in multiprocessing.active_children())]
    print(json.dumps([torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved(), pids]))
"""


def zernel(*arguments, **options):
    return support.simulate(ZERNEL, *arguments, "--format", "json", **options)


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    (folder / "endless.py").write_text(ENDLESS)
    env = {"PATH": f"{support.torch_python().parent}:/usr/bin:/bin", "PYTHONPATH": support.WORKLOAD_SOURCES}
    env |= {"PYTORCH_CUDA_ALLOC_CONF": ALLOCATOR, "ZERNEL_TELEMETRY": "100ms"}
    result = zernel("profile", "run", "endless.py", "--batch", "16", cwd=folder, env=env)
    report = json.loads(result.stdout)
    told = [line for line in result.stderr.splitlines() if line.startswith("[") and line.endswith("]]")]
    return report, folder / report["saved"]["trace"], json.loads(told[-1])


def test_run_reports_ten_steady_steps_and_stops_the_workers(profiled):
    report, _, (_, _, pids) = profiled
    assert [(step["kind"], step["warm_up"]) for step in report["steps"]] == [("train", False)] * 10
    assert report["health"]["complete"] and (report["findings"][0]["id"], report["findings"][0]["line"]) == (
        "host-work",
        10,
    )
    assert "aten::addmm" in [row["name"] for row in report["operators"][:20]]
    assert len(pids) == 3 and not any(Path(f"/proc/{pid}").exists() for pid in pids)


def test_run_agrees_with_pytorch_on_memory(profiled):
    report, _, (allocated, reserved, _) = profiled
    (own,), (traced,) = report["pytorch_memory"], report["memory"]
    assert (own["peak_allocated_bytes"], own["peak_reserved_bytes"]) == (allocated, reserved)
    assert 0 < own["allocated_bytes"] <= allocated and traced["peak_bytes"] == reserved
    assert "aten::linear" in [row["name"] for row in report["operator_memory"]]
    assert sum(row["allocated_bytes"] for row in report["operator_memory"]) == reserved


def test_cuda_and_timeline_read_the_saved_trace(profiled):
    _, trace, _ = profiled
    tables, whole = json.loads(zernel("profile", "cuda", trace).stdout), support.analyze(trace)
    assert all(tables[key] and tables[key] == whole[key] for key in ("calls", "kernels", "transfers"))
    assert tables["health"]["complete"]
    (gpu,) = json.loads(zernel("profile", "timeline", trace).stdout)["gpus"]
    assert (gpu["source"], gpu["mean_utilization"]) == ("nvml", 0.9)


def test_scan_finds_pytorch_in_a_trace_and_on_the_machine(profiled):
    _, trace, _ = profiled
    report = json.loads(zernel("optimize", "scan", trace).stdout)
    assert report["findings"] == support.analyze(trace)["findings"] != []
    assert report["environment"]["pytorch"].startswith("2.11.0") and report["environment"]["allocator"] == ALLOCATOR
    alone = json.loads(zernel("optimize", "scan", "--python", support.torch_python()).stdout)
    assert alone["environment"]["pytorch"].startswith("2.11.0")
