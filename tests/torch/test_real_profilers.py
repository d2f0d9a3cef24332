"""The real torch.profiler and Proton under the shim."""

import json

import pytest

import audit
import support
from stack_samples import samples_of

JOB = """
import sys, torch

def work(count, operation):
    values = torch.empty(8, device="cuda")
    for _ in range(count):
        operation(values)
    torch.cuda.synchronize()

if int(sys.argv[1]):
    work(int(sys.argv[1]), torch.sin)
for session in (1, 2):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        work(100 * session, torch.cos)
    profiler.export_chrome_trace(f"session-{session}.json")
    work(5, torch.tan)
"""


@pytest.mark.parametrize("before", [0, 7], ids=["the profiler first", "the shim first"])
def test_torch_profiler_gets_every_kernel_and_we_go_on_with_the_host(trace, before):
    traced = trace(support.torch_python(), "-c", JOB, before, env={"SIMGPU_KERNEL_NS": 10000})
    assert "zernel:" not in traced.stderr and "CUPTI" not in traced.stderr
    for session in (1, 2):
        events = json.loads((traced.folder / f"session-{session}.json").read_text())["traceEvents"]
        kernels = [event["args"]["correlation"] for event in events if event.get("cat") == "kernel" and event["dur"]]
        launches = [event["args"]["correlation"] for event in events if event["name"] == "cudaLaunchKernel"]
        assert len(kernels) == 100 * session and sorted(kernels) == sorted(launches)

    report = traced.report()
    assert (report["launch"]["kernel_launches"], report["health"]["complete"]) == (before + 310, False)
    assert report["devices"][0]["busy_ns"] == (before * 10000 or None)
    assert "another profiler (libtorch_cpu.so asked for" in json.dumps([report["notes"], report["processes"]])


@pytest.mark.parametrize("before", [0, 7], ids=["the profiler first", "the shim first"])
def test_proton_gets_every_kernel(tmp_path, before):
    source = f"""
        import triton.profiler as proton
        if {before}:
            cuda.work({before}, "before")
        proton.start("profile", backend="cupti")
        cuda.work(100, "during")
        proton.finalize()
    """
    (tmp_path / "libcupti.so").symlink_to(support.BUILD / "simgpu/cupti-13.0/libcupti.so.13")
    # Proton takes CUPTI's number for a device, here 1, to be CUDA's, so there must be a second.
    env = {"TRITON_CUPTI_LIB_PATH": tmp_path, "SIMGPU_CUPTI": "allow-finalize", "SIMGPU_DEVICES": 2}
    traced = audit.run_job(tmp_path, source, python=support.torch_python(), env=env | {"SIMGPU_KERNEL_NS": 10000})
    (kernel,) = json.loads((tmp_path / "profile.hatchet").read_text())[0]["children"]
    assert (kernel["frame"]["name"], kernel["metrics"]["count"], kernel["metrics"]["time (ns)"]) == (
        "during",
        100,
        10**6,
    )
    report = traced.report()
    assert (report["launch"]["kernel_launches"], report["devices"][0]["busy_ns"]) == (
        before + 100,
        before * 10000 or None,
    )
    assert "another profiler (libproton.so asked for" in json.dumps([report["notes"], report["processes"]])


STALLING_JOB = """
import gc, socket, subprocess, threading, time, torch
from contextlib import suppress

def sleeps():
    time.sleep(0.03)

def locks():
    threading.Event().wait(0.03)

def receives():
    near, far = socket.socketpair()
    near.settimeout(0.03)
    with suppress(TimeoutError):
        near.recv(1)

def writes():
    with open("file", "wb") as file:
        file.write(bytes(32 << 20))

def spawns():
    subprocess.run(["sleep", "0.1"])

def litters():
    return [[] for _ in range(200_000)]

values = torch.ones(8, device="cuda")
config = torch.profiler._ExperimentalConfig(record_python_gc_info=True)
with torch.profiler.profile(with_stack=True, experimental_config=config) as profiler:
    for stall in sleeps, locks, receives, writes, spawns, litters:
        values.cos()
        stall()
    values.cos()
profiler.export_chrome_trace("profile.json")
"""


def test_torch_profilers_python_events_show_what_each_stall_waits_for(tmp_path):
    (tmp_path / "job.py").write_text(STALLING_JOB)
    support.simulate(support.torch_python(), "job.py", cwd=tmp_path)
    found = {(sample.site.split()[-1], sample.state) for sample in samples_of(tmp_path / "profile.json")}
    assert found >= {
        ("sleeps", "sleeping"),
        ("locks", "lock_wait"),
        ("receives", "socket_wait"),
        ("writes", "file_wait"),
        ("spawns", "child_wait"),
        ("<listcomp>", "collecting"),
    }
