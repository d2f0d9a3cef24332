"""The limits that docs/production.md states for the shim's tables, and what happens past each."""

import pytest

import support

EXCESS = 10

LIMITS = {
    "threads": (65_536, "65536 rows", EXCESS),
    "kernels": (262_144, f"{2 * (262_144 + EXCESS)} named, {262_144 + 2 * EXCESS} asked", 0),
    "allocations": (524_288, "524288 freed", EXCESS),
    "mappings": (524_288, "mapped again", EXCESS),
    "facts": (65_536, "65536 is the last", EXCESS),
    "buffers": (2048, "256 MiB lent, 4 MiB kept", 0),
    "samples": (131_072, "65535 65536 131082 frames, 32767 32767 131082 names", 0),
}


@pytest.mark.parametrize("table", LIMITS)
def test_a_table_holds_what_is_stated_and_counts_what_it_loses(table):
    limit, outcome, lost = LIMITS[table]
    result = support.run(support.workload("shim_limits"), table, limit + EXCESS)
    assert result.stdout.splitlines() == [outcome, f"{lost} lost"]
