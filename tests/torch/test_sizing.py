"""`zernel optimize batch-size` and `checkpoint`, judged by PyTorch's own allocator on the simulated GPU."""

import json
import subprocess

import pytest

import support

ZERNEL = support.ANALYZER.with_name("zernel")
UNTOUCHED = {"SIMGPU_KERNEL_NS": 0, "SIMGPU_MAX_MOVED_MIB": 1, "HF_HUB_OFFLINE": 1}
SMALL = {"hidden_size": 512, "num_hidden_layers": 4, "num_attention_heads": 8, "intermediate_size": 1376}

# Those with a name are sized by it, and built from transformers' defaults, which are the published dimensions.
NAMED = {
    "gpt2": {"model_type": "gpt2"},
    "bert-base": {"model_type": "bert"},
    "vit-base": {"model_type": "vit", "num_labels": 1000},
    "t5-small": {"model_type": "t5", "decoder_start_token_id": 0},
    "resnet50": {"model_type": "resnet", "num_labels": 1000},
}
CONFIGS = {
    "llama": SMALL | {"model_type": "llama"},
    "shared-heads": SMALL | {"model_type": "llama", "num_key_value_heads": 2, "vocab_size": 1000},
}
MODELS = ["gpt2", "bert-base", "llama", "vit-base"]


@pytest.fixture(scope="module")
def judge():
    """Runs a case of peak_memory.py. All of them share one process."""
    command = [support.SIMGPU, support.torch_python(), support.WORKLOAD_SOURCES / "peak_memory.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=support.environment(UNTOUCHED), **pipes) as process:

        def measure(model, **case):
            print(json.dumps({"config": (NAMED | CONFIGS)[model]} | case), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield measure


@pytest.fixture
def estimate(tmp_path):
    def run(model, command="batch-size", **case):
        if model in CONFIGS:
            (tmp_path / "config.json").write_text(json.dumps(CONFIGS[model]))
            model = tmp_path
        options = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in ({"gpu_memory": "80G"} | case).items()
            if value
        ]
        return json.loads(support.run(ZERNEL, "optimize", command, model, "--format=json", *options).stdout)

    return run


@pytest.mark.parametrize("amp", [False, True])
@pytest.mark.parametrize("batch", [2, 24])
@pytest.mark.parametrize("model", MODELS)
def test_the_estimate_is_near_the_true_peak(judge, estimate, model, batch, amp):
    truth, report = judge(model, batch=batch, amp=amp), estimate(model, batch=batch, amp=amp)
    assert report["model"]["parameters"] == report["model"]["trained_parameters"] == truth["parameters"]
    assert report["estimate"]["allocated_bytes"] == pytest.approx(truth["allocated"], rel=0.05)
    assert report["estimate"]["reserved_bytes"] == pytest.approx(truth["reserved"], rel=0.15)


@pytest.mark.parametrize(
    ("model", "case"),
    [
        ("t5-small", {"amp": True, "seq_len": 256}),
        ("resnet50", {}),
        ("shared-heads", {}),
        ("shared-heads", {"amp": True, "checkpointing": True}),
        ("shared-heads", {"lora": 8, "weight_bits": 16}),
        ("llama", {"inference": True}),
        ("llama", {"optimizer": "sgd-momentum", "seq_len": 8}),
        ("bert-base", {"labels": 3, "seq_len": 128}),
    ],
)
def test_other_architectures_and_options_are_near_too(judge, estimate, model, case):
    truth = judge(model, batch=16, **case)["allocated"]
    assert estimate(model, batch=16, **case)["estimate"]["allocated_bytes"] == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize(("gib", "amp"), [(6, False), (16, True)])
@pytest.mark.parametrize("model", MODELS)
def test_the_safe_size_fits_and_the_largest_is_near_the_limit(judge, estimate, model, gib, amp):
    report = estimate(model, amp=amp, gpu_memory=f"{gib}G")
    sizes, context_bytes = report["estimate"], report["parts"][-1]["most_bytes"]
    case = {"amp": amp, "limit_bytes": (gib << 30) - context_bytes}
    assert 0 < sizes["safe"] <= sizes["recommended"] <= sizes["largest"]
    assert judge(model, batch=sizes["safe"], keeps_outputs=True, **case)["fits"]
    assert not judge(model, batch=int(1.15 * sizes["largest"]) + 1, **case)["fits"]


def test_what_checkpointing_saves_a_model_is_what_pytorch_saves(judge, estimate):
    plain, checkpointed = (judge("bert-base", batch=16, checkpointing=on)["allocated"] for on in (False, True))
    verdict = estimate("bert-base", "checkpoint", batch=16, gpu_memory="8G")["checkpoint"]
    assert verdict["needed"] and verdict["reaches_target"]
    assert verdict["gain_bytes"] == pytest.approx(plain - checkpointed, rel=0.05)


def judge_job(*arguments, memory_mib=4096):
    command = ["optimize", "checkpoint", "--format=json", "--steps=all", "--python", support.torch_python()]
    script = support.WORKLOAD_SOURCES / "deep_encoder.py"
    env = {"SIMGPU_MEMORY_MIB": memory_mib, "SIMGPU_MAX_MOVED_MIB": 1}
    return json.loads(support.simulate(ZERNEL, *command, script, *arguments, env=env).stdout)


def test_a_job_is_told_what_checkpointing_would_save_and_then_that_it_is_in_use():
    before, after = judge_job(memory_mib=3584), judge_job("--checkpoint", memory_mib=3584)
    advice, outcome = before["checkpoint"], after["checkpoint"]
    assert (advice["in_use"], advice["needed"], advice["reaches_target"], advice["blocks"]) == (False, True, True, 8)
    assert (outcome["in_use"], outcome["needed"]) == (True, False)
    saved_bytes = advice["peak_bytes"] - outcome["peak_bytes"]
    assert advice["gain_low_bytes"] < saved_bytes < advice["gain_high_bytes"]
    assert advice["gain_bytes"] == pytest.approx(saved_bytes, rel=0.15)
    assert advice["cost_ns"] > 0 and outcome["cost_ns"] > 0
    assert "use_reentrant=False" in before["code"][0]["code"] and "code" not in after


def test_a_job_that_runs_out_of_memory_is_judged_and_keeps_its_own_options():
    report = judge_job("--batch", 64)
    assert report["checkpoint"]["needed"] and report["checkpoint"]["reaches_target"] is None
    assert "ran out of memory" in report["headline"][0]
