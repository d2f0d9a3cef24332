"""A run is the processes that work together, and not those that share a folder, a shell or a default port."""

import glob
import json
import os
import shutil
import textwrap

import pytest

import audit
import support
from recordings import SECOND, Recording, notes
from steering import zernel
from tracefile import FINAL, Call

# Jobs that really run. In each, `python(code)` starts another program, and `meet(count)` waits for so many processes.
TOOLS = """
import glob, multiprocessing, shutil, subprocess
def python(code, **env):
    return subprocess.Popen([sys.executable, "-c", f"from job import *; {code}"], env=os.environ | env)
def meet(count, name="all"):
    open(f"{name}.{os.getpid()}.met", "w").close()
    while len(glob.glob(f"{name}.*.met")) < count:
        time.sleep(0.01)
def work(name, together=1, meeting="all"):
    cuda.work(1, name)
    meet(together, meeting)
def rank(index, size, name="world"):
    import tiny_nccl as nccl
    nccl.RANK, nccl.WORLD_SIZE = index, size
    nccl.all_reduce(nccl.join(name))
    cuda.work(1, f"{name}{index}")
def wait(*jobs):
    assert [job.wait() for job in jobs] == [0] * len(jobs)
def spawn(target, *argument_lists, method="spawn"):
    workers = [multiprocessing.get_context(method).Process(target=target, args=each) for each in argument_lists]
    [worker.start() for worker in workers]
    [worker.join() for worker in workers]
if __name__ == "__main__":
"""


def run(folder, source, **env):
    return audit.run_job(folder, TOOLS + textwrap.indent(textwrap.dedent(source), "    "), env=env)


def kernels(*paths):
    return sorted(row["name"] for row in support.analyze(*paths)["kernels"] if "nccl" not in row["name"])


def runs_in(folder):
    listed = zernel("clean", "--dry-run", "--format", "json", folder).stdout
    return sorted(filter(None, (kernels(row["path"]) for row in json.loads(listed)["runs"])))


def test_jobs_that_share_a_shell_stay_apart(tmp_path):
    traced = run(tmp_path, """wait(python("work('a', 2)"), python("work('b', 2)"))""", SLURM_JOB_ID=7, SLURM_PROCID=0)
    assert runs_in(tmp_path) == [["a"], ["b"]]
    assert len(kernels(traced.trace)) == len(kernels(tmp_path)) == 1
    assert "Passed over 1 other run" in notes(traced.report())


def test_unless_the_user_calls_them_one_run(tmp_path):
    run(tmp_path, """wait(python("work('a')")); wait(python("work('b')"))""", ZERNEL_RUN="mine")
    assert runs_in(tmp_path) == [["a", "b"]]


@pytest.mark.parametrize(
    ("first", "between"),
    [("cuda.call('cuInit', 0)", "pass"), ("work('driver')", "pass"), ("work('driver')", "work('driver')")],
    ids=["counts the GPUs", "works first", "works between"],
)
def test_the_jobs_of_one_driver_stay_apart(tmp_path, first, between):
    source = f"""
        {first}
        for name in "before", "after":
            wait(python(f"work('{{name}}')"))
            shutil.copy("trace.zst", f"{{name}}.zst")
            {between}
    """
    run(tmp_path, source)
    assert (kernels(tmp_path / "before.zst"), kernels(tmp_path / "after.zst")) == (["before"], ["after"])
    zernel("diff", "before.zst", "after.zst", cwd=tmp_path)


def test_a_driver_that_only_allocates_leaves_the_name_with_its_job(tmp_path):
    traced = run(tmp_path, """cuda.use_device(); cuda.allocate(64); wait(python("work('job')"))""")
    assert kernels(traced.trace) == ["job"]


def test_workers_that_open_their_parents_memory_are_part_of_its_run(tmp_path):
    source = """
        import ctypes
        cuda.use_device()
        handle = ctypes.create_string_buffer(64)
        cuda.call("cuIpcGetMemHandle", handle, cuda.allocate(1 << 20))
        opens = "import ctypes; fields = [('bytes', ctypes.c_ubyte * 64)]; "
        opens += "Handle = type('Handle', (ctypes.Structure,), dict(_fields_=fields)); "
        opens += f"cuda.use_device(); handle = Handle.from_buffer_copy({handle.raw!r}); "
        opens += "cuda.call('cuIpcOpenMemHandle_v2', ctypes.byref(ctypes.c_void_p()), handle, 1); "
        wait(python(opens + "work('a')"), python(opens + "work('b')"))
    """
    traced = run(tmp_path, source)
    assert (kernels(traced.trace), len(traced.report()["processes"])) == (["a", "b"], 3)
    assert "separate jobs" not in notes(traced.report())


def test_a_jobs_own_helper_is_part_of_it(tmp_path):
    traced = run(tmp_path, """work('train'); wait(python("work('evaluate')")); work('train')""")
    assert (kernels(traced.trace), notes(traced.report())) == (["evaluate", "train"], "")


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_that_run_together_are_one_run_and_each_round_is_another(tmp_path, method):
    source = f"""
        for name in "ab":
            spawn(work, (name + "0", 2, name), (name + "1", 2, name), method="{method}")
    """
    traced = run(tmp_path, source)
    assert runs_in(tmp_path) == [["a0", "a1"], ["b0", "b1"]]
    assert {row["program"] for row in traced.report()["processes"]} == {str(tmp_path / "job.py")}


SWEEPS = {
    "a pool": """spawn(work, *((name, 3) for name in "abc"))""",
    "a driver that works on": """work("x"); [(wait(python(f"work('{name}')")), work("x")) for name in "abc"]""",
}


@pytest.mark.parametrize("source", SWEEPS.values(), ids=SWEEPS)
def test_a_report_that_may_have_merged_trials_says_so_and_how_to_see_one(tmp_path, source):
    note = notes(run(tmp_path, source).report())
    assert "merges 3 parts that may be separate jobs" in note and note.count("(pid ") == 3
    alone = support.analyze(*glob.glob(note.split()[-1]))
    assert [row["name"] for row in alone["kernels"]] in (["a"], ["b"], ["c"])
    assert (notes(alone), alone["health"]["complete"]) == ("", True)


def test_but_not_if_the_user_has_called_them_one_run(tmp_path):
    assert notes(run(tmp_path, SWEEPS["a pool"], ZERNEL_RUN="mine").report()) == ""


def test_the_workers_of_one_ray_job_are_one_run(tmp_path):
    source = """wait(*(python(f"work('{name}', 3)", RAY_JOB_ID=name[0]) for name in ("a0", "a1", "b0")))"""
    run(tmp_path, source, RAY_RAYLET_PID=99)
    assert runs_in(tmp_path) == [["a0", "a1"], ["b0"]]


def test_a_lone_copy_of_a_run_without_ranks_says_what_it_lacks(tmp_path):
    traced = run(tmp_path, "spawn(work, ('a',), ('b',)); work('parent')")
    assert traced.report()["health"]["complete"]
    (tmp_path / "laptop").mkdir()
    copy = shutil.copy(traced.trace, tmp_path / "laptop")
    zernel("pack", copy, cwd=tmp_path)
    for report in support.analyze(copy), support.analyze(tmp_path / "trace.zpack"):
        assert not report["health"]["complete"] and "The run had 3 processes, and this has 1" in notes(report)


@pytest.fixture
def nccl():
    support.require((support.BUILD / "simgpu" / "libnccl.so.2").exists(), "needs NCCL's header: run `make test-torch`")


def ranks_of(*paths):
    return [(row["rank"], row["world_size"]) for row in support.analyze(*paths)["processes"]]


@pytest.mark.parametrize("env", [{}, {"SLURM_JOB_ID": 7, "SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2}])
def test_spawned_ranks_take_their_rank_from_the_communicator(tmp_path, nccl, env):
    traced = run(tmp_path, "spawn(rank, (0, 3), (1, 3), (2, 3))", **env)
    assert ranks_of(traced.trace) == [(0, 3), (1, 3), (2, 3)] and "separate jobs" not in notes(traced.report())
    (tmp_path / "laptop").mkdir()
    health = support.analyze(shutil.copy(traced.trace, tmp_path / "laptop"))["health"]
    assert (health["missing_ranks"], health["complete"]) == (2, False)


def test_but_not_from_one_that_has_only_some_of_them(tmp_path, nccl):
    traced = run(tmp_path, "spawn(rank, *((index, 2, name) for name in 'ab' for index in (0, 1)))")
    zernel("pack", traced.trace, cwd=tmp_path)
    assert ranks_of(traced.trace) == ranks_of(tmp_path / "trace.zpack") == [(None, None)] * 4
    patterns = notes(traced.report()).partition("for the first,")[2].splitlines()[0].split()
    assert kernels(*(path for each in patterns for path in glob.glob(each))) in (["a0", "a1"], ["b0", "b1"])


def test_a_communicator_alone_makes_a_run(tmp_path, nccl):
    run(tmp_path, """wait(*(python(f"rank({index}, 2, '{name}')") for name in "ab" for index in (0, 1)))""")
    assert runs_in(tmp_path) == [["a0", "a1"], ["b0", "b1"]]


@pytest.mark.parametrize("apart_by", ["SLURM_JOB_ID", "launcher"])
def test_two_jobs_with_torchruns_defaults_stay_apart(tmp_path, apart_by):
    ranks = """[python(f"work('{name}{index}', 4)", RANK=index, **env) for index in "01"]"""
    source = {
        "SLURM_JOB_ID": f"wait(*sum(({ranks} for name in 'ab' for env in [dict(SLURM_JOB_ID=name)]), []))",
        "launcher": f"wait(*(python(f'name, env = {{name!r}}, {{{{}}}}; ' + {f'wait(*{ranks})'!r}) for name in 'ab'))",
    }
    run(tmp_path, source[apart_by], WORLD_SIZE=2, TORCHELASTIC_RUN_ID="none", MASTER_ADDR="head", MASTER_PORT=29500)
    assert runs_in(tmp_path) == [["a0", "a1"], ["b0", "b1"]]


# Runs of several hosts, written by hand.


def process(folder, name, life_s=(0, 10), works=True, status=None, **facts):
    """A rank of a job with torchrun's defaults. Its name is its kernel's, and ends in its rank."""
    pid = len(list(folder.glob("trace.d/*"))) + 1
    usual = {"host": f"node{name[-1]}", "job": "none", "rank": name[-1], "world_size": 2, "lineage": f"{pid}.1"}
    job = Recording(life_s[0], pid=pid, **usual | facts).append()
    if works:
        job.launch(life_s[0] * SECOND + 1, 1, kernel=name)
    job.status(life_s[1] * SECOND, gpu_work_ns=works and life_s[1] * SECOND, **status or {})
    return job.append(FINAL).save(folder)


def world(communicator):
    return {"communicator": communicator, "communicator_size": 2}


def test_an_elastic_restart_is_a_new_run_though_the_agents_live_on(tmp_path):
    for node in 0, 1:
        agent = {"script": "torchrun", "job": "slurm:7:0", "lineage": "99.1"}
        os.link(process(tmp_path, f"agent{node}", (0, 50), works=False, **agent), tmp_path / "link")
        (tmp_path / "link").rename(tmp_path / "trace.zst")
        process(tmp_path, f"old{node}", (1, 20), lineage="1.1 99.1")
        process(tmp_path, f"new{node}", (22, 49), lineage="2.1 99.1")
    assert runs_in(tmp_path) == [["new0", "new1"], ["old0", "old1"]]
    assert kernels(tmp_path) == kernels(tmp_path / "trace.zst") == ["new0", "new1"]


def test_ranks_that_either_of_two_jobs_could_have_are_not_guessed_at(tmp_path):
    for name in "a0", "a1", "b0", "b1":
        process(tmp_path, name)
    assert runs_in(tmp_path) == [["a0"], ["a1"], ["b0"], ["b1"]]
    assert "two jobs have one id" in notes(support.analyze(tmp_path))


@pytest.mark.parametrize("life_s", [(0, 10), (20, 30)])
def test_ranks_of_different_communicators_are_different_jobs(tmp_path, life_s):
    process(tmp_path, "a0", status=world(1))
    process(tmp_path, "b1", life_s, status=world(2))
    assert runs_in(tmp_path) == [["a0"], ["b1"]]


def test_a_communicator_joins_hosts_whose_clocks_differ_but_not_one_recording_to_the_next(tmp_path):
    unranked = {"rank": None, "world_size": None, "job": None}
    for name, life_s, communicator in [("a0", (0, 1), 1), ("a1", (5, 6), 1), ("b0", (0, 1), 2), ("c0", (5, 6), 2)]:
        process(tmp_path, name, life_s, status=world(communicator), **unranked)
    assert runs_in(tmp_path) == [["a0", "a1"], ["b0"], ["c0"]]


def test_a_probe_with_a_ranks_variables_does_not_part_the_job(tmp_path):
    process(tmp_path, "probe1", (0, 2), works=False)
    process(tmp_path, "a0", (1, 10))
    process(tmp_path, "a1", (3, 10))
    assert ranks_of(tmp_path) == [(0, 2), (1, 2)]


def test_a_rank_that_died_before_it_worked_is_still_in_its_job(tmp_path):
    process(tmp_path, "a0")
    process(tmp_path, "a1", (0, 1), works=False)
    assert ranks_of(tmp_path) == [(0, 2), (1, 2)]


def test_ranks_may_each_name_a_trace_of_their_own(tmp_path):
    for index in 0, 1:
        process(tmp_path, f"a{index}", output=f"rank{index}.zst")
    assert kernels(tmp_path) == ["a0", "a1"]


@pytest.mark.parametrize("work", ["launch", "allocate"])
def test_a_probe_that_the_first_release_traced_is_no_job(tmp_path, work):
    """Its traces have no lineage, and their status rows do not say whether the process worked."""
    for pid in range(1, 5):
        old = Recording(pid * 100, pid=pid, process_group=pid).append()
        old.call(pid * 100 * SECOND, api="cuInit", kind=Call.SETUP)
        old.append()
        if pid % 2 and work == "launch":
            old.call(pid * 100 * SECOND + 100)
        elif pid % 2:
            old.memory(pid * 100 * SECOND + 100, "ALLOCATE", 1, 64)
        old.append().append(FINAL).save(tmp_path)
    report = support.analyze(tmp_path)
    assert [row["pid"] for row in report["processes"]] == [3] and "Passed over 1 other run" in notes(report)
    zernel("clean", "--keep", 2, tmp_path)
    assert sorted(path.name.split(".")[1] for path in tmp_path.glob("trace.d/*")) == ["1", "3"]
