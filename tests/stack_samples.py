"""Reads the stack samples that an importer made, through the SQLite export."""

import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import support


class Sample(NamedTuple):
    """`stack` has the functions, innermost first."""

    start_ns: int
    end_ns: int
    thread: int
    name: str | None
    child: int | None
    state: str
    gil_holder: int | None
    site: str | None
    stack: tuple[str, ...]


def samples_of(*arguments):
    """Of a file with one process. Asserts that no thread's samples overlap."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "samples.sqlite")
        support.run(support.ANALYZER.with_name("zernel"), "export", "--format", "sqlite", "-o", path, *arguments)
        with closing(sqlite3.connect(path)) as database:
            frames = {number: rest for number, *rest in database.execute("SELECT id, function, parent FROM frames")}
            rows = database.execute(
                "SELECT start_ns, start_ns + duration_ns, thread, name, child, state, gil_holder, site, "
                "ifnull(python_stack, native_stack) FROM stack_samples ORDER BY start_ns, thread"
            ).fetchall()

    def stack(frame):
        return (frames[frame][0], *stack(frames[frame][1])) if frame else ()

    samples, ends_ns = [Sample(*row[:-1], stack(row[-1])) for row in rows], {}
    for sample in samples:
        assert ends_ns.get(sample.thread, 0) <= sample.start_ns < sample.end_ns
        ends_ns[sample.thread] = sample.end_ns
    return samples


def milliseconds(samples, key=lambda sample: (sample.state, *sample.stack[:1])):
    """The total time of each key, which by default is the state and the innermost function."""
    totals = Counter()
    for sample in samples:
        totals[key(sample)] += sample.end_ns - sample.start_ns
    return {name: total_ns / 10**6 for name, total_ns in totals.items()}
