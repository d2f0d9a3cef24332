"""Unannotated PyTorch jobs get their steps, and planted stalls are put at their lines."""

import pytest

import support

PROGRAM = support.WORKLOAD_SOURCES / "stepping.py"
STEPS, MICRO_BATCHES, EVAL_BATCHES, SLEEP_NS = 12, 3, 4, 20_000_000


def trace(folder, job):
    return support.trace(folder, support.torch_python(), PROGRAM, job, env={"HF_HUB_OFFLINE": 1})


def line_with(comment):
    (number,) = (i for i, line in enumerate(PROGRAM.read_text().splitlines(), start=1) if line.endswith(comment))
    return number


@pytest.fixture(scope="module")
def accumulating(tmp_path_factory):
    return trace(tmp_path_factory.mktemp("accumulate"), "accumulate").report()


def test_accumulated_micro_batches_are_one_step_and_evaluation_is_apart(accumulating):
    half = ["train"] * (STEPS // 2)
    assert [step["kind"] for step in accumulating["steps"]] == half + ["eval"] * EVAL_BATCHES + half
    assert accumulating["steps"][0]["warm_up"]
    phases = {row["phase"] for row in accumulating["waterfall"] if row["kind"] == "train"}
    # On a busy machine, any line may take long enough to be sampled as host work.
    assert phases - {"host"} == {"input", "upload", "forward", "backward", "optimizer", "sync"}


def test_a_sleep_in_the_dataset_is_input_wait_at_its_line(accumulating):
    waited = next(row for row in accumulating["idle_sites"] if row["cause"] == "input")
    assert waited["line"] == line_with("# waits for input")
    assert waited["total_ns"] >= 0.95 * (STEPS * MICRO_BATCHES - 1) * SLEEP_NS


def test_item_empties_the_queue_at_its_line(accumulating):
    refills = {row["line"]: row["count"] for row in accumulating["idle_sites"] if row["cause"] == "refill"}
    assert refills[line_with("# empties the queue")] >= STEPS * MICRO_BATCHES // 2


def test_a_trainer_with_padding_that_varies_and_a_log_interval(tmp_path):
    assert [step["kind"] for step in trace(tmp_path, "trainer").report()["steps"]] == ["train"] * STEPS


def test_generation_splits_into_prefill_and_decode(tmp_path):
    traced = trace(tmp_path, "generate")
    truth = ["decode" if length == "1" else "prefill" for length in traced.stdout.split()]
    assert truth.count("prefill") == 3 < truth.count("decode")

    report = support.analyze("--decode-tokens", 2, traced.trace)
    assert [step["kind"] for step in report["steps"]] == truth
    assert all((group["tokens_per_second"] is None) == (group["kind"] == "prefill") for group in report["step_groups"])
    (requests,) = (row for row in report["idle"] if row["cause"] == "requests")
    assert requests["total_ns"] >= 2 * 300_000_000
    assert requests["steady_ns"] == 0
