"""`zernel digest`, and the report that is merged from digests."""

import os
import random
import shutil
from collections import Counter

import pytest
import zstandard

import support
from recordings import Recording, notes, refusal, synthetic
from tracefile import FINAL

ZERNEL = support.ANALYZER.with_name("zernel")
FIXTURES = support.REPO / "tests" / "fixtures"
RANKS, HEADER_BYTES = 6, 12
LACKING = {"sites", "ranges", "operators", "replay", "critical_path", "idle_sites"}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The folder of a run on two hosts with one slow GPU. Its digests are in `digests`."""
    folder = tmp_path_factory.mktemp("job")
    for rank in range(RANKS):
        options = {"host": 1 + rank // 3, "slow_percent": 60 * (rank == 4)}
        synthetic(folder / "trace.d" / f"{rank}.zst", 12_000, rank=rank, world_size=RANKS, **options)
    support.run(ZERNEL, "digest", ".", cwd=folder)
    return folder


@pytest.fixture
def digests(job, tmp_path):
    return sorted(shutil.copytree(job / "digests", tmp_path / "digests").iterdir())


def ranks_in(folder):
    return sorted(int(path.name.split(".")[0].removeprefix("rank")) for path in folder.iterdir())


def assert_same_tree(merged, full):
    """A digest joins its smallest kernels and sites as "(other)", and stores whole nanoseconds."""

    def by_category(leaves):
        totals = Counter()
        for leaf in leaves:
            totals[tuple(leaf["path"][:2])] += leaf["total_ns"]
        return totals

    assert by_category(merged) == by_category(full)
    full_ns = {tuple(leaf["path"]): leaf["total_ns"] for leaf in full}
    named = {tuple(leaf["path"]): leaf["total_ns"] for leaf in merged if leaf["path"][-1] != "(other)"}
    assert named == pytest.approx({path: full_ns[path] for path in named}, rel=1e-4, abs=5)
    assert sum(named.values()) > 0.95 * sum(full_ns.values())


def assert_says_the_same_or_nothing(merged, full):
    """Only whole tables and percentiles may be unknown, and nothing may differ."""
    assert merged.keys() == full.keys()
    assert (merged["run"].pop("from_digests"), full["run"].pop("from_digests")) == (True, False)
    assert set(merged["headline"]) <= set(full["headline"])
    assert merged["cautions"][:-1] == full["cautions"]
    assert merged["cautions"][-1].startswith("Made from digests")
    for key in merged.keys() - {"headline", "cautions"}:
        if key in ("kernels", "calls", "launch"):
            pairs = [(merged[key], full[key])] if key == "launch" else zip(merged[key], full[key], strict=True)
            for row, full_row in pairs:
                differing = {name: value for name, value in row.items() if value != full_row[name]}
                assert all(value is None and name.startswith(("p9", "median")) for name, value in differing.items())
        elif key == "time_tree":
            assert_same_tree(merged[key], full[key])
        elif merged[key] is not None:
            assert merged[key] == full[key], key
    unknown = {key for key, value in merged.items() if value is None}
    assert unknown >= LACKING
    assert not unknown & {"findings", "ranks", "spread", "devices", "steps", "idle", "memory", "health"}


def test_digests_made_under_mpirun_give_the_report_of_the_traces(job, tmp_path):
    support.require(shutil.which("mpirun"), "Open MPI is missing: run `make setup`")
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    mpirun = ["mpirun", *as_root, "--oversubscribe", "--host", "localhost:4", "-n", 4]
    lines = support.run(*mpirun, ZERNEL, "digest", job, "-o", tmp_path).stdout.splitlines()
    assert sorted(line.split(" process")[0] for line in lines) == [
        f"Task {task} of 4: Digested {share} of 6" for task, share in enumerate((2, 2, 1, 1))
    ]
    merged = support.analyze(tmp_path)
    assert merged["ranks"][0]["rank"] == 4
    assert_says_the_same_or_nothing(merged, support.analyze(job))


@pytest.mark.parametrize(
    "name", ["kineto/dlrm-8gpu", "nsys/fsdp-2gpu-before.sqlite.gz", "kineto/qwen-h100-eager.json.gz"]
)
def test_digests_of_real_recordings_give_their_report(name, tmp_path):
    traces = support.shared("traces", name)
    support.run(ZERNEL, "digest", traces, "-o", tmp_path)
    assert_says_the_same_or_nothing(support.analyze(tmp_path), support.analyze(traces))


SRUN = {"SLURM_PROCID": 3, "SLURM_STEP_NUM_TASKS": 4, "SLURM_LOCALID": 1, "SLURM_GTIDS": "2,3"}


@pytest.mark.parametrize(
    ("variables", "visible", "flags", "expected"),
    [
        (SRUN, range(6), [], [3]),
        (SRUN, range(3, 6), [], [4]),
        (SRUN, range(6), ["--local"], [1, 3, 5]),
        ({"PMI_RANK": 1, "PMI_SIZE": 4}, range(6), [], [1, 5]),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 4, "SLURM_LOCALID": 0, "SLURM_GTIDS": "0"}, range(4), [], [0, 1, 2, 3]),
    ],
    ids=["shared disk", "node's own disk", "containers", "MPICH", "batch script"],
)
def test_a_task_takes_its_share(job, tmp_path, variables, visible, flags, expected):
    traces = [job / "trace.d" / f"{rank}.zst" for rank in visible]
    support.run(ZERNEL, "digest", *flags, *traces, "-o", tmp_path, env=variables)
    assert ranks_in(tmp_path) == expected


def test_a_list_with_repeats_and_a_selection(digests):
    renamed = shutil.copy(digests[1], digests[1].with_name("copy"))
    report = support.analyze(digests[3], digests[1], renamed, digests[3])
    assert ([row["rank"] for row in report["processes"]], report["run"]["missing"]) == ([1, 3], "0,2,4-5")
    assert [row["rank"] for row in support.analyze("--rank", "4-", digests[0].parent)["processes"]] == [4, 5]
    assert "no digest has rank 9" in refusal("--rank", 9, *digests)


def test_what_needs_events_is_refused(job, digests):
    assert "no events" in refusal("--last", "1s", *digests)
    assert "no events" in refusal("--what-if", "kernels=2x", *digests)
    assert "zernel digest" in refusal("--step-source", "detect", *digests)
    assert "only with other digests" in refusal(job / "trace.d" / "0.zst", digests[1])
    assert "this is a digest" in support.run(ZERNEL, "diff", digests[0], digests[1], status=2).stderr


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: b"", "the file is empty"),
        (lambda data: data[:10], "damaged or cut off"),
        (lambda data: data[:-1], "damaged or cut off"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "damaged or cut off"),
        (lambda data: data[:8] + b"\5" + data[9:], "of version 5, and this zernel reads up to 4"),
        (lambda data: b"hello, world", "not a digest"),
    ],
)
def test_a_bad_digest_is_refused_if_named_and_left_out_if_found(digests, spoil, words):
    digests[2].write_bytes(spoil(digests[2].read_bytes()))
    assert f"{digests[2]}: " in refusal(*digests)
    assert words in refusal(digests[2])
    report = support.analyze(digests[2].parent)
    assert (report["run"]["missing"], report["health"]["complete"]) == ("2", False)
    assert words in notes(report)


def test_any_content_under_a_good_checksum_is_read_or_left_out(digests, tmp_path):
    data, chance = digests[0].read_bytes(), random.Random(1)
    content = zstandard.decompress(data[HEADER_BYTES:])
    for number in range(300):
        spoilt = bytearray(content)
        for _ in range(3):
            spoilt[int(chance.random() ** 3 * len(spoilt))] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
        digests[0].with_name(f"{number}.zdigest").write_bytes(
            data[:HEADER_BYTES] + zstandard.compress(bytes(spoilt), 1)
        )
    assert "Left out" in support.run(support.ANALYZER, "--section", "all", digests[0].parent).stdout


def leaves(report):
    """The time tree's leaves by path, which must sum to the step."""
    assert sum(leaf["total_ns"] for leaf in report["time_tree"]) == report["limit"]["step_ns"]
    return {" / ".join(leaf["path"]): leaf["total_ns"] for leaf in report["time_tree"]}


def test_the_samplers_counts_are_summed_over_the_ranks_and_unknown_in_older_digests(tmp_path):
    def counts(path):
        return [support.analyze(path)["health"][key] for key in ("samples", "torn_samples", "sampler_cpu_ns")]

    traces = tmp_path / "trace.d"
    for rank in range(2):
        job = Recording(rank=rank, world_size=2, pid=100 + rank)
        job.launch(1000, 1)
        job.status(2000, samples=100 << rank, torn_samples=1 << rank, sampler_cpu_ns=10 << rank)
        job.append(FINAL).save(tmp_path)
    support.run(ZERNEL, "digest", traces, cwd=tmp_path)
    assert counts(traces) == counts(tmp_path / "digests") == [300, 3, 30]
    assert counts(FIXTURES / "digests-3") == [None, None, None]


def test_version_1_stays_readable():
    """Ten steps on three hosts, where rank 1's kernel takes 15 ms and not 10. Then rank 2 skips an all-reduce."""
    report = support.analyze(FIXTURES / "digests-1")
    assert [(row["rank"], row["host"], row["compute_ns"]) for row in report["ranks"]] == [
        (1, "node1", 15_000_000),
        (0, "node0", 10_000_000),
        (2, "node2", 10_000_000),
    ]
    assert [(row["id"], row["rank"]) for row in report["findings"]] == [("hang", 2), ("straggler", 1)]
    hang, straggler = report["findings"]
    assert (hang["line"], hang["per_step"], hang["out_of_ns"], straggler["saving_ns"]) == (30, False, None, 5_000_000)
    assert (report["limit"]["id"], report["limit"]["step_kind"]) == ("gpu-bound", "step")
    assert leaves(report) == {
        "busy / compute": 15_000_000,
        "busy / communication": 1_000_000,
        "idle / refill / train.py:50 in step": 10_000,
    }


def test_version_2_stays_readable():
    report = support.analyze(FIXTURES / "digests-2")
    assert [(row["total_ns"]) for row in report["idle"] if row["cause"] == "host_function"] == [10_000_000]
    assert [(row["count"], row["status"], row["kernel"], row["line"]) for row in report["failed_launches"]] == [
        (1, 701, "refused", 3)
    ]
    assert (report["limit"]["id"], report["limit"]["step_kind"]) == ("host-bound", None)
    assert leaves(report) == {"idle / host_function / train.py:2 in step": 10_000_000, "busy / compute": 1_995_000}


def test_version_3_stays_readable():
    """Two ranks run ten steps: 4 ms on the host, a copy of 1 ms on line 10, kernels of 3 and 2 ms, and a sync."""
    report = support.analyze(FIXTURES / "digests-3")
    assert [(row["rank"], row["host"]) for row in report["processes"]] == [(0, "node0"), (1, "node1")]
    assert (report["limit"]["id"], report["limit"]["step_ns"]) == ("host-bound", 10_000_000)
    assert leaves(report) == {
        "busy / compute / matmul / sgemm": 3_000_000,
        "busy / compute / softmax / softmax": 2_000_000,
        "busy / copy / Memcpy HtoD (Pinned)": 1_000_000,
        "idle / host / train.py:10 in step": 3_999_980,
        "idle / launch / (other)": 20,
    }
    assert [(row["id"], row["line"], row["step_kind"], row["saving_ns"]) for row in report["findings"]] == [
        ("hidden-sync", 40, "step", 4_000_000),
        ("exposed-copy", 10, "step", 999_890),
    ]


def test_version_4_stays_readable():
    """It is the digest of sampled_job.py's trace."""
    report = support.analyze(FIXTURES / "digests-4")
    assert leaves(report)["idle / host / MainThread: sleeping / train.py:7 in log"] // 10**6 == 20
    assert leaves(report)["idle / gil / uploader: running / train.py:32 in upload"] // 10**6 == 10
    found = {row["id"]: (row["sites"], row["saving_ns"] // 10**6) for row in report["findings"]}
    assert found["host-work"] == (["train.py:7 in log"], 20)
    assert found["gil-contention"] == (["train.py:32 in upload"], 10)


@pytest.mark.parametrize(("category", "its_ns"), [(b"host", 3_999_980), (b"compute", 5_000_000)])
def test_a_time_category_from_a_later_version_is_kept_as_unknown(tmp_path, category, its_ns):
    data = min((FIXTURES / "digests-3").iterdir()).read_bytes()
    content = zstandard.decompress(data[HEADER_BYTES:]).replace(category + b"\0", category.upper() + b"\0", 1)
    (tmp_path / "later.zdigest").write_bytes(data[:HEADER_BYTES] + zstandard.compress(content))
    report = support.analyze(tmp_path)
    assert sum(ns for path, ns in leaves(report).items() if path.startswith("idle / unknown")) == its_ns
    assert report["limit"]["step_ns"] == 10_000_000


def test_a_damaged_trace_does_not_stop_the_others(job, tmp_path):
    traces = shutil.copytree(job / "trace.d", tmp_path / "trace.d")
    data = bytearray((traces / "1.zst").read_bytes())
    data[len(data) // 2] ^= 1
    (traces / "1.zst").write_bytes(data)
    assert "left out" in support.run(ZERNEL, "digest", traces, cwd=tmp_path).stderr
    assert ranks_in(tmp_path / "digests") == [0, 2, 3, 4, 5]
    assert "damaged" in support.run(ZERNEL, "digest", traces / "1.zst", cwd=tmp_path, status=2).stderr
