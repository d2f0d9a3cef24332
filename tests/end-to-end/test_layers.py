"""The includes keep to the layers in docs/architecture.md."""

import os
import re
from pathlib import Path

import pytest

from support import REPO

LAYERS = re.findall(r"^\| `(\w+/\w+)` \|", (REPO / "docs/architecture.md").read_text(), re.MULTILINE)
PARTS = ["preload", "analyzer"]
INCLUDE_PATH = [REPO / folder for folder in (*PARTS, "tests/simgpu")]


def layer_of(path):
    return "/".join(path.relative_to(REPO).parts[:2])


def includes(folder):
    """Each source file, with each of the project's headers that it names."""
    for source in sorted((REPO / folder).rglob("*.[chS]")):
        for name in re.findall(r'^\s*#\s*include "(.*)"', source.read_text(), re.MULTILINE):
            places = [root / name for root in (source.parent, *INCLUDE_PATH)]
            if header := next((place for place in places if place.exists()), None):  # or else it is generated
                yield source, Path(os.path.normpath(header))


@pytest.mark.parametrize("part", PARTS)
def test_every_folder_is_a_layer(part):
    folders = {layer_of(path) for path in (REPO / part).iterdir() if path.is_dir()}
    assert folders == {layer for layer in LAYERS if layer.startswith(part)}


@pytest.mark.parametrize("part", PARTS)
def test_no_include_runs_against_the_layers(part):
    order = ["preload/format", "preload/runs"] * (part == "analyzer") + [
        layer for layer in LAYERS if layer.startswith(part)
    ]
    arrows = {(layer_of(source), layer_of(header)) for source, header in includes(part)}
    assert len(arrows) > len(order)
    assert {(user, used) for user, used in arrows if used not in order[: order.index(user) + 1]} == set()


def test_the_simulated_gpu_shares_no_code_with_the_product():
    assert {layer_of(header) for _, header in includes("tests/simgpu")} == {"tests/simgpu"}


def test_only_the_json_reader_and_writer_include_yajl():
    sources = [source for part in (*PARTS, "tests") for source in (REPO / part).rglob("*.[ch]")]
    users = {str(source.relative_to(REPO)) for source in sources if "<yajl/" in source.read_text()}
    assert users == {"analyzer/base/json_reader.c", "analyzer/base/json_writer.c"}


def test_only_the_tables_in_knowledge_search_for_names():
    """Analyses and rules ask analyzer/knowledge, so that a new kernel or framework is one row in one place."""
    argument = r"(?:[^(),]|\((?:[^()]|\([^()]*\))*\))+"
    search = re.compile(
        rf'\b(?:strstr|strcasestr|text_contains_any|text_starts_with_any)\({argument},\s*"[^"]*[A-Za-z]'
    )

    def searchers(*folders):
        sources = (source for folder in folders for source in (REPO / "analyzer" / folder).rglob("*.[ch]"))
        return [source.name for source in sources if search.search(source.read_text())]

    assert searchers("knowledge")
    assert searchers("analysis", "tree", "replay", "findings", "diff", "live", "report") == []
