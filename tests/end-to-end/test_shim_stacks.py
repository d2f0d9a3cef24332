"""Python and native stacks name the very place that each call came from."""

import json
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import audit
import support
import tracefile
from recordings import notes
from tracefile import Call, CallFlag

# Each launch's grid numbers the stack that Python itself reports for it.
REPORTS_OWN_STACKS = """
    import gc, json, marshal, threading
    cuda.use_device()
    function, expected = cuda.kernel(), []

    def launch():
        frame, stack = sys._getframe(1), []
        while frame:
            code = frame.f_code
            stack.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
            frame = frame.f_back
        expected.append(stack)
        cuda.launch(function, len(expected))

    def recurse(depth):
        return recurse(depth - 1) if depth else launch()

    def generate():
        for _ in range(2):
            yield launch()

    class Größe:
        def __init__(self):
            launch()

    def churn():
        while not done:
            compile("lambda: 1", "other", "eval")
            gc.collect(0)

    # One file as it is edited and loaded again: the call moves, while the code's start and end stay.
    MOVED = ["a = 0\\n" + "\\n" * n + "launch()\\n" + "\\n" * (2 - n) + "b = 0\\n" * 9 for n in range(3)]
    CACHED = [marshal.dumps(compile(source, "cached.py", "exec")) for source in MOVED]
    done = False
    other = threading.Thread(target=churn)
    other.start()
    for round in range(60):  # long enough for the interpreter to specialise
        recurse(round % 7)
        [_ for _ in generate()]
        Größe()
        sorted([1], key=lambda _: launch())
        # Short-lived code, whose addresses come round again.
        exec(compile("\\n" * (round % 5) + "launch()", f"<generated {round}>", "exec"))
        exec(compile(MOVED[round % 3], "edited.py", "exec"))
        exec(marshal.loads(CACHED[round % 3]))
        exec(compile("launch()", "/päth/日本語/🙂.py", "exec"))
    done = True
    other.join()
    print(json.dumps(expected))
"""


@pytest.mark.parametrize("version", support.PYTHON_VERSIONS)
def test_python_stacks_are_those_that_python_reports(tmp_path, version):
    traced = audit.run_job(tmp_path, REPORTS_OWN_STACKS, python=support.python(version))
    segment, _ = audit.read(traced)
    assert segment.facts["version.python"].startswith(f"{version}.")
    stacks = [[list(frame[:3]) for frame in call["python_stack"]] for call in audit.launches(segment)]
    assert {(stack[0][0], stack[1][0]) for stack in stacks} == {("launch", "launch")}
    assert [stack[2:] for stack in stacks] == json.loads(traced.stdout)


def test_a_thread_with_no_frames_inherits_only_while_another_waits_in_backward(tmp_path):
    package = tmp_path / "torch" / "autograd"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("def backward(enter, run):\n    enter()\n    run()\n")
    source = """
        import ctypes, torch.autograd
        cuda.use_device()
        libc, function = ctypes.CDLL(None), cuda.kernel()

        def on_a_native_thread():
            thread = ctypes.c_ulong()
            libc.pthread_create(ctypes.byref(thread), None, cuda.driver.cuInit, None)
            libc.pthread_join(thread, None)

        on_a_native_thread()
        torch.autograd.backward(lambda: cuda.launch(function), on_a_native_thread)
        cuda.launch(function)
        on_a_native_thread()
    """
    segment, _ = audit.read(audit.run_job(tmp_path, source))
    main = int(segment.facts["pid"])
    before, during, after = sorted((c for c in segment.calls if c["thread"] != main), key=lambda call: call["start_ns"])
    assert before["python_stack"] == after["python_stack"] == ()
    assert during["python_stack"] == audit.launches(segment)[0]["python_stack"]
    assert during["flags"] & CallFlag.INHERITED


def test_native_stacks_tell_apart_callers_that_look_alike(tmp_path):
    traced = support.trace(
        tmp_path, support.workload("twin_callers"), env=audit.with_ledger(tmp_path) | {"SIMGPU_KERNEL_NS": 0}
    )
    segment, _ = audit.read(traced)
    paths = defaultdict(set)
    for call in audit.launches(segment):
        paths[call["native_stack"]].add(call["size"])
    assert len(audit.launches(segment)) == 4000 and len(paths) == 8
    for stack, (path,) in paths.items():
        addresses = [hex(frame.address - 1) for frame in stack if frame.module.endswith("twin_callers")]
        names = support.run("addr2line", "-fie", stack[0].module, *addresses).stdout.splitlines()[::2]
        side = {"1": "left", "2": "right"}
        outer, inner = (side[digit] for digit in str(path))
        assert names[:5] == ["launch", "helper", f"inner_{inner}", f"{outer}_{inner}", "wander"]
    assert stack[0].build_id in support.run("readelf", "-n", stack[0].module).stdout


def odd_stacks(folder, *arguments, env=None):
    traced = support.trace(
        folder, support.workload("odd_stacks"), *arguments, env={"SIMGPU_KERNEL_NS": 0} | (env or {})
    )
    return traced, tracefile.read(traced.trace)


def assert_as_glibc_finds(traced, segment):
    def spell(stack):
        return [f"{Path(frame.module).name}+{frame.address:x}" for frame in stack[1:]]

    expected = [line.split() for line in traced.stdout.splitlines()]
    assert expected and [spell(call["native_stack"]) for call in audit.launches(segment)] == expected


@pytest.mark.parametrize("scenario", ["frames", "paths", "coroutines"])
def test_native_stacks_are_those_that_glibc_finds(tmp_path, scenario):
    assert_as_glibc_finds(*odd_stacks(tmp_path, scenario))


def test_a_plugin_in_the_place_of_a_closed_one_gets_its_own_calls(tmp_path):
    plugins = [shutil.copy(support.workload("libplugin.so"), tmp_path / f"{name}.so") for name in "abab"]
    assert_as_glibc_finds(*odd_stacks(tmp_path, "plugins", *plugins))


def test_a_call_never_gets_its_neighbours_line(tmp_path):
    _, segment = odd_stacks(tmp_path, "alignment")
    work = [call for call in segment.calls if call["kind"] in (Call.LAUNCH, Call.COPY)]
    assert list(Counter((call["kind"], call["native_stack"]) for call in work).values()) == [64] * 32


def test_a_stack_ends_where_its_tables_are_wrong_or_missing(tmp_path):
    _, segment = odd_stacks(tmp_path, "bad-frames")
    modules = [[Path(frame.module).name for frame in call["native_stack"]] for call in audit.launches(segment)]
    assert modules == [["odd_stacks"] * 2, ["odd_stacks"] * 2, ["odd_stacks"], ["odd_stacks"] * 2 + ["libc.so.6"]]


def test_a_site_on_a_fiber_is_checked_safely_once_the_memory_above_it_has_gone(tmp_path):
    _, segment = odd_stacks(tmp_path, "fibers")
    assert [len(call["native_stack"]) for call in audit.launches(segment)] == [2] * 3


@pytest.mark.parametrize(
    ("version", "module", "is_seen"), [("3.11", "_xxsubinterpreters", False), ("3.13", "_interpreters", True)]
)
def test_a_sub_interpreters_lines_are_seen_or_said_not_to_be(tmp_path, version, module, is_seen):
    source = f"""
        import {module} as interpreters
        cuda.work(1)
        other = interpreters.create({"'legacy'" if is_seen else ""})
        interpreters.run_string(other, "import tiny_cuda; tiny_cuda.work(1)")
    """
    traced = audit.run_job(tmp_path, source, python=support.python(version))
    stack = audit.launches(audit.read(traced)[0])[1]["python_stack"]
    assert ("work" in [frame.function for frame in stack]) == is_seen
    if not is_seen:
        (frame,) = stack
        assert "run_string" in (tmp_path / frame.file).read_text().splitlines()[frame.line - 1]
    assert ("sub-interpreters" in notes(traced.report())) != is_seen


def test_native_stacks_thin_out_when_unwinding_costs_too_much_and_the_report_says_so(tmp_path):
    preload = f"{support.SHIM}:{support.workload('libslow_loader.so')}"
    traced, segment = odd_stacks(tmp_path, "paths", env={"LD_PRELOAD": preload})
    bare = sum(not call["native_stack"] for call in segment.calls)
    assert len(audit.launches(segment)) == 1024 and 512 < bare < 1024
    report = traced.report()
    assert f"Native stacks left out to keep the tracer's cost down: {bare}." in notes(report)
    assert report["health"]["complete"]


@pytest.mark.parametrize(
    ("setting", "python", "native"), [("off", 0, 0), ("python", 1, 0), ("native", 0, 1), ("all", 1, 1)]
)
def test_stacks_can_be_turned_off(tmp_path, setting, python, native):
    traced = audit.run_job(tmp_path, "cuda.work(1)", env={"ZERNEL_STACKS": setting})
    (launch,) = audit.launches(audit.read(traced)[0])
    assert (bool(launch["python_stack"]), bool(launch["native_stack"]), traced.stderr) == (python, native, "")
