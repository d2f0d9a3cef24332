"""Collectives matched across ranks, clocks and `straggler`, on modelled jobs whose every wait is known."""

import random

import pytest

import support
from cluster import MS, SIDE, SKEW_S, Job, finding
from recordings import SECOND, Recording, by
from sampled_job import State
from tracefile import CallFlag, Collective

STEPS = 24


def train(size=4, pauses=lambda step: {}, kernels=None, blocks=None, **options):
    job = Job(size, **options)
    for step in job.steps(STEPS):
        job.load(pauses(step))
        job.compute(20 * MS, kernels, blocks)
        job.collective()
        job.compute(2 * MS)
    return job


def train_with_buckets(slowdown, transfer_ns):
    job = Job(4)
    for _ in job.steps(STEPS):
        for _ in range(4):
            job.compute(5 * MS, {1: int(5 * MS * slowdown)})
            job.collective(stream=SIDE, transfer_ns=transfer_ns)
    return job


def train_in_two_dimensions(kernels=None):
    job = Job(4)
    for _ in job.steps(STEPS):
        for _ in range(3):
            job.compute(6 * MS, kernels)
            job.collective(Collective.ALL_GATHER, group=[0, 1])
            job.collective(Collective.ALL_GATHER, group=[2, 3])
        job.collective(group=[0, 2])
        job.collective(group=[1, 3])
    return job


def true_saving_ns(faulty, healthy):
    return pytest.approx((faulty.elapsed_ns - healthy.elapsed_ns) / STEPS, rel=0.05)


def offsets_s(report):
    return {row["rank"]: row["clock_offset_ns"] / SECOND for row in report["collective_waits"]}


def test_a_collective_is_split_into_waiting_and_transfer(tmp_path):
    report = train(kernels={2: 28 * MS}).report(tmp_path)
    [row] = report["collectives"]
    assert (row["operation"], row["ranks"], row["count"], row["matched"]) == ("all_reduce", 4, 4 * STEPS, 4 * STEPS)
    assert (row["mean_wait_ns"], row["mean_transfer_ns"], row["overlap_share"]) == (6 * MS, MS, 0)
    assert (row["algorithm_bytes_per_second"], row["bus_bytes_per_second"]) == (100e9, 150e9)
    waits = report["collective_waits"]
    assert (waits[0]["rank"], waits[0]["last_count"], waits[0]["late_ns"]) == (2, STEPS, STEPS * 8 * MS)
    assert by(waits, "rank", "wait_ns") == {rank: STEPS * 8 * MS * (rank != 2) for rank in range(4)}
    assert offsets_s(report) == {rank: SKEW_S * rank for rank in range(4)}


def test_each_operation_and_size_has_its_bandwidth(tmp_path):
    job = Job(4)
    for _ in job.steps(3):
        job.collective(size_bytes=10**6)
        job.collective(size_bytes=10**9)
        job.collective(Collective.ALL_GATHER, 10**6)
        job.collective(Collective.BROADCAST, 10**6)
    rates = {
        (row["operation"], row["bucket_bytes"]): row["bus_bytes_per_second"]
        for row in job.report(tmp_path)["collectives"]
    }
    assert rates == {
        ("all_reduce", 1 << 20): 1.5e9,
        ("all_reduce", 1 << 30): 1.5e12,
        ("all_gather", 1 << 20): 0.75e9,
        ("broadcast", 1 << 20): 1e9,
    }


def test_all_but_the_last_bucket_overlap_with_compute(tmp_path):
    report = train_with_buckets(1, MS).report(tmp_path)
    [row] = report["collectives"]
    assert row["overlap_share"] == 0.75
    assert row["exposed_ns"] == sum(device["comm_exposed_ns"] for device in report["devices"])


@pytest.mark.parametrize(
    ("fault", "rank", "words", "line"),
    [
        ({"kernels": {2: 28 * MS}}, 2, "slower kernels", None),
        ({"kernels": {0: 28 * MS}, "static": True}, 0, "slower kernels", None),
        ({"kernels": {0: 28 * MS}, "non_blocking": True}, 0, "slower kernels", None),
        ({"kernels": {1: 28 * MS}, "size": 2}, 1, "slower kernels", None),
        ({"kernels": {3: 28 * MS}, "blocks": {3: 1400}}, 3, "more work", None),
        ({"pauses": lambda step: {1: 8 * MS}}, 1, "a host gap before an upload", 10),
        ({"pauses": lambda step: {1: 40 * MS * (step % 4 == 3)}}, 1, "a host gap before an upload", 10),
    ],
    ids=[
        "slow GPU",
        "static NCCL",
        "non-blocking",
        "two ranks",
        "more work",
        "slow loader",
        "stall in every fourth step",
    ],
)
def test_the_late_rank_is_blamed_with_its_cause_and_cost(tmp_path, fault, rank, words, line):
    job = train(**fault)
    found = finding(job.report(tmp_path), "straggler")
    assert found["title"] == f"The other ranks wait for rank {rank}, which has {words}"
    assert (found["rank"], found["processes"], found["line"]) == (rank, 1, line)
    assert found["saving_ns"] == true_saving_ns(job, train())


@pytest.mark.parametrize(
    ("state", "late", "title", "doing"),
    [
        (State.file_wait, lambda step: 2, "rank 2, which has other work on its host", "waiting for a file"),
        (State.collecting, lambda step: step % 4, "each time, through garbage collection", "collecting garbage"),
    ],
)
def test_samples_say_what_the_late_rank_was_doing_that_the_others_were_not(tmp_path, state, late, title, doing):
    job = Job(4)
    for step in job.steps(STEPS):
        job.sample(dict.fromkeys(range(4), 12 * MS), State.running, 5)
        job.sample({late(step): 8 * MS}, state, 6)
        job.load({})
        job.compute(20 * MS)
        job.collective()
    found = finding(job.report(tmp_path), "straggler")
    assert (title in found["title"], found["line"]) == (True, 6)
    assert f"MainThread is {doing} at train.py:6" in found["evidence"]


def test_a_pause_that_wanders_is_put_down_to_no_one_rank(tmp_path):
    job = train(pauses=lambda step: {step % 4: 8 * MS})
    found = finding(job.report(tmp_path), "straggler")
    assert found["title"].startswith("A different rank is late each time")
    assert (found["processes"], found["line"]) == (4, 10)
    assert found["saving_ns"] == true_saving_ns(job, train())


def test_a_rank_that_is_late_now_and_then_is_not_named_beside_a_slow_one(tmp_path):
    job = train(8, kernels={2: 28 * MS}, pauses=lambda step: {5: 3 * MS} if step % 8 == 4 else {})
    assert "wait for rank 2, which" in finding(job.report(tmp_path), "straggler")["title"]


def test_two_slow_gpus_are_both_named(tmp_path):
    job = train(8, kernels={2: 28 * MS, 5: 26 * MS})
    found = finding(job.report(tmp_path), "straggler")
    assert ("ranks 2, 5" in found["title"], found["rank"]) == (True, 2)
    assert found["saving_ns"] == true_saving_ns(job, train())


@pytest.mark.parametrize("transfer_ms", [1, 4, 6])
def test_the_replay_knows_what_overlap_and_a_slow_network_hide(tmp_path, transfer_ms):
    job = train_with_buckets(1.5, transfer_ms * MS)
    found = finding(job.report(tmp_path), "straggler")
    assert found["rank"] == 1
    assert found["saving_ns"] == true_saving_ns(job, train_with_buckets(1, transfer_ms * MS))


def test_a_rank_that_is_late_from_waiting_in_another_group_is_not_blamed(tmp_path):
    job = train_in_two_dimensions({3: 9 * MS})
    report = job.report(tmp_path)
    found = finding(report, "straggler")
    assert (found["rank"], found["processes"]) == (3, 1)
    assert found["saving_ns"] == true_saving_ns(job, train_in_two_dimensions())
    assert offsets_s(report) == {rank: SKEW_S * rank for rank in range(4)}


def jitter(size, most_ns):
    chance = random.Random(1)
    return lambda step: {rank: chance.randrange(most_ns) for rank in range(size)}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"size": 16, "pauses": jitter(16, MS)},
        {"kernels": {2: 20 * MS + MS // 2}},
        {"pauses": lambda step: dict.fromkeys(range(4), 30 * MS)},
        {"pauses": lambda step: {3: 500 * MS * (step in (0, 12))}},
    ],
    ids=["even", "jitter", "a GPU 2.5% slower", "every loader slow", "two hiccups"],
)
def test_a_healthy_job_blames_nobody(tmp_path, options):
    report = train(**options).report(tmp_path)
    assert report["collective_waits"]
    assert not finding(report, "straggler") and not finding(report, "hang")


def test_with_a_rank_missing_no_saving_is_predicted(tmp_path):
    found = finding(support.analyze(*train(kernels={2: 28 * MS}).save(tmp_path)[1:]), "straggler")
    assert (found["rank"], found["saving_ns"]) == (2, None)
    assert "missing" in found["evidence"]


@pytest.mark.parametrize("short", [0, 3])
def test_one_trace_that_ends_early_does_not_keep_the_rest_from_being_matched(tmp_path, short):
    job = Job(4)
    for step in job.steps(STEPS):
        if step == 1:
            job.cut_off(short)
        job.compute(20 * MS, {2: 28 * MS})
        job.collective()
    report = job.report(tmp_path)
    assert by(report["collective_waits"], "rank", "matched") == dict.fromkeys({0, 1, 2, 3} - {short}, STEPS)
    assert offsets_s(report) == {rank: SKEW_S * rank for rank in {0, 1, 2, 3} - {short}}
    found = finding(report, "straggler")
    assert (found["rank"], found["saving_ns"]) == (2, None)
    assert not finding(report, "hang")


def test_nor_does_one_rank_with_no_device_times(tmp_path):
    job = Job(4)
    job.ranks[0].is_stuck = True  # so that none of its kernels is reported
    for _ in job.steps(STEPS):
        job.compute(20 * MS, {2: 28 * MS})
        job.collective()
    report = job.report(tmp_path)
    assert by(report["collective_waits"], "rank", "matched") == dict.fromkeys([1, 2, 3], STEPS)
    assert finding(report, "straggler")["rank"] == 2


def test_the_stages_of_a_pipeline_are_matched_in_pairs_and_may_differ(tmp_path):
    job = Job(3)
    for _ in job.steps(STEPS):
        for stage in range(3):
            job.compute(5 * MS * (stage + 1), ranks=[stage])
            job.exchange([(stage, (stage + 1) % 3)])
    report = job.report(tmp_path)
    assert by(report["collectives"], "operation", "mean_transfer_ns") == {"send": MS, "receive": MS}
    assert by(report["collectives"], "operation", "matched") == {"send": 3 * STEPS, "receive": 3 * STEPS}
    assert offsets_s(report) == {rank: SKEW_S * rank for rank in range(3)}
    assert not finding(report, "straggler")


def test_a_ring_of_grouped_sends_shows_its_late_rank(tmp_path):
    job = Job(4)
    for _ in job.steps(STEPS):
        job.compute(10 * MS, {3: 14 * MS})
        job.exchange([(rank, (rank + 1) % 4) for rank in range(4)])
    report = job.report(tmp_path)
    [row] = report["collectives"]
    assert (row["operation"], row["bytes"], row["mean_transfer_ns"]) == ("send_receive", 4 * STEPS * 10**6, MS)
    assert finding(report, "straggler")["rank"] == 3


def test_order_is_not_trusted_where_it_pairs_the_wrong_collectives(tmp_path):
    job, chance = Job(4, static=True), random.Random(1)
    for _ in job.steps(STEPS):
        for group in [0, 1], [2, 3]:
            job.compute(chance.randrange(5 * MS, 30 * MS), ranks=group)
            job.collective(group=group)
    report = job.report(tmp_path)
    assert (report["collectives"][0]["matched"], report["collective_waits"]) == (0, [])
    assert not finding(report, "straggler")


@pytest.mark.parametrize("static", [False, True])
def test_one_attempt_is_not_matched_with_the_next(tmp_path, static):
    paths = []
    for attempt in range(2):
        job = Job(2, static=static, attempt=attempt)
        for _ in job.steps(STEPS):
            job.compute(20 * MS)
            job.collective(transfer_ns=MS + attempt * MS // 100)
        paths += job.save(tmp_path)
    report = support.analyze(*paths)
    assert report["run"]["repeated"] == "0-1"
    assert [row["wait_ns"] for row in report["collective_waits"]] == ([] if static else [0] * 4)


def test_a_long_job_keeps_its_totals_and_matches_its_last_thousand(tmp_path):
    job = Job(2)
    for _ in job.steps(170):
        for _ in range(100):
            job.collective()
    [row] = job.report(tmp_path)["collectives"]
    assert (row["count"], row["total_ns"], row["matched"]) == (34_000, 34_000 * MS, 2000)


def test_the_real_dlrm_job_is_matched_by_order_and_waits_for_rank_7():
    report = support.analyze(support.shared("traces", "kineto", "dlrm-8gpu"))
    waits = report["collective_waits"]
    assert sum(row["count"] for row in report["collectives"]) == sum(row["matched"] for row in waits)
    assert (len(waits), min(waits, key=lambda row: row["wait_ns"])["rank"]) == (8, 7)
    assert not finding(report, "straggler")  # one step cannot show a habit


@pytest.mark.parametrize("last_ms", [35, 100, 250])
def test_a_window_keeps_the_collectives_that_were_called_before_it(tmp_path, last_ms):
    job = Job(4)
    for _ in job.steps(2):
        for _ in range(20):
            job.compute(10 * MS, {1: 15 * MS})
            job.collective()
    report = support.analyze("--last", f"{last_ms}ms", *job.save(tmp_path))
    (row,) = report["collectives"]
    assert (row["operation"], row["count"]) == ("all_reduce", 4 * (last_ms // 16 + 1))
    assert row["bytes"] == row["count"] * 10**8
    offsets = by(report["collective_waits"], "rank", "clock_offset_ns")
    assert offsets == {rank: rank * SKEW_S * SECOND for rank in range(4)}


@pytest.mark.parametrize("slow_layers", [0, 1, 600])
def test_steps_with_more_collectives_than_a_record_keeps(tmp_path, slow_layers):
    job = Job(4)
    for _ in job.steps(5):
        for layer in range(600):
            job.compute(MS, {1: 3 * MS // 2} if layer < slow_layers else None)
            job.collective(transfer_ns=10_000)
    report = job.report(tmp_path)
    straggler = finding(report, "straggler")
    assert any("late once a step" in caution for caution in report["cautions"]) == (slow_layers < 600)
    if slow_layers < 600:
        assert not straggler
    else:
        assert straggler["rank"] == 1
        assert straggler["saving_ns"] / straggler["out_of_ns"] == pytest.approx(1 / 3, rel=0.02)


def test_communication_that_is_not_nccls_is_owned_up_to(tmp_path):
    job = train(2)
    for own in job.ranks.values():
        own.call(30, kernel="multimem_all_reduce_kernel")
        own.run(SIDE, own.ready_ns(SIDE) + 3 * MS, kernel="multimem_all_reduce_kernel")
    text = support.run(support.ANALYZER, "--section", "communication", *job.save(tmp_path)).stdout
    assert "not NCCL's communicated for 6.00 ms more" in " ".join(text.split())


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_one_process_may_call_nccl_for_its_gpus_in_any_order(tmp_path, order):
    recording = Recording()
    kernel = "ncclDevKernel_AllReduce_Sum"
    for number in range(STEPS):
        for position, device in enumerate(order if number else (0, 1)):
            start_ns, correlation = (10 * number + position + 1) * MS, 2 * number + position + 1
            row = {"kind": Collective.ALL_REDUCE, "communicator": 1, "rank": device + 1, "size": 3, "bytes": 1025}
            call = {"start_ns": start_ns, "duration_ns": 100, "thread": device + 1, "device": device + 1}
            recording.add("collectives", **row, **call, sequence=number + 1, correlation=correlation + 1)
            recording.call(start_ns + 10, correlation, kernel=kernel, thread=device + 1, flags=CallFlag.IN_NCCL)
            recording.op(
                start_ns + 200, correlation, kernel=kernel, cupti_device=device, duration_ns=(3 - position) * MS
            )
    [row] = recording.report(tmp_path)["collectives"]
    assert (row["count"], row["matched"]) == (2 * STEPS, 2 * STEPS)
