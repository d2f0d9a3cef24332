"""A CUPTI that goes wrong is turned off, and one with only brief faults is not. The jobs all run at once."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import audit
import support
import tracefile

MILLISECOND = 10**6
ROUNDS, LAUNCHES = 12, 1000

PROLOGUE = f"""
import ctypes, pathlib, re
os.dup2(os.open("warnings", os.O_CREAT | os.O_WRONLY), 2)

def collector_sleeps():
    tasks = pathlib.Path("/proc/self/task").iterdir()
    status = "".join((task / "status").read_text() for task in tasks)
    found = re.search(r"zernel-cupti.*?voluntary_ctxt_switches:\\s+(\\d+)", status, re.S)
    return int(found[1]) if found else 0

def flush():
    "Releasing a context makes the shim flush. This waits until it has."
    sleeps = collector_sleeps()
    while collector_sleeps() == sleeps:
        cuda.use_device()
        cuda.call("cuDevicePrimaryCtxRelease_v2", 0)

def await_warning():
    while not os.path.getsize("warnings"):
        cuda.work(1)
        time.sleep(0.05)

def rounds():
    for _ in range({ROUNDS}):
        cuda.work({LAUNCHES})
        flush()
"""

COSTLY = {"SIMGPU_CUPTI": "busy-flush", "SIMGPU_CUPTI_FLUSH_NS": 101 * MILLISECOND}
FAILING = {"SIMGPU_CUPTI": "fail-flush"}
HANGING = {"SIMGPU_CUPTI": "hang-flush"}

# What the watchdog says, what makes it say so, and what just does not.
FAULTS = {
    "times had become invalid": ({"SIMGPU_CUPTI_INVALID_AFTER": 2000}, {"SIMGPU_CUPTI_INVALID_AFTER": 2001}),
    "ever more memory": ({"SIMGPU_CUPTI_HOARD": 2048}, {"SIMGPU_CUPTI_HOARD": 2000}),
    "failing to flush": (FAILING | {"SIMGPU_CUPTI_BAD_FLUSHES": 8}, FAILING | {"SIMGPU_CUPTI_BAD_FLUSHES": 7}),
    "dropping most of its records": ({"SIMGPU_CUPTI_DROP_EVERY": 1}, {"SIMGPU_CUPTI_DROP_EVERY": 3}),
    "ever more CPU time": (COSTLY | {"SIMGPU_CUPTI_BAD_FLUSHES": 8}, COSTLY | {"SIMGPU_CUPTI_BAD_FLUSHES": 7}),
    "fatal error": ({"SIMGPU_CUPTI": "fatal-error"}, {"SIMGPU_CUPTI": "fatal-error", "SIMGPU_CUPTI_VERSION": "12.1"}),
    "stuck in a call": (HANGING, {"SIMGPU_CUPTI_FLUSH_NS": 2000 * MILLISECOND, "SIMGPU_CUPTI_BAD_FLUSHES": 1}),
}

ENDINGS = ["sys.exit(7)", "os._exit(7)", "os.execv('/bin/sh', ['sh', '-c', 'exit 7'])"]

OVERTAKEN = f"""
client = ctypes.CDLL("{support.BUILD}/workloads/libcupti_client.so")
cuda.work(10, "before")
while not collector_sleeps():
    time.sleep(0.01)
client.client_start(b"proton")
cuda.work(50, "during")
flush(), flush()
cuda.work(50, "during")
client.client_stop()
"""

SLOW_START = """
open("stall", "w").close()
await_warning()
os.remove("stall")
flush(), flush(), flush()
cuda.work(3, "after")
"""


def jobs():
    for fault, (trigger, near_miss) in FAULTS.items():
        work = "cuda.work(1000)" if trigger is HANGING else "rounds()"
        yield fault, f"{work}; await_warning(); cuda.work(3, 'after'); print('done'); sys.exit(7)", trigger
        yield f"nearly {fault}", "rounds(); print('done'); sys.exit(7)", near_miss
    for ending in ENDINGS:
        yield ending, f"cuda.work(1000); print('done', flush=True); {ending}", HANGING
    slow = {
        "SIMGPU_CUPTI": "allow-finalize",
        "SIMGPU_CUPTI_FLUSH_NS": 6500 * MILLISECOND,
        "SIMGPU_CUPTI_BAD_FLUSHES": 1,
    }
    yield "overtaken", OVERTAKEN + "sys.exit(7)", slow
    yield "slow start", SLOW_START + "sys.exit(7)", {"ZERNEL_DELAY": "1ms", "SIMGPU_CUPTI_STALL": "stall"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    with ThreadPoolExecutor(32) as pool:
        yield {
            name: pool.submit(
                audit.run_job,
                tmp_path_factory.mktemp("job"),
                PROLOGUE + source,
                env=env | {"SIMGPU_LEDGER": None},
                status=7,
                timeout=120,
            )
            for name, source, env in jobs()
        }


def loss_of(report):
    assert not report["health"]["complete"]
    return " ".join([report["processes"][0]["no_device_times"] or "", *(note["text"] for note in report["notes"])])


@pytest.mark.parametrize("fault", FAULTS)
def test_the_watchdog_turns_cupti_off_and_the_host_is_still_traced(runs, fault):
    traced = runs[fault].result()
    (warning,) = (traced.folder / "warnings").read_text().splitlines()
    assert traced.stdout == "done\n" and warning.startswith("zernel: no GPU times") and fault in warning
    assert fault in loss_of(traced.report())
    (segment,) = map(tracefile.read, traced.segments)
    assert [call["kernel"] for call in audit.launches(segment)][-3:] == ["after"] * 3
    assert "after" not in {op["kernel"] for op in segment.ops}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_near_miss_leaves_it_on(runs, fault):
    traced = runs[f"nearly {fault}"].result()
    assert (traced.stdout, (traced.folder / "warnings").read_text()) == ("done\n", "")
    report = traced.report()
    assert report["kernels"][0]["count"] + report["health"]["dropped_records"] == ROUNDS * LAUNCHES


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_flush_that_hangs_does_not_keep_the_job_from_ending(runs, ending):
    traced = runs[ending].result()
    report = traced.report()
    assert (traced.stdout, report["launch"]["kernel_launches"]) == ("done\n", 1000)
    assert "did not hand over its last records" in loss_of(report) or "stuck in a call" in loss_of(report)


def test_a_profiler_that_starts_while_a_flush_is_stuck_is_left_alone_when_it_returns(runs):
    assert json.loads(runs["overtaken"].result().stdout) == {"kernels": 100, "launches": 100, "foreign_buffers": 1}


def test_a_start_that_was_only_slow_is_not_reported_as_stuck(runs):
    segment = tracefile.read(runs["slow start"].result().trace)
    assert [op["kernel"] for op in segment.ops].count("after") == 3
