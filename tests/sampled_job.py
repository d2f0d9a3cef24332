"""Builds the trace of a job whose threads were sampled, for the tests of the page and the exports.

Each step takes 50 ms. The main thread sleeps in `log` for 20 ms, waits for the GIL for 10 ms while `uploader` runs, and
then launches a kernel and waits for it. A worker reads a file all the while.
"""

from enum import IntEnum

from recordings import Recording
from tracefile import FINAL, Call, Frame, RangeAction

MS, STEPS, STEP_MS = 10**6, 12, 50
MAIN, UPLOADER, WORKER = 100, 101, 200
State = IntEnum(
    "State",
    "unknown running collecting cpu_wait gil_wait lock_wait file_wait socket_wait pipe_wait child_wait "
    "sleeping blocked",
    start=0,
)


def stack(function, line):
    return [Frame(function, "train.py", line), Frame("main", "train.py", 99)]


class SampledJob(Recording):
    def __init__(self, uploader="uploader", kernel_ms=19, **facts):
        super().__init__(**facts)
        self.step_ms = STEP_MS - 19 + kernel_ms
        for step in range(STEPS):
            at = self.start_ms(step)
            self.add("ranges", time_ns=at * MS, action=RangeAction.PUSH, text=f"ProfilerStep#{step}", thread=MAIN)
            for part in range(4):
                self.sample(at + 5 * part, 5, MAIN, "MainThread", "sleeping", stack("log", 7))
            self.sample(at + 20, 10, MAIN, "MainThread", "gil_wait", stack("log", 8), gil_holder=UPLOADER)
            self.sample(at, 20, UPLOADER, uploader, "socket_wait", stack("upload", 31))
            self.sample(at + 20, 10, UPLOADER, uploader, "running", stack("upload", 32))
            self.sample(at, 30, WORKER, "MainThread", "file_wait", stack("read_row", 41), child=WORKER)
            self.call((at + 30) * MS, step + 1, duration_ns=5000, thread=MAIN, python_stack=stack("step", 20))
            self.op((at + 30) * MS + 8000, step + 1, duration_ns=kernel_ms * MS)
            sync = {"api": "cuCtxSynchronize", "kind": Call.DEVICE_SYNC, "python_stack": stack("step", 21)}
            self.call((at + 30) * MS + 9000, duration_ns=kernel_ms * MS, thread=MAIN, **sync)
            self.add("ranges", time_ns=self.start_ms(step + 1) * MS, action=RangeAction.POP, thread=MAIN)

    def start_ms(self, step):
        return 1 + step * self.step_ms

    def sample(self, start_ms, duration_ms, thread, name, state, frames=(), **row):
        times = {"start_ns": round(start_ms * MS), "duration_ns": round(duration_ms * MS)}
        self.add("stack_samples", **times, thread=thread, name=name, state=State[state], python_stack=frames, **row)

    def throughout(self, thread, name, state, frames=(), **row):
        for step in range(STEPS):
            self.sample(self.start_ms(step), self.step_ms, thread, name, state, frames, **row)

    def write(self, folder):
        self.rows["stack_samples"].sort(key=lambda row: row["start_ns"])
        self.status(self.start_ms(STEPS) * MS)
        return self.append(FINAL).save(folder)
