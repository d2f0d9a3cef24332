"""What the tests of the HTML report share: traces to show, and ways to read the page."""

import json
import re

import pytest

import kineto
import support
from browser import CONTROL
from support import ANALYZER

ZERNEL = ANALYZER.with_name("zernel")
MOST_BYTES = 10_000_000
TRACKS = "#timeline .tracks"
DATA = re.compile(r'(?<=id="data">).*?(?=</script>)', re.DOTALL)
HOSTILE = [
    b"</script><script>alert(1)</script>",
    b"<!--<script></noscript><img src=x onerror=alert(1)>",
    b"a\"b'c\\`${d}&amp;",
    b"=cmd|'/c calc'!A1",
    b"\x1b[2J\x07\n\xe2\x80\xae",
    b"\xff\xc3(",
]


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


def sections(page):
    return page.each("main > section", "node.id")


def ns_of(text):
    value, unit = text.split()[:2]
    return float(value) * 1000 ** ["ns", "us", "ms", "s"].index(unit)


def in_view_ns(page):
    return ns_of(page.texts("#timeline .extent")[0])


def open_node(page, label):
    page.click(f"[role=treeitem][aria-label^={json.dumps(label + ':')}]")


def picture(page):
    return page.each(TRACKS, "node.toDataURL()")[0]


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


def follow(page, finding):
    """Returns what the timeline then says is selected."""
    page.click(f"[data-finding={finding['id']}] .primary")
    assert 0 < page.box("#timeline")["top"] < 200
    assert re.match(rf"{re.escape(finding['title'])} · [\d,]+ events? marked", page.texts(".marks-banner")[0])
    return page.texts(".selection")[0]
