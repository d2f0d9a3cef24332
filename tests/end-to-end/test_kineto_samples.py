"""torch.profiler's Python events become stack samples. Times are microseconds."""

import pytest

import random_jobs
from kineto import AUTOGRAD, MAIN, event, launch, thread_name, write
from stack_samples import milliseconds, samples_of
from support import analyze, shared

OTHER = 102


def python(name, ts, dur, tid=MAIN):
    return event("python_function", name, ts, dur, tid)


@pytest.fixture
def gap(tmp_path):
    """The samples of these events, in a job that makes no call from 1,000 to 21,000."""

    def samples(*events):
        around = [python("train.py(1): main", 0, 30_000), *launch("a", 996, 1000, 5), *launch("b", 21_000, 21_005, 5)]
        return samples_of(write(tmp_path / "trace.json", [*around, *events]))

    return samples


def ms(value):
    """Each end of a sample is rounded by up to 0.1 ms."""
    return pytest.approx(value, abs=0.2)


def test_the_innermost_open_function_gives_the_stack_and_no_state(gap):
    samples = gap(python("train.py(5): log", 3000, 10_000), python("train.py(9): format", 5000, 4000))
    assert [sample.stack[0] for sample in samples] == ["main", "log", "format", "log", "main"]
    assert samples[2].stack == ("format", "log", "main")
    assert milliseconds(samples) == {
        ("unknown", "main"): ms(10),
        ("unknown", "log"): ms(6),
        ("unknown", "format"): ms(4),
    }
    assert (samples[0].start_ns, samples[-1].end_ns) == (1_000_000, 21_000_000)
    assert {(sample.thread, sample.child) for sample in samples} == {(MAIN, None)}


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("<built-in function sleep>", "sleeping"),
        ("<built-in function collect>", "collecting"),
        ("Python GC", "collecting"),
        ("<built-in function waitpid>", "child_wait"),
        ("<built-in method acquire of _thread.lock object at 0x7f01>", "lock_wait"),
        ("<built-in method recv_into of socket object at 0x7f01>", "socket_wait"),
        ("<built-in method write of _io.BufferedWriter object at 0x7f01>", "file_wait"),
        ("<built-in method poll of select.poll object at 0x7f01>", "blocked"),
        ("<built-in function read>", "unknown"),
        ("<built-in function poll>", "unknown"),
        ("<built-in method select of type object at 0x7f01>", "unknown"),
        ("<built-in method write of _io.BytesIO object at 0x7f01>", "unknown"),
        ("<built-in method get of dict object at 0x7f01>", "unknown"),
        ("<built-in method ", "unknown"),
        ("nn.Module: Linear_0", "unknown"),
    ],
)
def test_a_builtin_gives_a_state_only_if_its_name_shows_one_and_is_never_the_site(gap, name, state):
    samples = gap(python("train.py(5): log", 3000, 10_000), python(name, 3000, 10_000))
    (inside,) = [sample for sample in samples if sample.stack != ("main",)]
    assert (inside.state, inside.stack, inside.end_ns - inside.start_ns) == (
        state,
        ("log", "main"),
        pytest.approx(1e7, abs=2e5),
    )
    assert "train.py:5" in inside.site


def test_python_inside_a_builtin_is_collecting_with_it_but_does_not_wait_with_it(gap):
    samples = gap(
        python("Python GC", 2000, 4000),
        python("train.py(5): __del__", 3000, 2000),
        python("<built-in method read of _io.BufferedReader object at 0x1>", 10_000, 4000),
        python("train.py(7): readinto", 11_000, 2000),
    )
    assert {sample.stack[0]: sample.state for sample in samples if len(sample.stack) > 1} == {
        "__del__": "collecting",
        "readinto": "unknown",
    }


def test_locks_that_are_taken_at_once_are_no_wait(gap):
    samples = gap(
        *(python("<built-in method acquire of _thread.lock object at 0x1>", ts, 8) for ts in range(1000, 21_000, 10))
    )
    assert milliseconds(samples) == {("unknown", "main"): 20}


@pytest.mark.parametrize("period", [10, 100, 130])
def test_short_calls_keep_their_share_in_few_samples(tmp_path, period):
    calls = [python("train.py(5): short", ts, 0.3 * period) for ts in range(1000, 201_000, period)]
    job = [python("train.py(1): main", 0, 300_000), *launch("a", 996, 1000, 5), *launch("b", 201_000, 201_005, 5)]
    samples = samples_of(write(tmp_path / "trace.json", job + calls))
    assert milliseconds(samples) == pytest.approx({("unknown", "short"): 60, ("unknown", "main"): 140}, abs=6)
    assert len(samples) < 1000
    assert min(sample.end_ns - sample.start_ns for sample in samples[1:-1]) == 100_000


def test_all_threads_are_sampled_but_only_while_one_that_launches_is_silent(tmp_path):
    events = [python("train.py(1): main", 0, 99_000), thread_name(MAIN, "pt_main_thread"), thread_name(OTHER, "a (b)")]
    for ts in [*range(1000, 10_000, 900), *range(15_000, 30_000, 900)]:
        events += launch("a", ts, ts + 5, 5)
    events += [python(f"upload.py(1): part{ts}", ts, 1000, OTHER) for ts in range(0, 40_000, 1000)]
    events += [event("cuda_runtime", "cudaEventQuery", 2000, 4, OTHER), python("selectors.py(1): select", 0, 99_000, 0)]
    samples = samples_of(write(tmp_path / "trace.json", events))
    assert milliseconds(samples, lambda sample: (sample.thread, sample.name)) == {
        (MAIN, "pt_main_thread"): 5.896,
        (OTHER, "a (b)"): 5.896,
    }
    assert (samples[0].start_ns, max(sample.end_ns for sample in samples)) == (9_104_000, 15_000_000)


def test_two_short_hooks_do_not_stand_for_the_time_between_them(gap):
    samples = gap(
        python("train.py(5): hook", 2000, 1000, AUTOGRAD), python("train.py(5): hook", 12_000, 1000, AUTOGRAD)
    )
    assert milliseconds(sample for sample in samples if sample.thread == AUTOGRAD) == {
        ("unknown", "hook"): ms(2),
        ("unknown",): ms(9),
    }


def test_samples_do_not_move_the_ends_of_a_selection(tmp_path):
    job = [*launch("a", 5000, 5005, 5), *launch("b", 21_000, 21_005, 5)]
    path = write(tmp_path / "trace.json", [python("train.py(1): main", 0, 90_000), *job])
    assert [row["name"] for row in analyze("--last", "1ms", path)["kernels"]] == ["b"]
    assert [row["name"] for row in analyze("--to", "1ms", path)["kernels"]] == ["a"]


def test_real_traces_have_samples_only_if_they_have_python_events():
    samples = samples_of(shared("traces", "kineto", "vllm-prefill-tp8-b200.json.gz"))
    assert {sample.thread for sample in samples} == {6583}
    assert any("commit_block_table" in sample.stack for sample in samples)
    assert samples_of(shared("traces", "kineto", "alexnet-syncs.json.gz")) == []


def test_only_the_marked_part_of_a_gap_without_stacks_is_input(tmp_path):
    process = random_jobs.Process()
    for index in range(12):
        start = process.now
        process.now += 5000
        process.mark(random_jobs.LOADER, start)
        process.now += 45_000
        process.copy("HtoD (Pinned -> Device)", 10, 4 << 20)
        process.launch("ampere_bf16_s16816gemm_bf16", 21, 4000)
        process.sync(23)
        process.mark(f"ProfilerStep#{index}", start)
    idle = {row["cause"]: row["total_ns"] for row in analyze(write(tmp_path / "job.json", process.events))["idle"]}
    assert (idle["input"], idle["host"]) == pytest.approx((11 * 5e6, 11 * 45e6), rel=0.02)
