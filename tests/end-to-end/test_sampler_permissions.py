"""Where the system forbids a part of sampling, the job goes on without it, and the report says so once."""

import audit
import support
from recordings import notes
from sampler_runs import WORKER, State, mostly, run, segment_of, state, within

CALLS = {"unshare": 272, "process_vm_readv": 310, "close_range": 436, "faccessat2": 439}
KILL, REFUSE = 0x80000000, 0x50001
RESTRICTIONS = """
        import ctypes, struct
        libc = ctypes.CDLL("libc.so.6")

        def inherit_filter(action, *numbers):
            "The shim does not see a filter that is set before an exec."
            if sys.argv[1:]:
                return
            rules = [(0x20, 0, 0, 0)]
            for number in numbers:
                rules += [(0x15, 0, 1, number), (0x06, 0, 0, action)]
            rules += [(0x06, 0, 0, 0x7FFF0000)]
            instructions = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
            assert not libc.prctl(38, 1, 0, 0, 0)
            assert not libc.prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(instructions)))
            os.execv(sys.executable, [sys.executable, *sys.argv, "again"])

        def be_a_user(is_dumpable):
            "Root may read every file in /proc."
            if os.geteuid() == 0:
                os.chmod(".", 0o777)
                os.setuid(65534)
            assert not libc.prctl(4, is_dumpable, 0, 0, 0)

        def forbid_dumps():
            be_a_user(False)

        def end_threads_and_children():
            for _ in sampling(1000, 1):
                for _ in range(20):
                    threading.Thread().start()
                if not os.fork():
                    memory = b"x" * 30_000_000
                    os._exit(0)
                os.wait()
"""


def restricted(tmp_path, set_up, then="sleep_until_sampled()", rate="200"):
    """The segment of a job that restricts itself, and the notes on sampling in its report."""
    source = f"""{RESTRICTIONS}{WORKER}
        import multiprocessing.popen_fork, multiprocessing.synchronize
        {set_up}
        cuda.work(3)
        {then}
        print("done")
    """
    traced = run(tmp_path, source, rate, {"SIMGPU_LEDGER": None, "ZERNEL_CUPTI": "off", "ZERNEL_TELEMETRY": "off"})
    segment = segment_of(traced)
    assert traced.stdout == "done\n" and "sampl" not in traced.stderr and len(audit.launches(segment)) == 3
    facts = [row for row in segment.tables["facts"] if row["key"].startswith("note.sampling")]
    text = support.run(support.BUILD / "zernel", "analyze", traced.trace).stdout
    for fact in facts:
        assert notes(traced.report()).count(fact["value"][1:]) == 1 == " ".join(text.split()).count(fact["value"][1:])
    return segment, sorted(fact["key"].removeprefix("note.sampling_") for fact in facts)


def test_a_filter_that_kills_for_process_vm_readv_costs_nothing(tmp_path):
    segment, topics = restricted(tmp_path, f"inherit_filter({KILL}, {CALLS['process_vm_readv']})")
    assert (mostly(state, within(segment, "sleep_until_sampled")), topics) == (State.SLEEPING, [])


def test_without_a_table_of_its_own_the_sampler_opens_no_file_and_says_what_it_lacks(tmp_path):
    segment, topics = restricted(tmp_path, f"inherit_filter({REFUSE}, {CALLS['unshare']}, {CALLS['close_range']})")
    assert topics == ["stacks", "states"]
    assert mostly(lambda row: (state(row), row["python_stack"]), segment.stack_samples) == (State.BLOCKED, ())


def test_a_process_that_is_not_dumpable_keeps_its_stacks_and_says_what_it_lacks(tmp_path):
    segment, topics = restricted(tmp_path, "forbid_dumps()")
    assert (mostly(state, within(segment, "sleep_until_sampled")), topics) == (State.BLOCKED, ["states"])


def test_a_thread_that_was_sampled_before_then_keeps_its_states(tmp_path):
    segment, topics = restricted(tmp_path, "", "sleep_until_sampled(); forbid_dumps(); wait_for_worker()")
    assert (mostly(state, within(segment, "wait_for_worker")), topics) == (State.LOCK, ["states"])


def test_under_a_filter_such_a_process_loses_its_stacks_and_lives(tmp_path):
    segment, topics = restricted(tmp_path, f"inherit_filter({KILL}, {CALLS['process_vm_readv']}); forbid_dumps()")
    assert topics == ["stacks", "states"]
    assert mostly(lambda row: (state(row), row["python_stack"]), segment.stack_samples) == (State.BLOCKED, ())


def test_a_filter_that_refuses_newer_calls_does_not_make_threads_seem_ended(tmp_path):
    """Older container runtimes answer EPERM to every call that they do not know."""
    segment, topics = restricted(tmp_path, f"inherit_filter({REFUSE}, {CALLS['faccessat2']}); forbid_dumps()")
    assert (mostly(state, segment.stack_samples), topics) == (State.BLOCKED, ["stacks", "states"])


def test_a_worker_whose_memory_is_forbidden_keeps_its_state_and_the_report_says_so(tmp_path):
    segment, topics = restricted(tmp_path, "forbid_dumps()", "start_worker('fork'); wait_for_worker()")
    rows = [row for row in segment.stack_samples if row["child"]]
    assert "child_stacks" in topics and not any(row["python_stack"] for row in rows)
    assert mostly(state, rows) in (State.RUNNING, State.CPU)


def test_threads_and_children_that_are_ending_are_not_taken_as_forbidden(tmp_path):
    """Linux 5 and 6 give their files in /proc to root once they have let go of their memory."""
    segment, topics = restricted(tmp_path, "be_a_user(True)", "end_threads_and_children()", rate="20kHz")
    assert topics == [] and any(row["child"] and row["python_stack"] for row in segment.stack_samples)
