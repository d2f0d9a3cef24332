"""Traces that the shim wrote of the GPU kit's jobs on an H100. The expected figures are from the jobs' source, or from
the kit's reference CUPTI client in another run of the same job."""

import pytest

import support

FIXTURES = support.REPO / "tests" / "fixtures" / "h100"


def analyze(name):
    return support.analyze(FIXTURES / f"{name}.zst")


def total(rows, key):
    return sum(row[key] for row in rows)


def test_training_has_the_ops_that_cupti_counted():
    report = analyze("train")
    uploads = [row for row in report["transfers"] if row["direction"] == "HtoD"]
    assert total(report["kernels"], "count") == 990
    assert total(report["kernels"], "total_ns") == pytest.approx(55_138_682, rel=0.01)
    assert (total(uploads, "count"), total(uploads, "bytes")) == (25, 17_364_896)
    assert (report["memsets"]["count"], report["memsets"]["bytes"]) == (160, 330_720)
    assert report["health"]["complete"]
    assert not report["simulated"]


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("train", 10),
        ("compiled", 10),  # Inductor's autotuning makes most of its launches
        ("exposed-copy-before", 24),
        ("exposed-copy-after", 24),  # the uploads run many steps ahead of the kernels
    ],
)
def test_each_training_step_is_found(name, steps):
    assert [(row["index"], row["kind"]) for row in analyze(name)["steps"]] == [(i, "train") for i in range(steps)]


def test_attention_is_unfused_though_no_grid_shows_a_batch():
    (finding,) = analyze("unfused-attention-before")["findings"]
    assert (finding["id"], finding["line"]) == ("unfused-attention", 55)
    assert "unfused-attention" not in [row["id"] for row in analyze("unfused-attention-after")["findings"]]


def test_overlapping_the_uploads_saves_what_was_predicted():
    before, after = analyze("exposed-copy-before"), analyze("exposed-copy-after")
    (finding,) = before["findings"]
    achieved_ns = before["limit"]["step_ns"] - after["limit"]["step_ns"]
    assert finding["id"] == "exposed-copy"
    assert finding["saving_low_ns"] <= achieved_ns <= finding["saving_high_ns"]
    assert after["findings"] == []
