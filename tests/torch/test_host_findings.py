"""From the shim's samples of real libraries to the finding and its line."""

import pytest

import support

SOURCE = support.WORKLOAD_SOURCES / "hidden_faults.py"
EXPECTED = {
    "prefetching_loader": ("input-stall", "Loading mostly computes"),
    "slow_worker": ("input-stall", "a worker process is sleeping"),
    "trainer_callback": ("host-work", "thread MainThread is sleeping"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return support.trace(tmp_path_factory.mktemp("host"), support.torch_python(), SOURCE, *EXPECTED).folder


@pytest.mark.parametrize("job", EXPECTED)
def test_the_first_finding_names_the_slow_line(folder, job):
    (line,) = (number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if text.endswith(f"# {job}"))
    findings = [row for row in support.analyze(folder / job)["findings"] if row["id"] != "cpu-starvation"]
    finding_id, evidence = EXPECTED[job]
    assert (findings[0]["id"], findings[0]["file"], findings[0]["line"]) == (finding_id, str(SOURCE), line)
    assert evidence in findings[0]["evidence"]
    assert finding_id == "input-stall" or "input-stall" not in {row["id"] for row in findings}
