"""Replay and --what-if, on recordings from real GPUs and on made-up ones."""

import json

import pytest

import kineto
from recordings import notes, synthetic
from support import ANALYZER, analyze, run, shared

DECLINED = {"kineto/graphs-triton-a100.json.gz": "no known reason", "nsys/pinned-streams.sqlite.gz": "misses"}
HOST_RULES = {"hidden-sync", "launch-bound", "input-stall"}


def real(name):
    return shared("traces", "kineto", f"{name}.json.gz")


def speed_up(name, change):
    replay = analyze("--what-if", change, real(name))["replay"]
    return replay["replayed_ns"] / replay["predicted_ns"]


def test_real_traces_replay_closely_or_decline_and_get_their_findings():
    for name, verdict in json.loads(shared("traces", "verdicts.json").read_text()).items():
        report = analyze("--what-if", "host=2x", shared("traces", name))
        replay, found = report["replay"], [finding["id"] for finding in report["findings"]]
        assert len(found) == len(set(found)), name
        assert set(verdict["fire"]) & HOST_RULES <= set(found), name
        assert not set(verdict["silent"]) & HOST_RULES & set(found), name
        if name in DECLINED or not report["devices"]:
            assert not replay["trusted"] and replay["predicted_ns"] is None, name
            assert DECLINED.get(name, "no ") in replay["reason"]
        else:
            assert replay["trusted"], name
            assert replay["replayed_ns"] == pytest.approx(replay["measured_ns"], rel=0.025), name


def test_fixing_the_loader_predicts_the_run_with_workers():
    before = analyze("--what-if", "fix=input-stall", real("resnet50-workers0"))
    replay = before["replay"]
    assert replay["predicted_ns"] == pytest.approx(127e6, rel=0.08)
    assert replay["predicted_low_ns"] <= 127e6 <= replay["predicted_high_ns"]
    assert (before["findings"][0]["id"], before["findings"][0]["line"]) == ("input-stall", 44)


def test_faster_kernels_help_only_where_the_gpu_is_the_limit():
    assert 1.85 <= speed_up("ns-epoch-v100", "kernels=2x") <= 2.0
    assert speed_up("ddp-a100", "kernels=2x") == pytest.approx(1, abs=0.02)


@pytest.fixture
def step(tmp_path):
    return kineto.write(tmp_path / "step.json", kineto.training_step())


def test_changes_combine_however_they_are_given(step):
    one = analyze("--what-if", "kernels=2x", step)["replay"]
    both = analyze("--what-if", "kernels=2x", "--what-if", "host=2", step)["replay"]
    assert both["predicted_ns"] < one["predicted_ns"] < one["replayed_ns"]
    assert analyze("--what-if", "kernels=2x,host=2", step)["replay"] == both
    assert analyze("--what-if", "kernels=2X, host=2", step)["replay"]["predicted_ns"] == both["predicted_ns"]
    assert analyze(step)["replay"]["predicted_ns"] is None


def test_a_what_if_says_what_a_name_took_and_what_limits_the_job_next(step):
    (sentence,) = (line for line in analyze("--what-if", "*=0.001x", step)["headline"] if line.startswith("What if"))
    for words in ("times as slow", "with 100.0% of kernel time", "Then kernels would be"):
        assert words in sentence


def test_a_fix_with_nothing_to_change_says_so(step):
    report = analyze("--what-if", "fix=input-stall", step)
    assert report["replay"]["predicted_ns"] == report["replay"]["replayed_ns"]
    assert any("has nothing to change" in sentence for sentence in report["headline"])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("kernels", "kernels=2x"),
        ("kernels=fast", "kernels=2x"),
        ("=2x", "kernels=2x"),
        ("host=2x,", "kernels=2x"),
        ("host=0x10", "kernels=2x"),
        ("host=0x", "a speed from"),
        ("host=nanx", "a speed from"),
        ("fix=everything", "input-stall"),
        ("no_such_kernel=2x", "matches no kernel"),
        ("fft=2x", "matches no kernel"),
    ],
)
def test_a_bad_change_is_refused(step, change, words):
    assert words in run(ANALYZER, "--what-if", change, step, status=2).stderr


def test_a_long_run_with_no_steps_is_judged_on_a_bounded_stretch(tmp_path):
    job = synthetic(tmp_path / "job.zst", 1_000_000)
    one, two = (analyze("--step-source", "marks", "--step-range", "none", "--threads", n, job) for n in (1, 2))
    assert one["replay"]["trusted"] and one["replay"]["steps"] == 0
    assert one["replay"]["window_ns"] < 0.3 * one["devices"][0]["span_ns"]
    assert (one["replay"], one["findings"]) == (two["replay"], two["findings"])


def test_ranks_past_the_room_for_windows_are_named_and_can_be_selected(tmp_path):
    jobs = [synthetic(tmp_path / f"{rank}.zst", 250_000, rank=rank, world_size=6) for rank in range(6)]
    whole_span = ("--step-source", "marks", "--step-range", "none")
    report = analyze(*whole_span, *jobs)
    assert len({device["rank"] for device in report["devices"]}) == 6
    assert "cover only the first 5 processes" in notes(report)
    assert report["replay"]["trusted"] and report["replay"]["rank"] < 5
    last = analyze(*whole_span, "--rank", 5, *jobs)
    assert (last["replay"]["trusted"], last["replay"]["rank"]) == (True, 5)
    assert "cover only" not in notes(last)
