"""The HTML report's timeline, and the ways into it."""

import pytest

import kineto
from browser import SHIFT
from cluster import MS, Job
from html_page import TRACKS, assert_zooms, chart, follow, in_view_ns, loading_job, picture
from support import analyze


@pytest.fixture
def job(tmp_path):
    return loading_job(tmp_path / "job.json")


def test_calls_with_no_gpu_work_are_not_drawn_as_idle_time(show, tmp_path):
    calls = [kineto.event("cuda_runtime", "cudaMalloc", 1000 * at, 500) for at in range(1, 9)]
    page = show(kineto.write(tmp_path / "trace.json", calls))
    assert {row["kind"] for row in chart(page, "rows")} == {"calls"}
    assert "No GPU work was recorded" in page.texts("#timeline")[0]
    assert_zooms(page)


def test_a_step_leads_to_the_timeline(show, job):
    page = show(job)
    page.evaluate("document.querySelector('#steps .plot').focus()")
    page.press(*["ArrowRight"] * (chart(page, "layouts")[0]["first_step"] + 1), "Enter")
    assert in_view_ns(page) == pytest.approx(1.04 * 10e6, rel=0.01)


def test_a_finding_leads_to_the_gap_that_it_is_about(show, job):
    page, (finding, *_) = show(job), analyze(job)["findings"]
    assert finding["id"] == "input-stall"
    selected = follow(page, finding)
    assert selected.startswith("Idle: input waitTook5.99 ms") and "train.py:10" in selected
    assert in_view_ns(page) == 24e6
    assert {span["style"] for span in chart(page, "spans") if span["findings"] & 1} >= {"input", "call"}
    assert not any(span["findings"] & 1 for span in chart(page, "spans") if span["style"] == "matmul")


def test_a_straggler_leads_to_its_own_gap(show, tmp_path):
    job = Job(4)
    for _ in job.steps(20):
        job.load({2: 5 * MS})
        job.compute(10 * MS)
        job.collective()
    traces = job.save(tmp_path)
    (finding,) = (finding for finding in analyze(*traces)["findings"] if finding["id"] == "straggler")
    page = show(*traces)
    selected = follow(page, finding)
    assert selected.startswith("Idle: ") and "train.py:10" in selected
    assert page.each("#timeline select", "node.value")[0].startswith("rank 2 ")


def test_the_timelines_gaps_are_the_reports(show, tmp_path):
    trace = kineto.write(tmp_path / "trace.json", kineto.training_step())
    page, drawn = show(trace), {}
    rows = chart(page, "rows")
    for span in chart(page, "spans"):
        if rows[span["row"]]["kind"] == "idle":
            drawn[span["style"]] = drawn.get(span["style"], 0) + span["duration_ns"]
    assert drawn == {row["cause"]: row["total_ns"] for row in analyze(trace)["idle"]} != {}


def test_a_drag_pans_and_with_shift_it_zooms(show, job):
    page = show(job)
    (x, y), whole = page.middle(TRACKS), in_view_ns(page)

    def drag(modifiers):
        for kind, at in ("mousePressed", x), ("mouseMoved", x + 100), ("mouseReleased", x + 100):
            page.mouse(kind, at, y, button="left", clickCount=1, modifiers=modifiers)
        return in_view_ns(page), picture(page)

    zoomed, panned = drag(SHIFT), drag(0)
    assert whole / 12 < zoomed[0] == panned[0] < whole / 8
    assert zoomed[1] != panned[1]


def test_the_keyboard_is_enough(show, job):
    page = show(job)
    for _ in range(40):
        page.press("Tab")
        if page.texts(".primary:focus"):
            break
    page.press("Enter")
    assert page.texts(f"{TRACKS}:focus") and "input wait" in page.texts(".selection")[0]
    page.press("ArrowUp")
    assert page.texts(".selection strong") != ["Idle: input wait"]
    page.press("0", "w")
    assert in_view_ns(page) == pytest.approx(40e6 / 1.5, rel=0.02)
    page.evaluate("document.querySelector('.marks-banner button:last-child').focus()")
    page.press("Enter")
    assert page.each(".marks-banner", "node.hidden") == [True] and page.texts(f"{TRACKS}:focus")
