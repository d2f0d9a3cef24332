"""The HTML report, used in Chromium as a person would use it. No page may log anything or ask for anything."""

import itertools
import json
import re

import pytest

import audit
import extremes
import kineto
import support
from browser import CONTROL, SHIFT, Browser
from cluster import MS, Job
from recordings import synthetic
from support import ANALYZER, analyze, run

ZERNEL = ANALYZER.with_name("zernel")
MOST_BYTES = 10_000_000
TRACKS = "#timeline .tracks"
DATA = re.compile(r'(?<=id="data">).*?(?=</script>)', re.DOTALL)

# The host waits for every kernel, so that it has a finding.
JOB = """
    cuda.use_device()
    forward, update = cuda.kernel("_Z7forwardPf"), cuda.kernel("update")
    weights = cuda.allocate(8 << 20)
    for _ in range(12):
        for _ in range(6):
            cuda.launch(forward, 400)
        cuda.launch(update)
        cuda.synchronize()
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """show(*arguments) opens the page that a zernel command writes."""
    path = tmp_path / "report.html"

    def show(*arguments, command="analyze", **window):
        run(ZERNEL, *command.split(), "--format", "html", "-o", path, *arguments, cwd=tmp_path)
        assert path.stat().st_size < MOST_BYTES
        browser.open(path, **window)
        browser.path = path
        return browser

    yield show
    if path.exists():  # A test that was skipped has opened no page.
        assert browser.complaints == []
        assert browser.requests == [path.as_uri()]


def real(name):
    (path,) = support.shared("traces", "kineto").glob(name + "*")
    return path


def loading_job(path, loading=6000, steps=12):
    """Each step waits for its batch, uploads it, and runs three kernels. Times are microseconds."""
    events, length = [kineto.memory(900, 1 << 20, Addr=4096, **{"Total Allocated": 1 << 20})], loading + 4000
    for step in range(steps):
        start = 1000 + step * length
        at, upload = start + loading, "Memcpy HtoD (Pinned -> Device)"
        events += [
            kineto.event("user_annotation", f"ProfilerStep#{step}", start, length),
            kineto.event(
                "user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", start, loading - 9
            ),
            kineto.event("python_function", "train.py(10): fetch", at - 1, 6),
            kineto.event("cuda_runtime", "cudaMemcpyAsync", at, 4, correlation=at),
            kineto.event("gpu_memcpy", upload, at + 5, 95, 7, device=0, stream=7, correlation=at, bytes=1 << 20),
            kineto.event("python_function", "train.py(19): forward", at + 9, 30),
            *kineto.launch(kineto.GEMM, at + 10, at + 100, 1000),
            *kineto.launch("wgrad_kernel", at + 20, at + 1100, 2000),
            *kineto.launch("multi_tensor_apply_kernel", at + 30, at + 3100, 900),
        ]
    return kineto.write(path, {"traceEvents": events, "deviceProperties": [{"id": 0, "name": "NVIDIA A100"}]})


@pytest.fixture
def job(tmp_path):
    return loading_job(tmp_path / "job.json")


def sections(page):
    return page.each("main > section", "node.id")


def ns_of(text):
    value, unit = text.split()[:2]
    return float(value) * 1000 ** ["ns", "us", "ms", "s"].index(unit)


def in_view_ns(page):
    return ns_of(page.texts("#timeline .extent")[0])


def tree_rows(page):
    """The level, label, time and share of each row of the time tree that is in view."""
    parts = "node.children[0].firstChild, node.children[2], node.children[3]"
    return page.each("[role=treeitem]", f"[+node.ariaLevel, ...[{parts}].map((part) => part.textContent)]")


def open_node(page, label):
    page.click(f"[role=treeitem][aria-label^={json.dumps(label + ':')}]")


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


def picture(page):
    return page.each(TRACKS, "node.toDataURL()")[0]


def column(page, key, title):
    place = page.texts(f"[data-table={key}] th").index(title) + 1
    return page.texts(f"[data-table={key}] td:nth-child({place})")


def sort(page, key, title):
    place = page.texts(f"[data-table={key}] th").index(title) + 1
    page.click(f"[data-table={key}] th:nth-child({place}) button")


def data_of(page):
    return json.loads(DATA.search(page.path.read_text())[0])


def chart(page, name):
    """The rows of a chart, from the page's data."""
    data = data_of(page)
    text = data["strings"]
    (table,) = (table for table in data["tables"] if text[table["chart"]] == name)
    columns = {text[c["key"]]: [text[cell] if c["is_text"] else cell for cell in c["cells"]] for c in table["columns"]}
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def assert_zooms(page):
    whole, before = in_view_ns(page), picture(page)
    page.click("[aria-label='Zoom in']")
    assert in_view_ns(page) == pytest.approx(whole / 2, rel=0.02)
    page.mouse("mouseWheel", *page.middle(TRACKS), deltaX=0, deltaY=-120, modifiers=CONTROL)
    assert in_view_ns(page) == pytest.approx(whole / 4, rel=0.02)
    assert picture(page) != before


def assert_sorts(page, key, report):
    sort(page, key, "Count")
    counts = sorted((row["count"] for row in report[key]), reverse=True)
    assert column(page, key, "Count") == [f"{count:,}" for count in counts[:10]]
    sort(page, key, "Count")
    assert column(page, key, "Count") == [f"{count:,}" for count in counts[::-1][:10]]


def follow(page, finding):
    """Returns what the timeline then says is selected."""
    page.click(f"[data-finding={finding['id']}] .primary")
    assert 0 < page.box("#timeline")["top"] < 200
    assert re.match(rf"{re.escape(finding['title'])} · [\d,]+ events? marked", page.texts(".marks-banner")[0])
    return page.texts(".selection")[0]


def test_a_real_trace(show):
    trace = real("resnet50-workers0")
    page, report = show(trace), analyze(trace)
    assert sections(page)[:7] == ["verdict", "findings", "waterfall", "steps", "timeline", "flame", "memory"]
    assert page.texts("h1") == ["Input-bound"]
    assert page.each("[data-finding]", "node.dataset.finding") == [finding["id"] for finding in report["findings"]]
    assert page.each("#simulated", "node.hidden") == [True]
    assert_zooms(page)
    assert_sorts(page, "kernels", report)
    assert follow(page, report["findings"][0]).startswith("Idle: input wait")


def test_a_real_run_of_eight_ranks(show):
    page, report = show(real("dlrm-8gpu")), analyze(real("dlrm-8gpu"))
    assert page.texts("#ranks tbody th") == [f"rank {rank}" for rank in range(8)]
    assert len(set(page.each("#ranks td", "getComputedStyle(node).backgroundColor"))) > 8
    assert {layout["process"] for layout in chart(page, "layouts")} == {f"rank {rank}" for rank in range(8)}
    assert_zooms(page)
    assert_sorts(page, "kernels", report)
    follow(page, report["findings"][0])
    assert page.each("#timeline select", "node.value")[0].startswith(f"rank {report['findings'][0]['rank']} ")


def test_a_real_trace_with_no_gpu_work(show):
    page = show(real("cpu-only"))
    assert analyze(real("cpu-only"))["headline"][0].lower() in page.texts("#verdict")[0].lower()
    assert not {"findings", "waterfall", "breakdown", "flame"} & set(sections(page))
    assert_zooms(page)
    assert_sorts(page, "ranges", analyze(real("cpu-only")))


def test_a_real_roofline_has_a_point_for_each_shape(show):
    trace = real("qwen-h100-eager")
    known = [row for row in analyze(trace)["roofline"] if row["intensity"] and row["flops_per_second"]]
    for command in ("analyze", "profile deep"):
        page = show(trace, command=command)
        assert len(page.texts("#roofline circle")) == len(known) > 0
        assert page.texts("#roofline path.guide")


def test_calls_with_no_gpu_work_are_not_drawn_as_idle_time(show, tmp_path):
    calls = [kineto.event("cuda_runtime", "cudaMalloc", 1000 * at, 500) for at in range(1, 9)]
    page = show(kineto.write(tmp_path / "trace.json", calls))
    assert {row["kind"] for row in chart(page, "rows")} == {"calls"}
    assert "No GPU work was recorded" in page.texts("#timeline")[0]
    assert_zooms(page)


@pytest.mark.parametrize("command", ["analyze", "profile run"])
def test_the_verdict_is_the_limit(show, job, command):
    page, report = show(job, command=command), analyze(job)
    assert page.texts("h1") == [report["limit"]["name"]]
    assert page.texts("h1 + p")[0].startswith("The GPU spends 59.9% of the mean train step")
    assert not any(report["findings"][0]["title"] in item for item in page.texts(".headline li"))


def test_the_page_reads_nothing_from_the_wording(show, job, tmp_path):
    """With every column's title and every sentence reworded, the rest of the page is the same."""
    for command, *traces in ("analyze", job), ("diff", job, loading_job(tmp_path / "b.json", loading=1000)):
        page = show(*traces, command=command)
        parts = "h1, h1 + p, .badge, #change text, #waterfall .numeric"
        before = page.texts(parts), len(page.texts(".headline li"))
        data = data_of(page)
        data["strings"].append("Reworded: a sentence")
        for sentence in data["headline"]:
            sentence["text"] = len(data["strings"]) - 1
        for column in (column for table in data["tables"] for column in table["columns"] if column["title"]):
            column["title"] = len(data["strings"]) - 1
        page.path.write_text(DATA.sub(lambda _, data=data: json.dumps(data), page.path.read_text()))
        page.open(page.path)
        assert (page.texts(parts), len(page.texts(".headline li"))) == before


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


@pytest.mark.parametrize("digested", [False, True])
def test_a_hang_is_the_verdict(show, tmp_path, digested):
    job = Job(4)
    for _ in job.steps(20):
        job.compute(10 * MS)
        job.collective()
    job.collective(ranks=[0, 1, 3])
    job.stall(8, [0, 1, 3])
    job.stall(8, [2], blocked=False)
    traces = job.save(tmp_path)
    if digested:
        run(ZERNEL, "digest", "-o", tmp_path / "digests", *traces)
    page = show(*([tmp_path / "digests"] if digested else traces))
    assert page.texts("h1.bad") == ["The job hangs: rank 2 did not call a collective that the others wait in"]
    assert page.texts(".headline li")[0].startswith("GPU-bound")
    assert page.each("[data-table=stalls]", "node.closest('section').id") == ["findings"]


def test_the_timelines_gaps_are_the_reports(show, tmp_path):
    trace = kineto.write(tmp_path / "trace.json", kineto.training_step())
    page, drawn = show(trace), {}
    rows = chart(page, "rows")
    for span in chart(page, "spans"):
        if rows[span["row"]]["kind"] == "idle":
            drawn[span["style"]] = drawn.get(span["style"], 0) + span["duration_ns"]
    assert drawn == {row["cause"]: row["total_ns"] for row in analyze(trace)["idle"]} != {}


def test_tables_read_as_in_markdown(show, job):
    page = show(job)
    markdown = run(ANALYZER, "--format", "markdown", "--section", "all", job).stdout.replace("\\", "")
    rows = page.each("[data-table] tbody tr:not(:has(.meter))", "[...node.cells].map((cell) => cell.textContent)")
    assert len(rows) > 20
    assert [row for row in rows if f"| {' | '.join(row)} |" not in markdown] == []


def test_search_narrows_every_table(show, job):
    page = show(job)
    assert_sorts(page, "calls", analyze(job))
    page.type("#tables input", "WGRAD")
    assert column(page, "kernels", "Kernel") == ["wgrad_kernel"]
    assert "calls" not in page.each("[data-table]:not([hidden])", "node.dataset.table")


def test_the_flame_graph_holds_all_the_time_and_zooms(show, job):
    page, report = show(job), analyze(job)
    whole = chart(page, "flame")[0]
    assert (whole["gpu"], whole["idle"]) == (report["devices"][0]["busy_ns"], report["devices"][0]["idle_ns"])
    gemm = f"#flame [aria-label={kineto.GEMM}]"
    assert page.box(gemm)["width"] == pytest.approx(page.box(".flame")["width"] * 1000 / 3995, abs=1)
    page.click(gemm)
    assert page.box(gemm)["width"] == page.box(".flame")["width"]
    page.click("#flame .choices :nth-child(2)")
    assert "idle: input" in page.each(".flame button", "node.ariaLabel")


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


def test_it_follows_the_systems_theme_and_fits_a_phone(show, job):
    page = show(job, width=360, scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    dark = page.each("body", "getComputedStyle(node).backgroundColor"), picture(page)
    page.click("#theme")
    assert dark[0] == ["rgb(14, 17, 23)"] != page.each("body", "getComputedStyle(node).backgroundColor")
    assert dark[1] != picture(page)


def test_a_simulated_trace_says_so(show, tmp_path):
    page = show(audit.run_job(tmp_path, JOB, env={"SIMGPU_KERNEL_NS": 20_000}).trace)
    assert page.each("#simulated", "node.hidden") == [False]
    assert "modelled, not measured" in page.texts(".caution")[0]


def test_a_diff_has_a_page(show, job, tmp_path):
    page = show(job, loading_job(tmp_path / "b.json", loading=1000), command="diff")
    assert page.texts("h1.good") == ["B is faster"]
    assert sections(page) == ["verdict", "change", "steps", "breakdown", "timeline", "memory", "tables"]
    assert page.texts("#breakdown .numeric") == ["10.0 ms", "5.00 ms"]
    assert column(page, "uses", "Change")[0] == "-5.00 ms"


def test_a_finding_that_is_gone_has_no_worth_rather_than_an_unknown_one(show, job, tmp_path):
    page = show(job, loading_job(tmp_path / "b.json", loading=10), command="diff")
    assert (column(page, "findings", "Status")[0], column(page, "findings", "Worth in B")[0]) == ("gone", "")


def test_every_time_category_has_a_colour(show, job):
    page = show(job)
    coloured = re.findall(r'^  (\w+): "#\w{6}",$', page.path.read_text(), re.MULTILINE)
    assert {row["key"] for row in chart(page, "categories")} - set(coloured) == set()


def test_digests_make_a_page_without_a_timeline(show, tmp_path):
    for rank in range(20):
        synthetic(tmp_path / "trace.d" / f"{rank}.zst", 8000, rank=rank, world_size=20, slow_percent=60 * (rank == 9))
    run(ZERNEL, "digest", ".", cwd=tmp_path)
    page = show(tmp_path / "digests")
    assert len(page.texts(".heat-grid span")) == 20
    assert "A digest keeps no events" in page.texts("#timeline")[0]


HOSTILE = [
    b"</script><script>alert(1)</script>",
    b"<!--<script></noscript><img src=x onerror=alert(1)>",
    b"a\"b'c\\`${d}&amp;",
    b"=cmd|'/c calc'!A1",
    b"\x1b[2J\x07\n\xe2\x80\xae",
    b"\xff\xc3(",
]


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
