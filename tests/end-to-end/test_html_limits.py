"""The HTML report on hostile names, huge traces and absurd figures."""

import json
import re

import pytest

import extremes
import kineto
from html_page import HOSTILE, chart, loading_job, open_node, sections
from support import ANALYZER, analyze, run


@pytest.fixture
def job(tmp_path):
    return loading_job(tmp_path / "job.json")


def test_names_stay_text(show, tmp_path):
    """Each is the name of a kernel, a range, a function and a file, and all together name the GPU and the trace."""
    events = []
    for place in range(len(HOSTILE)):
        at, name = 1000 * (place + 1), f"@{place}@"
        events += [kineto.event("python_function", f"{name}.py(1): {name}", at, 90)]
        events += [kineto.event("user_annotation", name, at + 1, 80), *kineto.launch(name, at + 2, at + 9, 900 - place)]
    text = json.dumps({"traceEvents": events, "deviceProperties": [{"id": 0, "name": "@0@@1@"}]}).encode()
    for place, name in enumerate(HOSTILE):
        text = text.replace(
            b"@%d@" % place, json.dumps(name.decode("latin-1"), ensure_ascii=False)[1:-1].encode("latin-1")
        )
    trace = tmp_path / "<img src=x onerror=alert(1)>\x1b.json"
    trace.write_bytes(text)
    valid = [name.decode(errors="replace") for name in HOSTILE]
    printable = [re.sub("[\x00-\x1f\u202e]", "\ufffd", name) for name in valid]

    page = show(trace)
    assert page.each("[data-table=kernels] td[title]", "node.title") == printable
    assert page.each(".flame button", "node.ariaLabel")[1:7] == printable
    assert page.texts("#name") == ["<img src=x onerror=alert(1)>\ufffd.json"]
    open_node(page, "compute")
    open_node(page, "other")
    assert page.each("[aria-level='4'] .label", "node.title") == printable
    assert "</script><script>" in page.texts("[aria-level='4']")[0]
    page.type("#timeline input", "</script>")
    page.press("Enter")
    assert "</script>" in page.texts(".selection")[0]
    assert (len(page.texts("script")), page.texts("img")) == (2, [])
    assert page.path.read_text().replace("\n", "").isprintable()

    assert [kernel["name"] for kernel in analyze(trace)["kernels"]] == valid
    text, markdown = (
        run(ANALYZER, "--format", form, "--section", "all", trace).stdout for form in ("text", "markdown")
    )
    assert (text + markdown).replace("\n", "").isprintable()
    assert "<" not in re.sub(r"\\.", "", markdown)


def test_the_page_may_fetch_nothing(show, job):
    page = show(job)
    assert page.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"
    assert "Content Security Policy" in json.dumps(page.complaints)
    page.open(page.path)


def test_a_long_step_is_shown_in_outline(show, tmp_path):
    events = [event for at in range(1, 50_000) for event in kineto.launch("k", 10 * at, 10 * at + 5, 3)]
    (tmp_path / "trace.json").write_text(json.dumps(events))
    page = show("--step-source", "marks", tmp_path / "trace.json")
    assert "are merged" in page.texts("#timeline")[0]
    rows = chart(page, "rows")
    kernels = [span for span in chart(page, "spans") if rows[span["row"]]["kind"] == "stream"]
    assert sum(span["count"] for span in kernels) == 49_999 > len(kernels)
    assert sum(span["covered_ns"] or span["duration_ns"] for span in kernels) == 49_999 * 3000


def test_many_long_names_are_cut_to_fit(show, tmp_path):
    events = [kineto.event("user_annotation", f"{'k' * at}{'<' * 3000}", 10 * at, 5) for at in range(1, 700)]
    page = show(kineto.write(tmp_path / "trace.json", events + kineto.launch("k", 1, 6, 1)))
    assert {name[-1] for name in page.each("[data-table=ranges] td[title]", "node.title")} == {"…"}
    assert "699 rows" in page.texts("[data-table=ranges] summary")[0]


def test_a_thousand_ranks_fit(show, tmp_path):
    (tmp_path / "run").mkdir()
    for rank in range(1024):
        document = kineto.training_step(rank)
        document["distributedInfo"]["world_size"] = 1024
        kineto.write(tmp_path / "run" / f"{rank}.json", document)
    assert len(show(tmp_path / "run").texts(".heat-grid span")) == 1024


@pytest.mark.parametrize("seed", range(4))
def test_absurd_figures_can_be_drawn(show, tmp_path, seed):
    page = show(extremes.export(seed, steps=7, processes=1 + seed).write(tmp_path / "report.sqlite"))
    assert "timeline" in sections(page)
    assert not re.search("NaN|undefined|Infinity", page.texts("main")[0])
