"""`optimize auto` and `optimize data-pipeline` on a script with a slow loader and an unfused optimizer."""

import json
import shutil

import pytest

import support

ZERNEL = support.BUILD / "zernel"
SCRIPT = support.WORKLOAD_SOURCES / "slow_loader.py"
LONG_KERNELS = {"SIMGPU_KERNEL_NS": 1_000_000, "SIMGPU_MAX_MOVED_MIB": 1}


def optimize(command, *arguments, **options):
    own = ["--format", "json", "--steps", 10, "--python", support.torch_python()]
    return support.simulate(ZERNEL, "optimize", command, *own, *arguments, env=LONG_KERNELS, **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("auto")


@pytest.fixture(scope="module")
def verified(folder):
    shutil.copy(SCRIPT, folder / "train.py")
    return optimize("auto", "--verify", "train.py", "--name", "a b", cwd=folder)


def test_the_wrapper_removes_both_findings(verified):
    report = json.loads(verified.stdout)
    changes_numerics = {fix["id"]: fix["changes_numerics"] for fix in report["fixes"]}
    assert changes_numerics["input-stall"] is False and changes_numerics["slow-optimizer"] is True
    left = {row["id"] for row in report["findings"] if row["status"] != "gone"}
    assert not left & set(changes_numerics) and report["remaining"] == []
    assert report["diff"]["verdict"] == "faster"


def test_the_wrapper_passes_its_arguments_on(verified):
    assert verified.stderr.count("arguments: ['--name', 'a b']") == 2
    assert "up to 3 times" in verified.stderr


def test_the_wrapper_is_not_taken_for_the_users_line(verified):
    assert "train.py:" in verified.stdout and "train_optimized.py:" not in verified.stdout


# It starts itself again as Lightning does, and by spawn.
RELAUNCHING = """
import multiprocessing, os, subprocess, sys
import torch

def tell(name):
    print(name, torch.backends.cuda.matmul.allow_tf32, os.path.basename(sys.argv[0]), flush=True)

if __name__ == "__main__" and sys.argv[1:]:
    tell(sys.argv[1])
elif __name__ == "__main__":
    subprocess.run([sys.executable, os.path.abspath(sys.argv[0]), "relaunched"], cwd="/", check=True)
    multiprocessing.get_context("spawn").Process(target=tell, args=["spawned"]).start()
"""


def test_every_process_that_the_script_starts_of_itself_has_the_fixes(folder, verified):
    (folder / "train.py").write_text(RELAUNCHING)
    result = support.simulate(support.torch_python(), folder / "train_optimized.py")
    assert result.stdout.splitlines() == ["relaunched True train.py", "spawned True train.py"]


@pytest.fixture(scope="module")
def delicate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("delicate")
    return json.loads(optimize("auto", support.WORKLOAD_SOURCES / "delicate.py", cwd=folder).stdout)


def test_what_could_change_the_data_or_a_chosen_precision_is_left_out_with_the_reason(delicate):
    reasons = {row["id"]: row["reason"] for row in delicate["left_out"]}
    assert "BufferedReader" in reasons["input-stall"]
    assert "asks for full FP32" in reasons["fp32-matmul"]
    assert "chooses its own precision" in reasons["no-mixed-precision"]


def test_data_pipeline_gives_no_workers_to_a_dataset_with_an_open_file(tmp_path):
    report = json.loads(optimize("data-pipeline", support.WORKLOAD_SOURCES / "delicate.py", cwd=tmp_path).stdout)
    assert {trial["num_workers"] for trial in report["trials"]} == {0}
    assert any("No workers were added" in line and "BufferedReader" in line for line in report["headline"])


def test_data_pipeline_picks_more_workers():
    result = optimize("data-pipeline", SCRIPT)
    report = json.loads(result.stdout)
    assert report["input_stall"]["found"] and report["input_stall"]["batch_ns"] >= 8 * 15_000_000
    own, *others = report["trials"]
    assert (own["num_workers"], own["outcome"]) == (0, "as it is")
    (winner,) = (trial for trial in others if trial["outcome"] == "winner")
    assert winner["num_workers"] == report["winner"]["num_workers"] > 1
    for setting in ("num_workers", "pin_memory", "prefetch_factor"):
        assert len({trial[setting] for trial in others}) > 1
    assert not any(trial["persistent_workers"] for trial in others)
    assert f"up to {len(report['trials'])} times" in result.stderr


# With 16 layers, BF16 gains more over TF32 than its casts can cost on any host.
FP32_JOB = """
import sys, torch
layer, batch = torch.nn.Linear(1024, 1024, device="cuda"), torch.zeros(512, 1024, device="cuda")
if sys.argv[1] == "setting":
    torch.backends.cuda.matmul.allow_tf32 = False
for _ in range(30):
    hidden = torch.nn.Sequential(*[layer] * 16)(batch)
    (hidden.float() if sys.argv[1] == "cast" else hidden).sum().item()
"""


def on_fp32_job(folder, command, choice):
    (folder / "train.py").write_text(FP32_JOB)
    return json.loads(optimize(command, "--steps", "all", "train.py", choice, cwd=folder).stdout)


def test_a_fix_that_stops_itself_in_the_trial_is_left_out(tmp_path):
    reasons = {row["id"]: row["reason"] for row in on_fp32_job(tmp_path, "auto", "cast")["left_out"]}
    assert "train.py:8" in reasons["fp32-matmul"] and "train.py:8" in reasons["no-mixed-precision"]


def test_no_command_advises_against_a_chosen_precision(tmp_path):
    assert on_fp32_job(tmp_path, "precision", "none")["precision"]["recommended"] == "bf16"
    report = on_fp32_job(tmp_path, "precision", "setting")
    assert report["precision"]["recommended"] is None and not any(offer["code"] for offer in report["offers"])
    report = on_fp32_job(tmp_path, "scan", "setting")
    assert not {finding["id"] for finding in report["findings"]} & {"fp32-matmul", "no-mixed-precision"}
    assert "asks for full FP32" in report["headline"][-1]
