"""Puts a thread into each state in turn, while the launching thread is silent. Each thread has its function's name."""

import ctypes
import fcntl
import gc
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time

import tiny_cuda as cuda
from until_sampled import sampling, sleep_until_sampled

held_lock = threading.Lock()
quiet_socket, _other_socket = socket.socketpair()
quiet_pipe, _other_pipe = os.pipe()
many_objects = [[] for _ in range(400_000)]
is_done = False


def start(function, name=None):
    thread = threading.Thread(target=function, name=name or function.__name__, daemon=True)
    thread.start()
    return thread


def spin():
    for _ in range(200_000):
        pass


def runs():
    for _ in sampling():
        spin()


def shares_a_cpu():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rivals = [subprocess.Popen(["sh", "-c", f"while kill -0 {os.getpid()}; do :; done"]) for _ in range(5)]
    for _ in sampling(seconds=0.5):
        spin()
    for rival in rivals:
        rival.kill()
        rival.wait()


def wants_the_gil():
    while not is_done:
        time.sleep(0.001)


def holds_the_gil():
    global is_done
    # A timed wait would keep waking the other thread, which would then wait for a CPU on a loaded machine.
    sys.setswitchinterval(10)
    waiter = start(wants_the_gil)
    for _ in sampling(seconds=0.5):
        ctypes.PyDLL("libc.so.6").usleep(100_000)
    is_done = True
    waiter.join()
    sys.setswitchinterval(0.005)


def collects():
    for _ in sampling():
        gc.collect()


def takes_a_lock():
    held_lock.acquire()


def opens_a_leased_file():
    os.open("leased", os.O_WRONLY)


def reads_a_socket():
    quiet_socket.recv(1)


def reads_a_pipe():
    os.read(quiet_pipe, 1)


def selects_a_pipe():
    select.select([quiet_pipe], [], [])


def polls_a_pipe_and_a_socket(make=select.poll):
    poller = make()
    poller.register(quiet_pipe, select.POLLIN)
    poller.register(quiet_socket, select.POLLIN)
    poller.poll()


def epolls_a_pipe_and_a_socket():
    polls_a_pipe_and_a_socket(select.epoll)


def waits_for_a_child():
    subprocess.run(["cat"], stdin=quiet_pipe, check=False)


def sleeps():
    time.sleep(1000)


def waits_for_a_signal():
    signal.sigwait([signal.SIGUSR1])


class Loader(threading.Thread):
    """Its attributes come before those of a Thread, and are too many to be kept beside the instance."""

    def __init__(self, **arguments):
        for number in range(40):
            setattr(self, f"setting_{number}", number)
        super().__init__(**arguments)


def start_named_threads():
    Loader(target=sleeps, name="many attributes", daemon=True).start()
    vars(start(sleeps, "with a dict"))
    start(sleeps, "Größe 大 🙂")
    return start(sleeps, "first name")


def start_native_thread():
    libc, thread = ctypes.CDLL("libc.so.6"), ctypes.c_ulong()
    assert not libc.pthread_create(ctypes.byref(thread), None, libc.sleep, ctypes.c_void_p(1000))
    assert not libc.pthread_setname_np(thread, b"native")


def main():
    cuda.work(1)
    for busy in runs, shares_a_cpu, holds_the_gil, collects:
        start(busy).join()

    held_lock.acquire()
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    fcntl.fcntl(os.open("leased", os.O_CREAT | os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_RDLCK)
    for blocked in takes_a_lock, opens_a_leased_file, waits_for_a_child, sleeps, waits_for_a_signal:
        start(blocked)
    for blocked in reads_a_socket, reads_a_pipe, selects_a_pipe, polls_a_pipe_and_a_socket, epolls_a_pipe_and_a_socket:
        start(blocked)
    start_native_thread()
    began = time.monotonic()
    renamed = start_named_threads()
    sleep_until_sampled()
    renamed.name = "second name"
    time.sleep(time.monotonic() - began)  # A blocked thread's name is read again once its age has doubled.
    sleep_until_sampled()


main()
