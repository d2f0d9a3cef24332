"""The HTML report's time tree."""

import itertools
import json

import pytest

import kineto
from cluster import MS, Job
from html_page import (
    chart,
    loading_job,
    ns_of,
    open_node,
    real,
)
from support import analyze


def tree_rows(page):
    """The level, label, time and share of each row of the time tree that is in view."""
    parts = "node.children[0].firstChild, node.children[2], node.children[3]"
    return page.each("[role=treeitem]", f"[+node.ariaLevel, ...[{parts}].map((part) => part.textContent)]")


def assert_children_sum_to_their_parent(page, step_ns):
    """Both the times, which have three digits, and the widths of the bars."""
    rows = [(0, "step", f"{step_ns} ns", "100%"), *tree_rows(page)]
    widths = [100, *page.each("[role=treeitem] .stacked-bar > div", "parseFloat(node.style.width)")]
    for index, (level, label, time, share) in enumerate(rows):
        below = itertools.takewhile(lambda other, level=level: rows[other][0] > level, range(index + 1, len(rows)))
        children = [other for other in below if rows[other][0] == level + 1]
        assert float(share[:-1]) == pytest.approx(widths[index], abs=0.051), label
        if children:
            assert sum(ns_of(rows[child][2]) for child in children) == pytest.approx(ns_of(time), rel=0.01), label
            assert sum(widths[child] for child in children) == pytest.approx(widths[index], rel=1e-4), label


@pytest.fixture
def job(tmp_path):
    return loading_job(tmp_path / "job.json")


def test_the_time_tree_opens_level_by_level(show, job):
    page = show(job)
    assert page.texts("#waterfall .titles > *") == ["The mean train step: 10.0 ms", "Time", "Of step"]
    assert {level for level, *_ in tree_rows(page)} == {1, 2}
    assert [2, "input wait", "5.99 ms", "59.9%"] in tree_rows(page)
    assert "the host was getting the next batch" in page.texts("[role=treeitem] .muted")
    for label in "input wait", "compute", "matmul":
        open_node(page, label)
    assert [3, "before train.py:10 in fetch", "5.99 ms", "59.9%"] in tree_rows(page)
    assert [4, kineto.GEMM, "1.00 ms", "10.0%"] in tree_rows(page)
    assert_children_sum_to_their_parent(page, 10_000_000)
    open_node(page, "GPU busy")
    assert tree_rows(page)[-1][:2] == [1, "GPU busy"]
    page.click("#waterfall .choices :nth-child(2)")
    assert page.texts("#waterfall h3") == ["The mean train step by phase: 10.0 ms"]


def test_the_time_tree_follows_the_aria_pattern(show, job):
    page = show(job)
    page.evaluate("document.querySelector('#waterfall .choices :last-child').focus()")
    for keys, *expected in [
        (["Tab"], "GPU idle", "1", "true"),
        (["ArrowRight"], "input wait", "2", "false"),
        (["ArrowRight"], "input wait", "2", "true"),
        (["ArrowDown", "ArrowRight"], "before train.py:10 in fetch", "3", None),
        (["ArrowLeft", "ArrowLeft"], "input wait", "2", "false"),
        (["Home", "Enter", "ArrowDown"], "GPU busy", "1", "true"),
        ([" ", "ArrowUp", "End"], "GPU busy", "1", "false"),
    ]:
        page.press(*keys)
        state = "[node.firstChild.firstChild.textContent, node.ariaLevel, node.ariaExpanded]"
        assert (
            page.each("[role=tree] > :focus", state) == page.each("[role=tree] > [tabindex='0']", state) == [expected]
        )
    assert page.each("[role=treeitem]", "`${node.ariaPosInSet}/${node.ariaSetSize}`") == ["1/2", "2/2"]


@pytest.mark.parametrize("name", ["dlrm-8gpu", "alexnet-syncs"])
def test_a_real_time_tree_is_the_reports(show, name):
    page, report = show(real(name)), analyze(real(name))
    for _ in range(2):
        for label in page.each("[aria-expanded=false]", "node.ariaLabel"):
            page.evaluate(f"document.querySelector('[aria-label=' + JSON.stringify({json.dumps(label)}) + ']').click()")
    assert {level for level, *_ in tree_rows(page)} == {1, 2, 3, 4}
    assert_children_sum_to_their_parent(page, report["limit"]["step_ns"])
    leaves = [node["ns"] for node in chart(page, "time_tree") if not node["child_count"]]
    assert leaves == [leaf["total_ns"] for leaf in report["time_tree"]]
    (busy,) = (share for _, label, _, share in tree_rows(page) if label == "GPU busy")
    assert busy in page.texts(".tiles strong")


def test_each_gpus_bar_is_of_the_trees_kind_of_step(show, tmp_path):
    job = Job(2)
    for _ in job.steps(20):
        job.load({1: 5 * MS})
        job.compute(10 * MS)
        job.collective()
    traces = job.save(tmp_path)
    page, report, expected = show(*traces), analyze(*traces), {}
    for leaf in report["time_tree"]:
        expected[leaf["path"][1]] = expected.get(leaf["path"][1], 0) + leaf["total_ns"]
    bar = [row for row in chart(page, "breakdown") if row["bar"] == f"rank {report['limit']['rank']}"]
    assert {row["category"]: row["ns"] for row in bar} == expected


def test_a_node_with_thousands_of_children_shows_a_few_at_a_time(show, tmp_path):
    events = [event for at in range(1, 5001) for event in kineto.launch(f"k{at}", 10 * at, 10 * at + 5, 3)]
    trace = kineto.write(tmp_path / "trace.json", events)
    page = show("--step-source", "marks", trace)
    open_node(page, "compute")
    open_node(page, "other")
    assert len(tree_rows(page)) < 30
    open_node(page, "4,988 more")
    assert [4, "4,888 more", "14.7 ms", "29.3%"] in tree_rows(page)
    assert_children_sum_to_their_parent(page, analyze("--step-source", "marks", trace)["limit"]["step_ns"])
    assert len(chart(page, "time_tree")) < 4200
