"""The sampler says what each thread of a job and of its descendants does, while a launching thread is silent."""

import itertools
import json

import pytest

import audit
import support
import tracefile
from recordings import notes
from sampler_runs import (
    CONTINUES,
    SECOND,
    WORKER,
    State,
    end_of,
    functions,
    mostly,
    overlap_ns,
    run,
    segment_of,
    state,
    time_by,
    within,
)
from tracefile import Call

STATES_JOB = support.WORKLOAD_SOURCES / "thread_states.py"


@pytest.fixture(scope="module", params=support.PYTHON_VERSIONS)
def states(request, tmp_path_factory):
    env = {"ZERNEL_SAMPLING": "200", "PYTHONDONTWRITEBYTECODE": 1}
    folder = tmp_path_factory.mktemp("states")
    traced = support.trace(folder, support.python(request.param), STATES_JOB, env=env, timeout=120)
    assert traced.stderr == ""
    return segment_of(traced)


BLOCKED = {
    "takes_a_lock": State.LOCK,
    "opens_a_leased_file": State.FILE,
    "reads_a_socket": State.SOCKET,
    "reads_a_pipe": State.PIPE,
    "selects_a_pipe": State.PIPE,
    "polls_a_pipe_and_a_socket": State.SOCKET,
    "epolls_a_pipe_and_a_socket": State.SOCKET,
    "waits_for_a_child": State.CHILD,
    "sleeps": State.SLEEPING,
    "waits_for_a_signal": State.BLOCKED,
}


def named(segment, name):
    return [row for row in segment.stack_samples if row["name"] == name and not row["child"]]


def test_a_blocked_thread_has_what_it_waits_for(states):
    assert {name: state(named(states, name)[-1]) for name in BLOCKED} == BLOCKED


def test_a_blocked_thread_has_its_whole_stack_and_its_line(states):
    row = named(states, "reads_a_pipe")[-1]
    assert functions(row) == ["reads_a_pipe", "run", "_bootstrap_inner", "_bootstrap"]
    frame = row["python_stack"][0]
    assert frame.file == str(STATES_JOB)
    assert STATES_JOB.read_text().splitlines()[frame.line - 1].strip() == "os.read(quiet_pipe, 1)"


def test_a_long_wait_is_a_row_a_second_however_many_looks_it_has(states):
    first, *rest = (row for row in named(states, "reads_a_pipe") if state(row) == State.PIPE)
    assert len(rest) <= 2 * (end_of([first, *rest][-1]) - first["start_ns"]) // SECOND + 2
    assert all(row["flags"] == CONTINUES for row in rest)


def test_a_thread_that_computes_runs_or_waits_for_a_cpu(states):
    alone, crowded = (
        time_by(state, [row for row in within(states, name) if functions(row)[0] == "spin"])
        for name in ("runs", "shares_a_cpu")
    )
    assert alone[State.RUNNING] > 0 and alone[State.RUNNING] + alone[State.CPU] > 0.8 * sum(alone.values())
    assert crowded[State.CPU] > crowded[State.RUNNING]


def test_a_wait_for_the_gil_names_its_holder(states):
    (holder,) = {row["thread"] for row in within(states, "holds_the_gil")}
    assert mostly(lambda row: (state(row), row["gil_holder"]), within(states, "wants_the_gil")) == (State.GIL, holder)


def test_a_collection_of_garbage_belongs_to_the_thread_that_runs_it(states):
    rows = within(states, "collects")
    assert mostly(state, rows) == State.COLLECTING
    # The main thread collects too as Python shuts down, and has no frames by then.
    collecting = [row for row in states.stack_samples if state(row) == State.COLLECTING and row["python_stack"]]
    times = time_by(lambda row: row["thread"], collecting)
    assert times[rows[0]["thread"]] > 0.6 * sum(times.values())


def test_threads_have_their_latest_python_names(states):
    names = {row["thread"]: row["name"] for row in within(states, "sleeps") if functions(row)[1] == "run"}
    assert sorted(names.values()) == ["Größe 大 🙂", "many attributes", "second name", "sleeps", "with a dict"]
    assert named(states, "MainThread")[-1]["thread"] == int(states.facts["pid"])


def test_a_thread_with_no_python_has_the_function_in_which_it_blocks(states):
    row = named(states, "native")[-1]
    (frame,) = row["native_stack"]
    assert (state(row), row["python_stack"]) == (State.SLEEPING, ())
    assert "libc" in frame.module and frame.address


def test_the_status_counts_the_samples_and_their_cost(states):
    status = states.status[-1]
    assert status["samples"] > 10 * status["torn_samples"] and 0 < status["sampler_cpu_ns"] < status["threads_cpu_ns"]
    assert not [key for key in states.facts if key.startswith("note.sampling")]


def test_the_shims_own_threads_have_no_rows(tmp_path):
    source = """
        cuda.work(1)
        sleep_until_sampled()
        print(json.dumps({path.name: (path / "comm").read_text() for path in sampler_folders()[0].parent.iterdir()}))
    """
    traced = run(tmp_path, source)
    shims = {int(thread) for thread, name in json.loads(traced.stdout).items() if name.startswith("zernel")}
    segment = segment_of(traced)
    sampled = {row["thread"] for row in segment.stack_samples}
    assert len(shims) >= 3 and int(segment.facts["pid"]) in sampled and not shims & sampled


def test_a_launching_thread_is_sampled_only_between_its_calls(tmp_path):
    source = """
        cuda.use_device()
        function = cuda.kernel()
        for _ in range(3):
            for _ in sampling(10, 0.1):
                cuda.launch(function)
                cuda.synchronize()
            sleep_until_sampled(10)
    """
    segment = segment_of(run(tmp_path, source, env={"SIMGPU_KERNEL_NS": 50_000_000}))
    rows = named(segment, "MainThread")
    assert within(segment, "sleep_until_sampled")
    # A call's start is read a moment before the sampler can see the call, so only its second half counts.
    halves = [(call["start_ns"] + call["duration_ns"] // 2, end_of(call)) for call in segment.calls]
    assert sum(call["kind"] == Call.DEVICE_SYNC for call in segment.calls) >= 3
    assert [half for half in halves if overlap_ns(rows, *half) > 1000] == []


def test_no_thread_is_sampled_while_the_launching_thread_waits_for_the_gpu(tmp_path):
    source = """
        def spin():
            while True:
                pass
        threading.Thread(target=spin, daemon=True).start()
        cuda.work(1)
        sleep_until_sampled()
    """
    segment = segment_of(run(tmp_path, source, env={"SIMGPU_KERNEL_NS": SECOND}))
    (sync,) = (call for call in segment.calls if call["kind"] == Call.DEVICE_SYNC)
    assert within(segment, "spin")
    assert overlap_ns(within(segment, "spin"), end_of(sync) - sync["duration_ns"] // 2, end_of(sync) - 1000) == 0


@pytest.mark.parametrize(
    ("version", "method"), list(itertools.product(support.PYTHON_VERSIONS, ["fork", "spawn", "forkserver"]))
)
def test_a_worker_is_sampled_while_the_job_waits(tmp_path, version, method):
    source = f"""{WORKER}
        if __name__ == "__main__":
            cuda.work(1)
            print(start_worker("{method}").pid)
            wait_for_worker()
    """
    traced = run(tmp_path, source, python=support.python(version))
    row = max(within(segment_of(traced), "load"), key=lambda row: row["duration_ns"])
    assert (row["child"], row["thread"], row["name"]) == (int(traced.stdout), int(traced.stdout), "MainThread")
    assert state(row) in (State.RUNNING, State.CPU) and functions(row)[:2] == ["load", "run"]


def test_a_worker_is_not_sampled_while_the_job_is_silent_for_another_reason(tmp_path):
    source = f"""{WORKER}
        start_worker("fork")
        cuda.work(1)
        wait_for_worker()
        cuda.synchronize()
        start_ns = time.monotonic_ns()
        sleep_until_sampled(100)
        print(start_ns, time.monotonic_ns())
    """
    traced = run(tmp_path, source)
    rows, (start_ns, end_ns) = within(segment_of(traced), "load"), map(int, traced.stdout.split())
    assert rows and overlap_ns(rows, start_ns, end_ns) < (end_ns - start_ns) / 4


def test_a_child_that_is_not_python_has_its_state_and_name(tmp_path):
    source = f"""{WORKER}
        cuda.work(1)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
            wait_for_worker()
    """
    rows = [row for row in segment_of(run(tmp_path, source)).stack_samples if row["child"]]
    assert mostly(lambda row: (row["name"], state(row), row["python_stack"]), rows) == ("cat", State.PIPE, ())


def test_children_beyond_the_limit_are_left_out_with_a_note(tmp_path):
    source = f"""{WORKER}
        reader, writer = os.pipe()
        children = [subprocess.Popen(["cat"], stdin=reader, env={{"PATH": os.defpath}}) for _ in range(205)]
        cuda.work(1)
        wait_for_worker()
    """
    traced = run(tmp_path, source)
    assert len({row["child"] for row in segment_of(traced).stack_samples} - {0}) == 200
    assert "Only 200 of the job's child processes" in notes(traced.report())


def test_a_forked_child_that_uses_cuda_has_a_sampler_of_its_own(tmp_path):
    source = """
        def in_parent():
            sleep_until_sampled()
        def in_child():
            sleep_until_sampled()
        child = os.fork()
        cuda.work(1)
        (in_parent if child else in_child)()
        assert len(sampler_folders()) == 1
        if child:
            assert os.waitpid(child, 0)[1] == 0
    """
    seen = []
    for segment in map(tracefile.read, run(tmp_path, source).segments):
        rows = [row for row in within(segment, "sleep_until_sampled") if not row["child"]]
        assert {row["thread"] for row in rows} == {int(segment.facts["pid"])}
        seen.append({functions(row)[-2] for row in rows})
    assert sorted(seen, key=sorted) == [{"in_child"}, {"in_parent"}]


def test_a_child_that_is_forked_later_has_no_sampler_and_none_of_its_descriptors(tmp_path):
    source = """
        cuda.work(1)
        sleep_until_sampled()
        if not os.fork():
            links = [os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
            print(len(sampler_folders()), [link for link in links if "/task/" in link])
            sys.exit()
        assert os.wait()[1] == 0
    """
    assert run(tmp_path, source).stdout == "0 []\n"


@pytest.mark.parametrize("ending", ["sys.exit()", "os._exit(0)", "os.execv('/bin/true', ['true'])"])
def test_the_last_silence_is_kept_however_the_job_ends(tmp_path, ending):
    source = f"""
        cuda.work(1)
        sleep_until_sampled()
        {ending}
    """
    assert mostly(state, within(segment_of(run(tmp_path, source, rate=None)), "sleep_until_sampled")) == State.SLEEPING


def test_a_dormant_shim_has_no_sampler_until_it_records(tmp_path):
    source = """
        cuda.work(1)
        time.sleep(0.3)
        print(len(sampler_folders()))
    """
    assert run(tmp_path, source, env={"ZERNEL_START": "dormant"}).stdout == "0\n"


def test_the_sampler_sleeps_between_recordings_and_samples_in_each(tmp_path):
    source = f"""
        def command(name):
            alone = {{key: value for key, value in os.environ.items() if key != "LD_PRELOAD"}}
            words = ["{support.BUILD / "zernel"}", name, str(os.getpid())]
            subprocess.run(words, env=alone, check=True, capture_output=True)
        def first():
            sleep_until_sampled()
        def second():
            sleep_until_sampled()
        cuda.work(1)
        first()
        command("stop")
        (sampler,) = sampler_folders()
        before = sleeps(sampler)
        time.sleep(0.5)
        print(sleeps(sampler) - before, len(os.listdir(sampler / "fd")))
        command("start")
        second()
    """
    traced = run(tmp_path, source)
    assert traced.stdout in ("0 3\n", "1 3\n")  # It may not yet have gone to sleep at first.
    windows = [tracefile.read(path) for path in traced.segments]
    assert [(bool(within(each, "first")), bool(within(each, "second"))) for each in windows] == [
        (True, False),
        (False, True),
    ]


def test_sampling_can_be_turned_off(tmp_path):
    source = """
        cuda.work(1)
        time.sleep(0.3)
        print(len(sampler_folders()))
    """
    traced = run(tmp_path, source, "off")
    segment = segment_of(traced)
    assert (traced.stdout, traced.stderr, segment.facts["sampling"], segment.stack_samples) == ("0\n", "", "off", [])


@pytest.mark.parametrize(("value", "hz"), [("20", 20), ("20Hz", 20), ("0.1kHz", 100)])
def test_a_rate_limits_the_looks(tmp_path, value, hz):
    source = """
        cuda.work(1)
        for _ in sampling(10, 0.5):
            sum(range(100_000))
    """
    segment = segment_of(run(tmp_path, source, value))
    seconds = (segment.status[-1]["time_ns"] - segment.calls[0]["start_ns"]) / SECOND
    assert segment.facts["sampling"] == f"{hz} Hz"
    assert 0 < segment.status[-1]["samples"] <= 2 * hz * seconds + 2  # A period is at least half of the mean.


@pytest.mark.parametrize("value", ["fast", "0", "-5", "10ms"])
def test_a_bad_rate_is_ignored_with_one_warning(tmp_path, value):
    source = """
        cuda.work(1)
        sleep_until_sampled(10)
    """
    traced = run(tmp_path, source, value)
    segment = segment_of(traced)
    assert traced.stderr.count("\n") == 1 and f"ZERNEL_SAMPLING={value} is ignored" in traced.stderr
    assert segment.facts["sampling"] == "adaptive" and within(segment, "sleep_until_sampled")


@pytest.mark.parametrize(("stacks", "has_python", "has_native"), [("python", 1, 0), ("native", 0, 1), ("off", 0, 0)])
def test_samples_have_only_the_stacks_that_are_turned_on(tmp_path, stacks, has_python, has_native):
    source = """
        cuda.work(1)
        sleep_until_sampled()
    """
    rows = named(segment_of(run(tmp_path, source, env={"ZERNEL_STACKS": stacks})), "MainThread")
    assert mostly(state, rows) == State.SLEEPING
    assert [any(row[key] for row in rows) for key in ("python_stack", "native_stack")] == [has_python, has_native]


def test_samples_of_ever_new_stacks_leave_room_for_those_of_the_calls(tmp_path):
    source = """
        def descend(depth, action):
            return descend(depth - 1, action) if depth else action()
        def pause():
            for _ in sampling(2, 0):
                time.sleep(0.0002)
        cuda.work(1)
        for number in range(700):  # These have more frames than samples may add.
            exec(compile("descend(240, pause)", f"file {number}", "exec"))
        exec(compile("descend(240, lambda: cuda.work(1, 'last'))", "last file", "exec"))
    """
    traced = run(tmp_path, source, "400")
    segment = segment_of(traced)
    assert audit.launches(segment)[-1]["python_stack"][-2].file == "last file"
    assert segment.status[-1]["lost_names"] == 0 and "lack their innermost frames" in notes(traced.report())


@pytest.mark.parametrize("callback", ["weakref.finalize(cycle, blocked.wait)", "weakref.ref(cycle, blocked.wait)"])
def test_a_thread_that_runs_while_a_collection_is_blocked_does_not_collect(tmp_path, callback):
    source = f"""
        import gc, weakref
        class Blocked:
            has_begun = threading.Event()
            def wait(self, *_):
                self.has_begun.set()
                threading.Event().wait()
        def collect():
            cycle, blocked = Blocked(), Blocked()
            cycle.cycle = cycle
            kept = {callback}
            del cycle
            gc.collect()
        def spin():
            for _ in sampling(100):
                for number in range(10000):
                    number += number % 7
        cuda.work(1)
        threading.Thread(target=collect, daemon=True).start()
        Blocked.has_begun.wait()
        spin()
    """
    assert mostly(state, within(segment_of(run(tmp_path, source)), "spin")) != State.COLLECTING


def test_a_thread_that_holds_glibcs_loader_lock_may_call_cuda(tmp_path):
    source = """
        import ctypes
        libc = ctypes.CDLL(None)
        def visit():
            libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)  # its function is looked up
            time.sleep(1.5)  # the writer looks for new libraries meanwhile
            cuda.allocate(1024)
            return 1
        cuda.work(1)
        sleep_until_sampled()
        print(libc.dl_iterate_phdr(ctypes.CFUNCTYPE(ctypes.c_int)(visit), None))
    """
    assert run(tmp_path, source).stdout == "1\n"


def test_short_waits_in_a_deep_stack_of_new_code_are_not_rejected(tmp_path):
    source = """
        def descend(depth):
            if depth:
                return descend(depth - 1)
            for _ in range(20):
                time.sleep(0.0002)
        cuda.work(1)
        for number, _ in enumerate(sampling(200)):
            exec(compile("descend(240)", f"file {number}", "exec"))
    """
    status = segment_of(run(tmp_path, source)).status[-1]
    assert status["torn_samples"] < status["samples"] / 4


def test_a_deep_stack_keeps_its_innermost_frames(tmp_path):
    source = """
        def descend(depth):
            return descend(depth - 1) if depth else sleep_until_sampled()
        cuda.work(1)
        descend(600)
    """
    rows = within(segment_of(run(tmp_path, source)), "descend")
    assert mostly(lambda row: tuple(functions(row)), rows) == ("sleep_until_sampled", *["descend"] * 255)
