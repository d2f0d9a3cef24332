"""The HTML report's lanes of threads' states, and its flame graph of what ran while the GPU was idle."""

import re

import pytest

from html_page import HOSTILE, TRACKS, chart, follow, open_node
from sampled_job import MAIN, MS, STEP_MS, STEPS, UPLOADER, SampledJob, State, stack
from support import ANALYZER, analyze, run


def lanes(page):
    """The rows of the first layout, each with its spans."""
    rows = [row | {"spans": []} for row in chart(page, "rows")]
    for span in chart(page, "spans"):
        rows[span["row"]]["spans"].append(span)
    return [row for row in rows if row["layout"] == 0]


def labels(page, group):
    return [row["label"] for row in lanes(page) if row["group"] == group]


def point_at(page, thread, ms):
    """Returns the place of this time in a thread's lane, in pixels from the corner of the tracks."""
    rows, box = lanes(page), page.box(TRACKS)
    index = next(index for index, row in enumerate(rows) if row["kind"] == "states" and row["number"] == thread)
    groups = len({row["group"] for row in rows[: index + 1]})
    left = 190
    x = left + (box["width"] - left) * ms * MS / chart(page, "layouts")[0]["duration_ns"]
    return x, 22 + 22 * groups + 20 * index + 16


def hover(page, thread, ms):
    page.middle(TRACKS)
    (x, y), box = point_at(page, thread, ms), page.box(TRACKS)
    page.mouse("mouseMoved", box["x"] + x, box["y"] + y)
    return page.texts("#tooltip:not([hidden]) :is(strong, dd)")


def test_a_threads_states_lie_under_its_calls(show, tmp_path):
    rows = lanes(show(SampledJob().write(tmp_path)))
    assert [(row["group"], row["label"] or row["kind"]) for row in rows[-5:]] == [
        ("MainThread (thread 100)", "ranges"),
        ("MainThread (thread 100)", "calls"),
        ("MainThread (thread 100)", "states"),
        ("Other threads", "uploader"),
        ("Worker processes", "pid 200"),
    ]
    assert [(span["start_ns"] / MS, span["duration_ns"] / MS, span["style"]) for span in rows[-3]["spans"]] == [
        span for at in range(0, 4 * STEP_MS, STEP_MS) for span in [(at, 20, "sleeping"), (at + 20, 10, "gil_wait")]
    ]


def test_pointing_at_a_lane_gives_the_state_the_line_and_the_gils_holder(show, tmp_path):
    page = show(SampledJob().write(tmp_path))
    main, uploader = "MainThread (thread 100)", "uploader (thread 101)"
    assert hover(page, MAIN, 10) == ["Sleeping", main, "20.0 ms", "train.py:7 in log"]
    assert hover(page, MAIN, 25) == ["Waiting for the GIL", main, "10.0 ms", uploader, "train.py:8 in log"]
    assert hover(page, UPLOADER, 25) == ["Running", uploader, "10.0 ms", "train.py:32 in upload"]
    assert hover(page, 200, 25)[:2] == ["Waiting for a file", "MainThread (thread 200) of worker 200"]
    assert hover(page, MAIN, 40) == []


def luminance(colour):
    """This is WCAG 2's relative luminance."""
    linear = [
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in (c / 255 for c in colour)
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_each_state_is_painted_in_its_own_colour_of_the_legend(show, tmp_path, scheme):
    job = SampledJob()
    for step in range(STEPS):
        for state in State:
            job.sample(job.start_ms(step) + 4 * state, 4, 300, "varied", state.name, stack("work", 1))
    page = show(job.write(tmp_path), scheme=scheme)
    swatches = page.each("#timeline .swatch", "[node.parentNode.textContent, node.style.background]")
    legend = {name: tuple(map(int, re.findall(r"\d+", colour))) for name, colour in swatches if "thread: " in name}
    assert len(set(legend.values())) == len(State)
    (lane,) = (row for row in lanes(page) if row["label"] == "varied")
    _, y = point_at(page, 300, 0)
    (line,) = page.each(TRACKS, f"[...node.getContext('2d').getImageData(0, {y}, node.width, 1).data]")
    for span in lane["spans"][: len(State)]:
        x, _ = point_at(page, 300, span["start_ns"] / MS + 2)
        pixel = tuple(line[4 * int(x) :][:3])
        assert pixel == legend[f"thread: {span['name']}"]
        assert (luminance(pixel) + 0.05) / (luminance((0x10, 0x15, 0x1F)) + 0.05) > 4.5  # The label can be read.


def test_idle_pools_get_no_lanes(show, tmp_path):
    job = SampledJob()
    for thread in range(300, 400):
        job.throughout(thread, "pool", "lock_wait")
    job.throughout(400, "native", "running")
    job.throughout(401, "monitor", "lock_wait", stack("watch", 60))
    job.throughout(402, "QueueFeederThread", "lock_wait", stack("feed", 70), child=200)
    page = show(job.write(tmp_path))
    assert labels(page, "Other threads") == ["uploader", "native", "monitor"]
    assert labels(page, "Worker processes") == ["pid 200"]
    assert "Left out: 101 threads not seen at work." in page.texts("#timeline")[0]


def test_the_busiest_of_many_threads_and_workers_get_the_lanes(show, tmp_path):
    job = SampledJob()
    for thread in range(300, 400):
        job.throughout(thread, "spinner", "running")
    for pid in range(1000, 1200):
        job.throughout(pid, "MainThread", "sleeping" if pid == 1150 else "pipe_wait", stack("load", 80), child=pid)
    page = show(job.write(tmp_path))
    threads, workers = labels(page, "Other threads"), labels(page, "Worker processes")
    assert threads == ["uploader"] + ["spinner"] * 11
    assert len(workers) == 12 and {"pid 200", "pid 1150"} < set(workers)
    assert "no room for 278 less busy threads" in page.texts("#timeline")[0]


def test_very_many_samples_are_merged_and_keep_their_time(show, tmp_path):
    job, count = SampledJob(), 50_000
    for at in range(count):
        job.sample(job.start_ms(1) + at * 0.0008, 0.0008, 300, "restless", ("running", "cpu_wait")[at % 2])
    page = show(job.write(tmp_path))
    (restless,) = (row["spans"] for row in lanes(page) if row["label"] == "restless")
    assert sum(span["count"] for span in restless) == count > len(restless)
    assert sum(span["covered_ns"] or span["duration_ns"] for span in restless) == 40 * MS


def test_a_finding_marks_the_samples_at_its_line(show, tmp_path):
    trace = SampledJob().write(tmp_path)
    page, findings = show(trace), analyze(trace)["findings"]
    spans = [span for row in lanes(page) if row["kind"] == "states" for span in row["spans"]]
    marked = {
        finding["id"]: {(span["style"], span["site"]) for span in spans if span["findings"] >> index & 1}
        for index, finding in enumerate(findings)
    }
    assert marked["host-work"] == {("sleeping", "train.py:7 in log")}
    assert marked["gil-contention"] == {("running", "train.py:32 in upload")}
    assert "train.py:7 in log" in follow(page, findings[0])


def test_the_time_tree_opens_from_a_cause_to_a_thread_and_its_line(show, tmp_path):
    page = show(SampledJob().write(tmp_path))
    open_node(page, "GIL wait")
    open_node(page, "uploader: running")
    rows = page.each("[role=treeitem]", "[node.ariaLevel, node.ariaLabel.split(/: \\d/)[0]]")
    first = rows.index(["2", "GIL wait"])
    assert rows[first + 1 : first + 3] == [["3", "uploader: running"], ["4", "at train.py:32 in upload"]]
    bars = page.each("[role=treeitem] .stacked-bar > div", "node.style.cssText")
    assert bars[first] == bars[first + 1] == bars[first + 2]


def test_the_time_tree_says_which_time_beside_the_threads_was_not_sampled(show, tmp_path):
    def remarks(job, folder):
        trace = job.write(tmp_path / folder)
        rows = [row["label"] for row in chart(show(trace), "time_tree") if row["meaning"] == "not sampled"]
        text = run(ANALYZER, "--section", "time_tree", trace).stdout
        assert re.findall(r"(?:before|at) .*(?=: not sampled)", text) == rows
        return rows

    job = SampledJob()
    job.rows["stack_samples"] = [row for row in job.rows["stack_samples"] if row["start_ns"] < job.start_ms(6) * MS]
    assert remarks(job, "half") == ["before train.py:20 in step"]
    job = SampledJob()
    job.rows["stack_samples"] = []
    assert remarks(job, "none") == []


def test_every_cause_of_idle_time_has_a_colour_of_its_own(show, tmp_path):
    page = show(SampledJob().write(tmp_path))
    colours = dict(re.findall(r'^  (\w+): "(#\w+)",$', page.path.read_text(), re.MULTILINE))
    causes = [row["key"] for row in chart(page, "categories") if row["idle"]]
    assert len({colours[cause] for cause in causes}) == len(causes)


IDLE_TITLE = ["Flame graph: what ran while the GPU was idle"]


def test_a_mostly_idle_job_opens_on_what_ran_meanwhile(show, tmp_path):
    page = show(SampledJob().write(tmp_path))
    assert page.texts("#flame h2") == IDLE_TITLE
    whole = page.box(".flame")["width"]
    for function, leaf, share in ("log", "idle: host, sleeping", 2 / 3), ("upload", "idle: gil, running", 1 / 3):
        caller, last = (page.box(f".flame [aria-label='{name}']") for name in (function, leaf))
        assert (caller["x"], caller["width"]) == (last["x"], pytest.approx(share * whole, rel=0.01))
    assert "read_row" not in page.each(".flame button", "node.ariaLabel")  # The GPU did not wait for the worker.
    swatches = dict(page.each("#flame .swatch", "[node.parentNode.textContent, node.style.background]"))
    assert page.each(".flame [aria-label^='idle: gil']", "node.style.background") == [swatches["idle: GIL wait"]]


def test_a_button_leads_from_a_busy_jobs_time_tree_to_what_ran_while_idle(show, tmp_path):
    page = show(SampledJob(kernel_ms=100).write(tmp_path))
    assert page.texts("#flame h2") == ["Flame graph: what launched the GPU's work"]
    assert page.box("#flame")["top"] > 900
    page.click("#waterfall .primary")
    assert page.texts("#flame:focus h2") == IDLE_TITLE and 0 < page.box("#flame")["top"] < 700


def test_samples_with_no_state_still_show_what_ran(show, tmp_path):
    job = SampledJob()
    for row in job.rows["stack_samples"]:
        row.update(state=State.unknown, gil_holder=0)
    page = show(job.write(tmp_path))
    assert page.texts("#flame h2") == IDLE_TITLE
    assert "log" in page.each(".flame button", "node.ariaLabel")


def test_threads_names_stay_text(show, tmp_path):
    names = [name.decode(errors="surrogateescape") for name in [*HOSTILE, b"%s%n", b"constructor"]]
    job = SampledJob(uploader=names[0])
    for thread, name in enumerate(names[1:], 300):
        job.throughout(thread, name, "running", stack("work", 1))
    job.throughout(400, "x" * 100_000, "running", child=200)
    job.throughout(401, "", "running")
    page = show(job.write(tmp_path))
    printable = [re.sub("[\x00-\x1f\u202e\udc80-\udcff]", "\ufffd", name) for name in names]
    assert labels(page, "Other threads") == [*printable, "Thread 401"]
    assert f"{printable[0]} (thread 101)" in hover(page, MAIN, 25)
    assert hover(page, 300, 25)[1] == f"{printable[1]} (thread 300)"
    assert len(hover(page, 400, 25)[1]) < 400
    open_node(page, "GIL wait")
    assert f"{printable[0]}: running" in page.texts("[aria-level='3'] .label")
    page.type("#timeline input", "</script><script>")
    page.press("Enter")
    assert printable[0] in page.texts(".selection")[0]
    assert (len(page.texts("script")), page.texts("img")) == (2, [])
    assert page.path.read_text().replace("\n", "").isprintable()
