"""Builds the traces of a job on several GPUs from a model of it, so that every wait is known to the nanosecond.

    job = Job(4)
    for step in job.steps(20):
        job.compute(10 * MS, {2: 15 * MS})
        job.collective()
    report = job.report(folder)

Each rank's clock is 3 s ahead of the one before. Where a method takes `ranks`, None is all of them.
"""

from collections import Counter

import support
from recordings import SECOND, Recording
from tracefile import FINAL, Call, CallFlag, Collective, CollectiveFlag, Direction, Frame, Op, RangeAction

MS, CALL_NS, SKEW_S = 10**6, 5000, 3
COMPUTE, SIDE = 7, 20  # streams
KERNELS = {
    Collective.ALL_REDUCE: "AllReduce_Sum",
    Collective.ALL_GATHER: "AllGather",
    Collective.BROADCAST: "Broadcast",
}


def stack(line):
    return [Frame("step", "train.py", line), Frame("main", "train.py", 99)]


class Rank:
    def __init__(self, rank, size, attempt):
        self.recording = Recording(
            SKEW_S * rank, rank=rank, world_size=size, pid=100 + rank + size * attempt, host=f"node{rank}"
        )
        self.skew_ns = SKEW_S * rank * SECOND
        self.host_ns, self.free_ns, self.correlation, self.sequences = MS, Counter(), 0, Counter()
        self.flags, self.is_stuck = FINAL, False

    def call(self, line, **row):
        self.correlation += 1
        self.recording.call(
            self.host_ns + self.skew_ns, self.correlation, duration_ns=CALL_NS, python_stack=stack(line), **row
        )
        self.host_ns += CALL_NS

    def ready_ns(self, stream):
        """The side stream waits for the compute stream."""
        return max(self.host_ns, self.free_ns[stream], self.free_ns[COMPUTE])

    def run(self, stream, end_ns, **row):
        start_ns = self.ready_ns(stream)
        if not self.is_stuck:
            self.recording.op(
                start_ns + self.skew_ns, self.correlation, duration_ns=end_ns - start_ns, stream=stream, **row
            )
        self.free_ns[stream] = end_ns

    def note(
        self, kind, communicator, members, rank, size_bytes, line, peer=None, table="collectives", flags=0, tied=True
    ):
        """Records a call to NCCL, for the launch that comes next."""
        key = communicator, peer, peer is not None and kind
        self.sequences[key] += 1
        self.recording.add(
            table,
            start_ns=self.host_ns + self.skew_ns,
            duration_ns=CALL_NS,
            thread=1,
            kind=kind,
            flags=flags,
            communicator=communicator,
            sequence=self.sequences[key],
            rank=members.index(rank) + 1,
            size=len(members) + 1,
            peer=0 if peer is None else peer + 1,
            bytes=size_bytes + 1,
            correlation=self.correlation + 2 if tied and table == "collectives" else 0,
            python_stack=stack(line),
        )


class Job:
    """With `static`, NCCL's calls are not recorded, and only its kernels show. With `non_blocking` both show, but
    nothing ties them together, since NCCL launches from a thread of its own."""

    def __init__(self, size, static=False, non_blocking=False, attempt=0):
        self.ranks, self.static = {rank: Rank(rank, size, attempt) for rank in range(size)}, static
        self.non_blocking, self.attempt, self.cut = non_blocking, attempt, {}

    def among(self, ranks):
        return {rank: own for rank, own in self.ranks.items() if ranks is None or rank in ranks}

    def steps(self, count):
        for number in range(count):
            self.mark(RangeAction.PUSH, f"ProfilerStep#{number}")
            yield number
            self.synchronize()
            self.mark(RangeAction.POP, "")

    def mark(self, action, text):
        for own in self.ranks.values():
            own.recording.add("ranges", time_ns=own.host_ns + own.skew_ns, action=action, text=text, thread=1)

    def sample(self, pauses_ns, state, line):
        """Each rank spends its pause at the line, where a stack sample finds it."""
        for rank, pause_ns in pauses_ns.items():
            own = self.ranks[rank]
            times = {"start_ns": own.host_ns + own.skew_ns, "duration_ns": pause_ns}
            own.recording.add(
                "stack_samples", **times, thread=1, name="MainThread", state=state, python_stack=stack(line)
            )
            own.host_ns += pause_ns

    def load(self, pauses_ns):
        """Each rank spends its pause on the host, and then uploads a batch at line 10."""
        for rank, own in self.ranks.items():
            own.host_ns += pauses_ns.get(rank, 0)
            copy = {"direction": Direction.HTOD, "bytes": 1 << 20}
            own.call(10, api="cuMemcpyHtoDAsync", kind=Call.COPY, size=1 << 20)
            own.run(COMPUTE, own.ready_ns(COMPUTE) + 50_000, kind=Op.COPY, kernel="", **copy)

    def compute(self, usual_ns, others_ns=None, blocks=None, ranks=None):
        for rank, own in self.among(ranks).items():
            own.call(20, kernel="gemm")
            grid = {"grid_x": (blocks or {}).get(rank, 1000), "grid_y": 1, "grid_z": 1}
            own.run(COMPUTE, own.ready_ns(COMPUTE) + (others_ns or {}).get(rank, usual_ns), kernel="gemm", **grid)

    def collective(
        self, kind=Collective.ALL_REDUCE, size_bytes=10**8, transfer_ns=MS, group=None, ranks=None, stream=COMPUTE
    ):
        """The `ranks` of the communicator `group` call it, at line 30. If those are not all, it never ends."""
        members = list(self.among(group))
        callers = self.among(members if ranks is None else ranks)
        kernel, tied = f"ncclDevKernel_{KERNELS[kind]}", not self.non_blocking
        for rank, own in callers.items():
            own.is_stuck |= len(callers) < len(members)
            if not self.static:
                communicator = sum(1 << member for member in members) + (self.attempt << 48)
                own.note(kind, communicator, members, rank, size_bytes, 30, tied=tied)
            own.call(30, kernel=kernel, flags=0 if self.static or not tied else CallFlag.IN_NCCL)
        self.meet(callers, stream, transfer_ns, kernel)

    def exchange(self, pairs, transfer_ns=MS):
        """Each rank makes one group of its sends and receives among the (sender, receiver) pairs, at line 40."""
        members, callers = list(self.ranks), self.among({rank for pair in pairs for rank in pair})
        for rank, own in callers.items():
            for sender, receiver in (pair for pair in pairs if rank in pair):
                kind, peer = (Collective.SEND, receiver) if rank == sender else (Collective.RECEIVE, sender)
                own.note(kind, 1 << 40, members, rank, 10**6, 40, peer, flags=CollectiveFlag.GROUPED)
            own.call(40, kernel="ncclDevKernel_SendRecv", flags=CallFlag.IN_NCCL)
        self.meet(callers, COMPUTE, transfer_ns, "ncclDevKernel_SendRecv")

    def meet(self, callers, stream, transfer_ns, kernel):
        end_ns = max(own.ready_ns(stream) for own in callers.values()) + transfer_ns
        for own in callers.values():
            own.run(stream, end_ns, kernel=kernel)

    def synchronize(self):
        for own in self.ranks.values():
            end_ns = max(own.host_ns, *own.free_ns.values()) + CALL_NS
            row = {"api": "cuCtxSynchronize", "kind": Call.DEVICE_SYNC, "python_stack": stack(50)}
            own.recording.call(own.host_ns + own.skew_ns, duration_ns=end_ns - own.host_ns, **row)
            own.host_ns = end_ns

    def stall(self, seconds, ranks=None, blocked=True):
        """The ranks are last recorded this much later, alive, and perhaps in a sync at line 50."""
        for own in self.among(ranks).values():
            start_ns, duration_ns = own.host_ns + own.skew_ns, int(seconds * SECOND)
            if blocked:
                row = {"api": "cuCtxSynchronize", "kind": Call.DEVICE_SYNC, "python_stack": stack(50), "thread": 1}
                own.recording.add("pending", start_ns=start_ns, duration_ns=duration_ns, **row)
            own.host_ns, own.flags = own.host_ns + duration_ns, 0

    def cut_off(self, rank):
        """The rank goes on, but its trace ends here."""
        own = self.ranks[rank]
        own.recording.status(own.host_ns + own.skew_ns)
        self.cut[rank], own.recording = own.recording.append(0), Recording()

    @property
    def elapsed_ns(self):
        return self.ranks[0].host_ns

    def save(self, folder):
        for own in self.ranks.values():
            own.recording.status(own.host_ns + own.skew_ns)
        return [self.cut.get(rank, own.recording.append(own.flags)).save(folder) for rank, own in self.ranks.items()]

    def report(self, folder):
        return support.analyze(*self.save(folder))


def finding(report, name):
    return next((row for row in report["findings"] if row["id"] == name), None)
