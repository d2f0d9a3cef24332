"""What the analyzer makes of sound Zernel traces, built by hand."""

import random
from dataclasses import replace

import pytest

import support
import tracefile
from recordings import SECOND, Recording, by, notes
from tracefile import CONTINUED, FINAL, Call, CallFlag, Direction, Frame, MemoryKind, Op, OpFlag, Place, RangeAction


def line(number):
    return [Frame("step", "train.py", number)]


def test_a_small_trace_gives_exact_figures(tmp_path):
    job = Recording(rank=1, script="train.py", **{"version.torch": "2.11.0", "env.OMP_NUM_THREADS": "4"})
    job.add("devices", ordinal=0, name="A GPU", uuid="aa", memory_bytes=1 << 30)
    job.launch(1000, 1, kernel="_Z5scalePfi", python_stack=line(10))
    job.call(1100, 2, api="cuMemcpyHtoD", kind=Call.COPY, size=4096, duration_ns=30, python_stack=line(11))
    job.op(1200, 2, kind=Op.COPY, kernel="", duration_ns=20, bytes=4096, direction=Direction.HTOD, source=Place.PINNED)
    job.status(2000, threads_cpu_ns=70, unwinding_ns=7, hooks_ns=700)
    report = job.report(tmp_path)

    (device,) = report["devices"]
    assert (device["rank"], device["name"], device["span_ns"], device["busy_ns"]) == (1, "A GPU", 170, 120)
    assert by(report["kernels"], "name", "total_ns") == {"scale(float*, int)": 100}
    assert by(report["calls"], "name", "total_ns") == {"cuLaunchKernel": 10, "cuMemcpyHtoD": 30}
    assert by(report["transfers"], "direction", "bytes") == {"HtoD": 4096}
    assert by(report["sites"], "line", "total_ns") == {10: 100, 11: 20}
    assert by(report["versions"], "name", "value") == {"pytorch": "2.11.0"}
    assert by(report["environment"], "name", "value") == {"OMP_NUM_THREADS": "4"}
    assert report["launch"]["median_delay_ns"] == 40
    assert report["processes"][0]["program"] == "train.py"
    assert (report["health"]["complete"], report["health"]["tracer_cpu_ns"], notes(report)) == (True, 777, "")


@pytest.mark.parametrize(
    ("samples", "torn", "is_noted"),
    [(0, 0, False), (950, 50, False), (949, 51, True), (18, 1, False), (0, 20, False), (0, 21, True)],
)
def test_many_torn_samples_get_a_note_and_are_no_loss(tmp_path, samples, torn, is_noted):
    job = Recording()
    job.launch(1000, 1)
    job.status(1500, samples=samples // 2, torn_samples=torn // 2, sampler_cpu_ns=10)
    job.status(2000, samples=samples, torn_samples=torn, sampler_cpu_ns=30, threads_cpu_ns=70)
    report = job.report(tmp_path)
    expected = {"samples": samples, "torn_samples": torn, "sampler_cpu_ns": 30, "tracer_cpu_ns": 70, "complete": True}
    assert {key: report["health"][key] for key in expected} == expected
    said = [
        (note["loss"], f"while it was read: {torn} of {samples + torn}." in note["text"]) for note in report["notes"]
    ]
    assert said == [(False, True)] * is_noted


def test_how_rows_fall_into_chunks_changes_nothing(tmp_path):
    def report(seed):
        times, layout = random.Random(0), random.Random(seed)
        job, rows = Recording(), []
        for index in range(600):
            start_ns = 1000 + index * 200 + times.randrange(100)
            rows.append((job.call, start_ns, index, {"thread": index % 3, "python_stack": line(1 + index % 7)}))
            rows.append((job.op, start_ns + times.randrange(-300, 5000), index, {"stream": index % 2}))
        if seed:
            layout.shuffle(rows)
        for add, start_ns, correlation, row in rows:
            add(start_ns, correlation, **row)
            if seed and layout.random() < 0.03 * seed:
                job.append()
        return job.report(tmp_path)

    in_order = report(0)
    assert in_order["launch"]["matched_ops"] == 600
    assert report(1) == report(20) == in_order


# Joining ops to calls.


def test_an_op_finds_its_call_wherever_it_is_written(tmp_path):
    job = Recording()
    job.op(5000, 1, duration_ns=1)
    job.append()
    job.call(1000, 1, python_stack=line(1))
    job.call(2000, 2, python_stack=line(2))
    job.op(6000, 3, duration_ns=3)  # by the device's clock, it starts before its call
    job.append()
    for second in range(1, 30):
        job.launch(second * SECOND // 2, 100 + second, python_stack=line(9))
        job.append()
    job.call(SECOND // 2 + 1000, 3, python_stack=line(3))
    job.op(20 * SECOND, 2, duration_ns=2)
    report = job.report(tmp_path)
    assert by(report["sites"], "line", "total_ns") == {1: 1, 2: 2, 3: 3, 9: 2900}


def test_ids_wrap_and_the_latest_call_wins(tmp_path):
    job = Recording()
    for index, correlation in enumerate([2**32 - 1, 0, 1, 2**31, 2**32 - 1, 0]):
        job.launch(1000 * (index + 1), correlation, python_stack=line(index + 1))
    job.call(6020, api="cuStreamSynchronize", kind=Call.STREAM_SYNC)  # its correlation column is 0 too, as filler
    report = job.report(tmp_path)
    assert by(report["sites"], "line", "ops") == dict.fromkeys(range(1, 7), 1)


def test_aliases_and_graph_nodes_belong_to_the_one_call(tmp_path):
    job = Recording()
    job.add("aliases", time_ns=1005, correlation=2, call_correlation=1)
    job.append()
    job.call(1000, 1, api="cudaMemcpy2D", kind=Call.COPY, python_stack=line(1))
    job.call(2000, 3, api="cuGraphLaunch", kind=Call.GRAPH_LAUNCH, python_stack=line(2))
    for correlation in (1, 2):
        job.op(1000 + 200 * correlation, correlation, kind=Op.COPY, kernel="")
    for node in range(50):
        job.op(3000 + 200 * node, 3, graph=9)
    report = job.report(tmp_path)
    assert by(report["sites"], "line", "ops") == {1: 2, 2: 50}
    assert (report["launch"]["graph_ops"], report["health"]["ops_without_call"]) == (50, 0)


def test_devices_are_joined_by_uuid_even_if_that_is_said_late(tmp_path):
    job = Recording()
    job.add("devices", ordinal=0, uuid="aa", name="first")
    job.add("devices", ordinal=1, uuid="bb", name="second")
    for cupti_id in range(3):
        job.op(1000, cupti_id, cupti_device=cupti_id, duration_ns=10 + cupti_id)
    job.append()
    job.add("cupti_devices", cupti_id=0, uuid="bb")
    job.add("cupti_devices", cupti_id=1, uuid="aa")
    assert by(job.report(tmp_path)["devices"], "device", "busy_ns") == {1: 10, 0: 11, 2: 12}


def test_work_without_stacks_goes_to_the_range_around_its_call(tmp_path):
    job = Recording()
    job.add("ranges", time_ns=100, action=RangeAction.PUSH, thread=1, text="outer", domain="app")
    job.add("ranges", time_ns=200, action=RangeAction.PUSH, thread=1, text="inner")
    job.add("ranges", time_ns=300, action=RangeAction.POP, thread=1, domain="app")
    job.add("ranges", time_ns=500, action=RangeAction.POP, thread=1)
    job.append()
    for correlation, (start_ns, thread) in enumerate([(150, 1), (250, 1), (400, 1), (450, 2), (600, 1)]):
        job.launch(start_ns, correlation, thread=thread)
    assert by(job.report(tmp_path)["sites"], "site", "ops") == {"outer": 1, "inner": 2, "(no stack recorded)": 2}


def test_endless_range_names_lose_their_numbers(tmp_path):
    job = Recording()
    for step in range(5000):
        job.add("ranges", time_ns=1000 * step, action=RangeAction.PUSH, thread=1, text=f"step {step}")
        job.launch(1000 * step + 1, step)
        job.add("ranges", time_ns=1000 * step + 500, action=RangeAction.POP, thread=1)
    sites = by(job.report(tmp_path)["sites"], "site", "ops")
    assert (len(sites), sites["step 4095"], sites["step #"]) == (4097, 1, 5000 - 4096)


# Memory and segments.


def test_memory_rows_are_sorted_and_matched_by_id(tmp_path):
    job = Recording()
    job.memory(400, "ALLOCATE", 3, 30)
    job.memory(300, "FREE", 1, 100)
    job.append()
    job.memory(100, "ALLOCATE", 1, 100)
    job.memory(200, "ALLOCATE", 2, 20)
    job.memory(210, "ALLOCATE", 2, 20)
    job.memory(220, "FREE", 99, 5)
    job.memory(230, "FAIL", 0, 2**64 - 1)
    job.memory(240, "ALLOCATE", 4, 7, kind=MemoryKind.PINNED, device=0)
    report = job.report(tmp_path)
    (memory,) = report["memory"]
    assert (memory["peak_bytes"], memory["live_bytes"]) == (120, 50)
    assert (memory["allocations"], memory["failed_allocations"]) == (3, 1)
    assert report["pinned_memory"][0]["peak_bytes"] == 7


@pytest.fixture
def segments(tmp_path):
    """Segment n allocates 10**n bytes and launches once. Segment 1 also frees what segment 0 allocated."""
    paths = []
    for number, live in enumerate([[], [0], [1]]):
        job, time_ns = Recording(segment=number), 1000 * (number + 1)
        job.rows["status"].clear()
        job.status(time_ns)
        for earlier in live:
            job.memory(1000 * (earlier + 1) + 10, "RESTATE", earlier + 1, 10**earlier)
        job.memory(time_ns + 10, "ALLOCATE", number + 1, 10**number)
        if number == 1:
            job.memory(time_ns + 20, "FREE", 1, 1)
        job.launch(time_ns + 100, number)
        paths.append(job.append(FINAL if number == 2 else CONTINUED).save(tmp_path))
    return paths


@pytest.mark.parametrize(
    ("numbers", "peak_and_live", "note"),
    [
        ([2, 0, 1], (110, 110), ""),
        ([1, 2], (110, 110), "Segment 0 of the trace is missing"),
        ([2], (110, 110), "Segments 0 to 1 of the trace are missing"),
        ([0, 2], (110, 110), "Segment 1 of the trace is missing"),
        ([0, 1], (11, 10), "went on in segment 2, which is missing"),
    ],
)
def test_segments_are_one_process_and_say_what_is_missing(segments, numbers, peak_and_live, note):
    report = support.analyze(*(segments[number] for number in numbers))
    (memory,) = report["memory"]
    assert (memory["peak_bytes"], memory["live_bytes"]) == peak_and_live
    assert (memory["allocations"], report["kernels"][0]["count"]) == (len(numbers), len(numbers))
    assert note in notes(report)
    assert report["health"]["complete"] == (not note)


@pytest.mark.parametrize("selection", [[], ["--from", "100ns"]])
def test_the_time_of_a_missing_segment_is_neither_busy_nor_idle(tmp_path, selection):
    paths = []
    for number in (0, 2):
        job, time_ns = Recording(segment=number), 1000 + number * SECOND
        job.launch(time_ns, 2 * number)
        job.launch(time_ns + 300, 2 * number + 1)
        job.status(5 * SECOND)  # a writer that lags does not show when the hole was
        paths.append(job.append(FINAL if number else CONTINUED).save(tmp_path))
    report = support.analyze(*selection, *paths)
    (device,) = report["devices"]
    assert (device["busy_ns"], device["idle_ns"]) == (350 if selection else 400, 400)
    assert sum(row["total_ns"] for row in report["idle"]) == 400


def test_no_step_spans_a_missing_segment(tmp_path):
    paths = []
    for number, launches in [(0, range(1010)), (2, range(100_010, 101_020))]:
        job = Recording(segment=number, **{"note.device_times": "CUPTI is off"})
        for index in launches:
            job.call(1000 + index * 100_000, kernel=f"kernel_{'abcdefghijklmnopqrst'[index % 20]}")
            if index % 20 == 19:
                job.call(2000 + index * 100_000, api="cuCtxSynchronize", kind=Call.DEVICE_SYNC)
        paths.append(job.append(FINAL if number else CONTINUED).save(tmp_path))
    durations_ns = [step["duration_ns"] for step in support.analyze(*paths)["steps"]]
    assert len(durations_ns) > 90 and max(durations_ns) < 3_000_000


def test_an_allocation_that_is_restated_early_counts_from_its_own_time(tmp_path):
    job = Recording(segment=1)
    job.memory(3000, "RESTATE", 2, 10)
    job.memory(1000, "ALLOCATE", 1, 10)
    job.memory(2000, "FREE", 1, 10)
    (memory,) = job.report(tmp_path)["memory"]
    assert (memory["peak_bytes"], memory["live_bytes"], memory["allocations"]) == (10, 10, 2)


# Health.


def test_every_kind_of_gap_is_counted(tmp_path):
    job = Recording(**{"note.python_stacks": "no Python stacks", "note.new": "libx.so is old."})
    job.launch(1000, 1, flags=CallFlag.MISSED)
    job.call(2000, 2)
    job.call(2100, 3, flags=CallFlag.CAPTURED)
    job.call(2200, 4, status=1)
    job.call(2300, 5, api="cuGraphLaunch", kind=Call.GRAPH_LAUNCH)
    job.op(3000, 77)
    job.call(4000, 6)
    job.op(9000, 6, flags=OpFlag.UNTIMED)
    job.status(9999, dropped_rows=3, dropped_by_cupti=4, lost_names=5, skipped_stacks=6)
    report = job.report(tmp_path)
    counts = {"launches_without_op": 1, "ops_without_call": 1, "untimed_ops": 1, "missed_calls": 1}
    assert report["health"].items() >= (counts | {"dropped_records": 7, "complete": False}).items()
    assert report["devices"][0]["busy_ns"] == 200
    for words in ("No Python stacks.", "libx.so is old.\n", "no GPU record: 1.", "tables: 5.", "cost down: 6."):
        assert words in notes(report)


def test_ops_with_wild_times_count_as_untimed(tmp_path):
    job = Recording()
    job.launch(1000, 1)
    for start_ns, duration_ns in [(10**14, 5), (-(10**14), 5), (2000, 10**14), (2000, -5)]:
        job.op(start_ns, 1, duration_ns=duration_ns)
    report = job.report(tmp_path)
    assert (report["devices"][0]["span_ns"], report["health"]["untimed_ops"]) == (100, 4)


def test_launches_with_no_ops_and_no_reason_are_a_state_of_their_own(tmp_path):
    job = Recording()
    job.call(1000, 1)
    report = job.report(tmp_path)
    assert report["processes"][0]["no_device_times"] == "launches were seen, but no GPU records"
    assert not report["health"]["complete"]


def test_a_reason_for_having_no_ops_is_passed_on(tmp_path):
    job = Recording(**{"note.device_times": "no GPU times: ZERNEL_CUPTI is off"})
    job.call(1000)
    report = job.report(tmp_path)
    assert report["processes"][0]["no_device_times"] == "ZERNEL_CUPTI is off"
    assert (report["health"]["complete"], report["health"]["launches_without_op"]) == (True, None)


def test_device_times_that_stop_part_way_are_kept(tmp_path):
    job = Recording(**{"note.device_times": "another profiler took CUPTI"})
    job.launch(1000, 1)
    job.call(2000)
    report = job.report(tmp_path)
    assert report["devices"][0]["busy_ns"] == 100
    assert "only part of the time: another profiler took CUPTI" in notes(report)


def test_a_hung_job_shows_the_call_that_it_is_in(tmp_path):
    job = Recording()
    job.add("pending", start_ns=10, duration_ns=SECOND, api="cuModuleLoad", thread=5)
    job.append(FINAL)  # as before an exec that fails
    job.add("pending", start_ns=2 * SECOND, duration_ns=9 * SECOND, api="cuCtxSynchronize", python_stack=line(8))
    report = job.report(tmp_path, flags=0)
    (call,) = report["unfinished_calls"]
    assert (call["name"], call["elapsed_ns"], call["line"]) == ("cuCtxSynchronize", 9 * SECOND, 8)
    assert "no clean end" in notes(report)


# Traces from other versions of the shim.


def test_a_recording_of_format_1_still_gives_its_figures():
    """From the shim on the simulated GPU, where each kernel took 10 us. On line 3, a Python script allocates, fails to
    allocate, and captures two kernels in a graph. On line 5, three times over, it uploads, launches the graph and a
    kernel, and downloads. Last, a thread with no Python frames sets some memory."""
    report = support.analyze(support.REPO / "tests" / "fixtures" / "format-1.zst")
    assert report["simulated"]
    assert by(report["kernels"], "name", "total_ns") == {
        "void clear<float>(float*)": 60000,
        "scale(float*, float)": 30000,
    }
    assert by(report["transfers"], "direction", "bytes") == {"HtoD": 3 * 4096, "DtoH": 3 * 1024}
    assert by(report["transfers"], "direction", "host_memory") == {"HtoD": "pinned", "DtoH": "pageable"}
    assert by(report["sites"], "line", "ops") == {5: 15, None: 1}
    assert (report["devices"][0]["busy_ns"], report["devices"][0]["span_ns"]) == (102033, 901132165)
    launches = {"kernel_launches": 3, "graph_launches": 3, "captured_launches": 2, "matched_ops": 16}
    assert report["launch"].items() >= launches.items()
    memory = {"peak_bytes": 1 << 20, "live_bytes": 1 << 20, "largest_failed_bytes": 1 << 50}
    assert report["memory"][0].items() >= memory.items()
    assert (report["health"]["complete"], report["processes"][0]["rank"]) == (True, 0)


def test_a_running_job_can_be_read(tmp_path):
    data = (support.REPO / "tests" / "fixtures" / "format-1.zst").read_bytes()
    counts = []
    with open(tmp_path / "trace.zst", "wb", buffering=0) as file:
        for chunk in tracefile.split_chunks(data):
            file.write(data[chunk.offset : chunk.offset + chunk.size_bytes])
            report = support.analyze(file.name)
            assert ("still running" in notes(report)) == (not chunk.flags)
            counts.append(report["processes"][0]["calls"])
    assert (counts[0], counts[-1], counts) == (0, 24, sorted(counts))


def test_what_a_later_shim_adds_is_skipped_and_what_an_earlier_one_lacks_is_zero(tmp_path):
    job = Recording()
    for index in range(300):
        job.launch(1000 * (index + 1), index)
    expected = job.report(tmp_path)

    state, events = job.chunks
    content = tracefile.encode_table(999, [[1, 2]], [tracefile.PLAIN], b"text")
    for table_type, columns, _ in tracefile.decode_tables(events.content):
        if table_type == tracefile.TYPES["calls"]:
            columns = columns[:8]
        else:
            columns += [list(range(300))] * 20
        content += tracefile.encode_table(table_type, columns, [tracefile.GAP] + [tracefile.DELTA] * len(columns))
    events = replace(events, content=content, extra_header=b"more fields")
    job.chunks = [state, tracefile.Chunk(kind=9, content=b"anything"), events]
    assert support.analyze(job.save(tmp_path)) == expected


def test_rows_of_unknown_kinds_are_owned_up_to(tmp_path):
    job = Recording()
    job.launch(1000, 1)
    job.call(2000, api="cuSomethingNew", kind=99)
    job.op(3000, 1, kind=99)
    job.memory(100, "ALLOCATE", 1, 100, kind=99)
    report = job.report(tmp_path)
    assert by(report["calls"], "name", "count") == {"cuLaunchKernel": 1, "cuSomethingNew": 1}
    assert "does not know their kind: 2." in notes(report)
