"""Changes its Python stacks as fast as it can, in every way that could mislead a sampler.

    python churn.py SECONDS return|_exit|exec      how long to run, and how to end while the threads still run

It prints the distinct results of each activity, which do not depend on how long it ran.

tests/possible_stacks.py reads this file to know which stacks are possible, so keep to its rules: a statement takes one
line, and that line names each function that it can enter, if only in a comment. `library` stands for Python's own code.
What the source cannot say goes into facts.PID.json: each thread's name, and when each piece of generated code died."""

import functools
import json
import marshal
import os
import sys
import threading
import time
import types
import warnings

import greenlet

SPINS = (0, 3, 30, 300)  # so a call lasts from tens of nanoseconds to tens of microseconds
FRESH = "def {0}():\n    return left(300)\nresult = {0}()"

results, thread_names, deaths, addresses = set(), [], [], []
has_ended = False


def left(spins):
    total = 0
    for number in range(spins):
        total += number
    return total


def right(spins):
    total = 1
    while spins:
        spins -= 1
        total ^= spins
    return total


def near(spins):
    total = left(spins)
    return total + len(str(total))


def far(spins):
    total = right(spins)
    return total + len(str(total))


class Box:
    def __init__(self, spins):
        self.total = left(spins)

    @property
    def content(self):
        return right(30) + self.total


def call_all():
    total = 0
    for spins in SPINS * 4:
        total += near(spins)
        total += far(spins)
        box = Box(spins)  # __init__
        total += box.content
        total += max((spins, 1), key=near)
    return total


def calls():
    while True:
        results.add(("calls", call_all()))


def descend(depth):
    total = deeper(depth - 1) if depth else 0
    return total + left(3)


def deeper(depth):
    total = deepest(depth - 1) if depth else 0
    return total + right(3)


def deepest(depth):
    total = descend(depth - 1) if depth else 0
    return total + 1


def recursion():
    while True:
        results.add(("recursion", descend(10)))
        results.add(("recursion", deeper(90)))
        results.add(("recursion", deepest(700)))  # takes and frees several chunks of the frame stack


def produce():
    for spins in SPINS:
        yield left(spins)


def delegate():
    yield from produce()
    yield right(30)


def resume_here(shared):
    return next(shared)  # delegate


def resume_there(shared):
    for value in shared:  # delegate
        return value


def generate_all():
    shared = delegate()
    total = resume_here(shared)
    total += resume_there(shared)
    total += far(30)
    total += sum(shared)  # delegate
    return total + sum(produce())


def generators():
    while True:
        results.add(("generators", generate_all()))


class Pause:
    def __await__(self):
        yield


async def stream():
    for spins in SPINS:
        await Pause()  # __await__
        yield right(spins)


async def gather():
    total = 0
    async for value in stream():
        total += value
        total += near(30)
    return total


async def task():
    total = await gather()
    return total + far(30)


def schedule():
    ready, total = [task(), task(), task()], 0
    while ready:
        try:
            ready[0].send(None)  # task
            ready.append(ready[0])
        except StopIteration as stop:
            total += stop.value
        del ready[0]
    return total


def coroutines():
    while True:
        results.add(("coroutines", schedule()))


def fail(spins):
    raise ValueError(left(spins))


def unwind(spins):
    try:
        fail(spins)
    finally:
        right(spins)


def catch_all():
    total = 0
    for spins in SPINS:
        try:
            unwind(spins)
        except ValueError as error:
            total += near(3) + error.args[0]
    return total


def exceptions():
    while True:
        results.add(("exceptions", catch_all()))


def switch_back(value):
    return greenlet.getcurrent().parent.switch(value)


def green_left():
    for spins in SPINS:
        total = near(spins)
        switch_back(total)
    return 0


def green_right():
    for spins in SPINS:
        total = far(spins)
        switch_back(total)
    return 0


def switch_all():
    pair, total = (greenlet.greenlet(green_left), greenlet.greenlet(green_right)), 0
    while not pair[1].dead:
        total += pair[0].switch()
        total += pair[1].switch()
    return total


def greenlets():
    while not has_ended:
        results.add(("greenlets", switch_all()))


def run_fresh():
    name = f"fresh_{os.getpid()}_{len(deaths)}"
    scope = {"left": left}
    code = compile("\n" * (len(deaths) % 7) + FRESH.format(name), f"<{name}>", "exec")
    addresses.append(id(code))
    exec(code, scope)  # <module>
    del scope[name], code
    deaths.append(time.monotonic_ns())
    return scope["result"]


def compile_edit(number):
    """One function as it is edited and loaded again. Only the line tables differ."""
    source = "def edited():\n" + "\n" * number + "    total = right(300)\n" + "\n" * (2 - number) + "    return 1"
    return marshal.dumps(compile(source, "<edited>", "exec").co_consts[0])


EDITED = list(map(compile_edit, range(3)))


def load(edit):
    return types.FunctionType(marshal.loads(edit), globals())


def run_all():
    total = run_fresh()
    total += load(EDITED[0])()  # edited
    total += load(EDITED[1])()  # edited
    total += load(EDITED[2])()  # edited
    return total


def execs():
    while True:
        results.add(("execs", run_all()))


def brief_left():
    results.add(("threads", near(300)))


def brief_right():
    results.add(("threads", far(20_000)))


def start(name):
    thread = threading.Thread(target=globals()[name], name=name, daemon=True)  # library
    thread.start()  # library
    thread_names.append((thread.native_id, name))  # library
    return thread


def threads():
    while True:
        first, second = start("brief_left"), start("brief_right")  # library
        first.join()  # library
        second.join()  # library


def save_facts():
    with open(f"facts.{os.getpid()}.json", "w") as file:  # library
        file.write(json.dumps({"threads": thread_names[:], "deaths": deaths[:]}))  # library


def work_as_child(seconds):
    del deaths[:], thread_names[:]
    end, totals = time.monotonic() + seconds, set()
    while not totals or time.monotonic() < end:
        total = run_all()
        total += generate_all()
        totals.add(total)
    save_facts()
    os._exit(sum(totals) % 100)


def fork_and_wait(seconds):
    pid = os.fork()  # library
    if not pid:
        work_as_child(seconds)
    return os.waitpid(pid, 0)[1]


def spawn_and_wait(seconds):
    pid = os.posix_spawn(sys.executable, [sys.executable, __file__, str(seconds), "child"], os.environ)  # library
    return os.waitpid(pid, 0)[1]


def start_cuda():
    """Leaves the shim's threads on another CPU than the job's, so that stacks change while they are being read."""
    import tiny_cuda as cuda  # library

    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cpus[os.getpid() % len(cpus)]])
    cuda.work(1)  # library
    os.sched_setaffinity(0, [cpus[(os.getpid() + 1) % len(cpus)]])
    return functools.partial(cuda.launch, cuda.kernel())  # library


ACTIVITIES = ("calls", "recursion", "generators", "coroutines", "exceptions", "execs", "threads", "greenlets")


def main(seconds, ending):
    global has_ended
    if ending == "child":
        work_as_child(seconds)
    warnings.simplefilter("ignore", DeprecationWarning)  # library, which warns of a fork beside threads
    launch = start_cuda()
    sys.setswitchinterval(0.0002)
    for name in ACTIVITIES:
        last = start(name)
    end = time.monotonic() + seconds
    while time.monotonic() < end or len(results) < 12 or len(deaths) < 100:
        launch()  # library
        if "CHURN_WITHOUT_FORKS" not in os.environ:  # library
            results.add(("children", fork_and_wait(0)))
            results.add(("children", fork_and_wait(seconds / 10)))
        results.add(("children", spawn_and_wait(seconds / 10)))
        time.sleep(seconds / 4)
    has_ended = True
    last.join()  # library. greenlet does not support a thread that runs while Python ends.
    print(sorted(results), "addresses were reused:", len(set(addresses)) < len(addresses), flush=True)
    save_facts()
    if ending == "_exit":
        os._exit(0)
    if ending == "exec":
        os.execv("/bin/true", ["true"])


main(float(sys.argv[1]), sys.argv[2])
