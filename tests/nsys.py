"""Builds small SQLite files in the form of Nsight Systems' exports. Times are nanoseconds."""

import sqlite3
import struct
from collections import defaultdict
from contextlib import closing

PID = 40
PAGEABLE, PINNED, DEVICE = 0, 1, 2
MARK, PUSH_POP, START_END = 34, 59, 60
CREATION, MESSAGE = 16777218, 16777220  # two of NCCL's payload schemas
PYTHON_DOMAIN, PYTHON_SCHEMA = 1, 2**32 + 2
STRING_COLUMNS = {"nameId", "demangledName", "shortName", "textId", "symbol", "module"}


def global_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


class Export:
    """A table has the columns that its rows use, and exists only if it has rows. Names go into StringIds."""

    def __init__(self):
        self.tables = defaultdict(list)
        self.strings = {"": 0}

    def string_id(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def add(self, table, **row):
        for column in STRING_COLUMNS & row.keys():
            row[column] = self.string_id(row[column])
        self.tables[table].append(dict(sorted(row.items())))
        return self

    def call(self, name, start, end, correlation, pid=PID, tid=1, **row):
        usual = {"start": start, "end": end, "nameId": name, "correlationId": correlation, "returnValue": 0}
        return self.add("CUPTI_ACTIVITY_KIND_RUNTIME", globalTid=global_id(pid, tid), **usual | row)

    def op(self, kind, start, end, correlation, pid=PID, **row):
        usual = {"start": start, "end": end, "correlationId": correlation, "deviceId": 0, "streamId": 7}
        return self.add(f"CUPTI_ACTIVITY_KIND_{kind}", globalPid=global_id(pid), **usual | row)

    def launch(self, name, start, correlation, pid=PID, duration=100, device=0, **call):
        """A call of 10 ns, whose kernel starts 5 ns after it."""
        self.call("cudaLaunchKernel_v7000", start, start + 10, correlation, pid, **call)
        times = start + 15, start + 15 + duration
        return self.op("KERNEL", *times, correlation, pid, demangledName=name, deviceId=device, gridX=8, blockX=32)

    def nvtx(self, start, end, kind=PUSH_POP, pid=PID, tid=1, **name):
        return self.add("NVTX_EVENTS", start=start, end=end, eventType=kind, globalTid=global_id(pid, tid), **name)

    def memory(self, time, address, size, correlation, freed=False, kind=DEVICE):
        row = {"start": time, "address": address, "bytes": size, "memKind": kind, "memoryOperationType": int(freed)}
        owner = {"globalPid": global_id(PID), "deviceId": 0, "correlationId": correlation}
        return self.add("CUDA_GPU_MEMORY_USAGE_EVENTS", **row, **owner)

    def chain(self, table, frames):
        """Returns the chain's id. A frame is a function of the job's, or a function and its module; innermost first."""
        number = len(self.tables[table]) + 1
        for depth, frame in enumerate(frames):
            symbol, module = (frame, "/bin/job") if isinstance(frame, str) else frame
            self.add(table, id=number, stackDepth=depth, symbol=symbol, module=module, unresolved=0)
        return number

    def cpu_sample(self, time, *frames, pid=PID, tid=1):
        number = self.chain("SAMPLING_CALLCHAINS", frames)
        return self.add("COMPOSITE_EVENTS", id=number, start=time, globalTid=global_id(pid, tid), cpuCycles=1)

    def os_call(self, name, start, end, *frames, pid=PID, tid=1):
        row = {"nameId": name, "callchainId": self.chain("OSRT_CALLCHAINS", frames) if frames else 0, "nestingLevel": 0}
        return self.add("OSRT_API", start=start, end=end, globalTid=global_id(pid, tid), **row)

    def on_cpu(self, start, end, tid=1):
        self.add("SCHED_EVENTS", start=start, isSchedIn=1, globalTid=global_id(PID, tid))
        return self.add("SCHED_EVENTS", start=end, isSchedIn=0, globalTid=global_id(PID, tid))

    def python_sample(self, time, *frames, tid=1):
        """As Nsight 2026.1 writes one. A frame is a function, a file and a line; innermost first."""
        if "NVTX_PAYLOAD_SCHEMAS" not in self.tables:
            ids = {"domainId": PYTHON_DOMAIN, "schemaId": PYTHON_SCHEMA}
            self.add("NVTX_PAYLOAD_SCHEMAS", name="Python Periodic Sampling", **ids)
            for name, offset in {"Frames count": 12, "Frames": 16, "Function": None, "File": 8, "Line": 16}.items():
                self.add("NVTX_PAYLOAD_SCHEMA_ENTRIES", name=name, offset=offset, **ids)
        body = struct.pack("<QII", 1, 1, len(frames))
        for function, file, line in frames:
            body += struct.pack("<QQI4s", self.string_id(function), self.string_id(file), line, b"junk")
        payload = struct.pack("<4Q", PYTHON_DOMAIN, PYTHON_SCHEMA, len(body), 32) + body
        return self.nvtx(time, None, MARK, tid=tid, domainId=PYTHON_DOMAIN, binaryData=payload)

    def contents(self):
        """Each table's name, columns and rows."""
        strings = [{"id": number, "value": text} for text, number in self.strings.items()]
        for table, rows in (self.tables | {"StringIds": strings}).items():
            columns = list(dict.fromkeys(column for row in rows for column in row))
            yield table, columns, [[row.get(column) for column in columns] for row in rows]

    def write(self, path, then=""):
        """`then` is SQL to run last."""
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as database:
            database.executescript("PRAGMA page_size = 512; PRAGMA synchronous = OFF; BEGIN")
            for table, columns, rows in self.contents():
                database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
            database.commit()
            database.executescript(then)
        return path


def training(steps=3):
    """A little of every table that is read."""
    export = Export()
    export.add("PROCESSES", globalPid=global_id(PID), name="python3")
    export.add("MPI_RANKS", globalTid=global_id(PID, 1), rank=1)
    export.add("TARGET_INFO_GPU", id=0, name="A100", uuid="12-34", totalMemory=1 << 30, smCount=108, computeMajor=8)
    export.add("TARGET_INFO_CUDA_DEVICE", gpuId=0, cudaId=0, pid=PID)
    export.add("TARGET_INFO_SYSTEM_ENV", name="CudaDriverVersion", value="12080")
    export.add("META_DATA_EXPORT", name="EXPORT_PRODUCT_VERSION", value="2025.1")
    export.add("DIAGNOSTIC_EVENT", severity=2, text="Not all CUDA events might have been collected.", globalPid=0)
    export.add("CUDA_CALLCHAINS", id=1, stackDepth=0, symbol="main", module="/bin/job", unresolved=0, originalIP=1)
    for step in range(steps):
        at, correlation = 10_000 * step, 10 * step
        export.nvtx(at, at + 9000, text=f"ProfilerStep#{step}")
        export.call("cudaMalloc_v3020", at + 10, at + 50, correlation, callchainId=1)
        export.memory(at + 40, 4096 * step, 1000, correlation)
        export.call("cudaMemcpyAsync_v3020", at + 100, at + 200, correlation + 1)
        export.op("MEMCPY", at + 110, at + 190, correlation + 1, bytes=1 << 20, copyKind=1, srcKind=0, dstKind=DEVICE)
        export.nvtx(at + 290, at + 320, textId=f"aten::mm, seq = {step}, op_id = {step}")
        export.launch("sgemm", at + 300, correlation + 2)
        export.call("cudaMemsetAsync_v3020", at + 500, at + 510, correlation + 3)
        export.op("MEMSET", at + 520, at + 530, correlation + 3, bytes=4)
        export.call("cudaGraphLaunch_v10000", at + 600, at + 650, correlation + 4)
        export.op("GRAPH_TRACE", at + 660, at + 5000, correlation + 4, graphId=2)
        export.call("cudaStreamSynchronize_v3020", at + 700, at + 5010, correlation + 5)
        export.op("SYNCHRONIZATION", at + 700, at + 5010, correlation + 5, eventId=2**32 - 1)
    return export


def sampled(steps=3):
    """A little of every table of threads, in steps of 10 ms."""
    export, ms = Export(), 10**6
    export.add("ThreadNames", globalTid=global_id(PID, 2), nameId="loader")
    for step in range(steps):
        at = 10 * ms * step
        export.nvtx(at, at + 10 * ms, text=f"ProfilerStep#{step}").launch("sgemm", at + 9 * ms, step)
        export.on_cpu(at, at + 3 * ms).os_call("recv", at + 3 * ms, at + 6 * ms, "recv", "fetch", "main")
        export.cpu_sample(at + ms, "parse", "main").cpu_sample(at + 2 * ms, "parse")
        export.nvtx(at + 6 * ms, at + 8 * ms, text="Waiting for GIL")
        export.nvtx(at + 5 * ms, at + 8 * ms, tid=2, text="Holding GIL")
        for offset in (6, 7):
            export.python_sample(at + offset * ms, ("load", "train.py", 7), ("&lt;module&gt;", "train.py", 9), tid=2)
    return export


def collectives(first_ns=0):
    """Rank 2 of 4 in NCCL's ranges: an all-reduce, a group of all-gathers, and a group of sends and receives."""
    export = Export()
    layouts = {
        CREATION: {"NCCL communicator ID": None, "No. of ranks": 8, "Rank": 12},
        MESSAGE: {"NCCL communicator ID": None, "Message size [bytes]": 8},
    }
    for schema, fields in layouts.items():
        for name, offset in fields.items():
            export.add("NVTX_PAYLOAD_SCHEMA_ENTRIES", domainId=1, schemaId=schema, name=name, offset=offset)

    def call(name, at, schema, form, *values):
        payload = struct.pack(f"<5Q{form}", 1, schema, 16, 48, 2**64 - 7, *values)
        export.nvtx(first_ns + at, first_ns + at + 50, text=name, binaryData=payload)

    def group(at, kernel, *messages):
        export.nvtx(first_ns + at, first_ns + at + 10, text="ncclGroupStart")
        for index, (name, size) in enumerate(messages, 1):
            call(name, at + 100 * index, MESSAGE, "Q", size)
        export.nvtx(first_ns + at + 800, first_ns + at + 900, text="ncclGroupEnd")
        export.launch(kernel, first_ns + at + 810, at)

    call("ncclCommInitRank", 0, CREATION, "ii", 4, 2)
    call("ncclAllReduce", 100, MESSAGE, "Q", 1000)
    export.launch("ncclDevKernel_AllReduce_Sum_f32_RING_LL", first_ns + 110, 1)
    group(1000, "ncclDevKernel_AllGather_RING_LL", ("ncclAllGather", 30), ("ncclAllGather", 50))
    group(2000, "ncclDevKernel_SendRecv", ("ncclSend", 300), ("ncclSend", 400), ("ncclRecv", 600))
    return export
