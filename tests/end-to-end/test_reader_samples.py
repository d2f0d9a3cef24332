"""The stack samples in a Zernel trace reach the model, and change nothing else that is read from it."""

import pytest

import support
from recordings import EPOCH_NS, SECOND, Recording, notes
from sampled_job import SampledJob, State, stack
from stack_samples import milliseconds, samples_of
from steering import zernel
from tracefile import COLUMN, DELTA, FINAL, MAX_ROWS, PLAIN, STATE, TABLE, TYPES, Chunk, Frame


def sample(job, start_ns, duration_ns=SECOND, thread=1, **row):
    usual = {"state": State.lock_wait, "python_stack": stack("wait", 3)}
    job.add("stack_samples", start_ns=start_ns, duration_ns=duration_ns, thread=thread, **usual | row)


def short_job(sampled_seconds):
    """It launches from 20 s to 22 s, and its samples are written every ten seconds."""
    job = Recording()
    for second in range(60):
        if 20 <= second <= 22:
            job.launch(second * SECOND, second, f"at{second}")
        if second in sampled_seconds:
            sample(job, second * SECOND + 20)
        if second % 10 == 9:
            job.status((second + 1) * SECOND)
            job.append(FINAL if second == 59 else 0)
    return job


@pytest.mark.parametrize("selection", [[], ["--last", "500ms"], ["--to", "500ms"], ["--from", "500ms", "--to", "1.5s"]])
def test_samples_before_and_after_the_work_move_no_span_and_no_bound(tmp_path, selection):
    plain = support.analyze(*selection, short_job([]).save(tmp_path))
    sampled = support.analyze(*selection, short_job([*range(19), *range(23, 59)]).save(tmp_path))
    for section in ("processes", "devices", "kernels", "limit"):
        assert sampled[section] == plain[section]


def test_a_selection_clips_the_samples(tmp_path):
    samples = samples_of("--from", "500ms", "--to", "1.5s", short_job(range(59)).save(tmp_path))
    assert (samples[0].start_ns - EPOCH_NS, samples[-1].end_ns - EPOCH_NS) == (20.5 * SECOND, 21.5 * SECOND)


def test_millions_of_samples_that_compress_well_are_neither_refused_nor_all_held(tmp_path):
    job = Recording()
    job.launch(1, 1)
    sample(job, 100)
    job.append()
    for second in range(2, 42):  # more rows than the reorder buffer holds
        times = [(PLAIN, 0, second * SECOND), (PLAIN, 0, SECOND)]
        threads = COLUMN.pack(DELTA, 1, 1) + bytes([2]) * MAX_ROWS
        columns = b"".join(COLUMN.pack(*column) for column in times) + threads
        table = TABLE.pack(TYPES["stack_samples"], 3, MAX_ROWS, TABLE.size + len(columns)) + columns
        job.chunks.append(Chunk(STATE, table, first_ns=second * SECOND, last_ns=(second + 1) * SECOND))
    job.launch(50 * SECOND, 2)
    report = job.report(tmp_path)
    assert (report["kernels"][0]["count"], report["health"]["complete"]) == (2, True)


def test_a_pack_keeps_the_samples(tmp_path):
    job = SampledJob()
    job.throughout(7, "poller", "blocked", native_stack=[Frame(module="/absent/libc.so.6", build_id="ab", address=16)])
    trace = job.write(tmp_path)
    zernel("pack", "-o", tmp_path / "run.zpack", trace)
    samples = samples_of(tmp_path / "run.zpack")
    assert samples == samples_of(trace)
    assert milliseconds(samples)["sleeping", "log"] == 240


def test_the_shims_notes_on_sampling_reach_the_report(tmp_path):
    job = Recording(**{"note.sampling": "sampling was turned off by ZERNEL_SAMPLING"})
    job.launch(1, 1)
    report = job.report(tmp_path)
    assert "Sampling was turned off by ZERNEL_SAMPLING." in notes(report) and report["health"]["complete"]
