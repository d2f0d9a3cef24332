"""The simulated driver and runtime behave as NVIDIA documents, and the ledger says what they did."""

import ctypes
import re
import shutil
import subprocess
import sys
import textwrap
from collections import Counter

import pytest

import support
from simgpu import ledger

FOLDER = support.BUILD / "simgpu"


@pytest.fixture
def tour(tmp_path):
    def run(scene, program="simgpu_tour", **variables):
        support.simulate(support.workload(program), scene, env={"SIMGPU_LEDGER": tmp_path} | variables)
        return ledger.read(tmp_path)

    return run


def of_kind(entries, *kinds):
    return [entry for entry in entries if entry.kind in kinds]


def test_every_launch_form_reaches_its_own_driver_function(tour):
    plain, extended, cooperative, refused = of_kind(tour("launches", SIMGPU_KERNEL_NS=1234), "kernel")
    assert (plain.api, extended.api) == ("cuLaunchKernel", "cuLaunchKernelEx")
    assert cooperative.api == "cuLaunchCooperativeKernel"
    assert (plain.name, plain.grid, plain.block, plain.dynamic_shared_bytes) == ("work", (2, 3, 4), (64, 1, 1), 128)
    assert {plain.duration_ns, extended.duration_ns, cooperative.duration_ns} == {1234}
    assert refused.status == 1 and not refused.ran


def test_a_per_thread_program_uses_the_per_thread_forms_and_stream(tour):
    kernels = of_kind(tour("launches", "simgpu_tour-per-thread"), "kernel")
    assert all(kernel.api.endswith("_ptsz") for kernel in kernels)
    assert {kernel.stream for kernel in kernels} == {8}


@pytest.mark.parametrize("program", ["simgpu_tour", "simgpu_tour-per-thread"])
def test_copies_move_bytes_and_are_classified(tour, program):
    *copies, overrun = of_kind(tour("copies", program, SIMGPU_DEVICES=2), "copy")
    assert [(copy.direction, copy.bytes, copy.pageable, copy.copies) for copy in copies] == [
        ("HtoD", 16, True, 1),
        ("DtoD", 16, False, 1),
        ("DtoH", 16, False, 1),
        ("HtoA", 16, True, 1),
        ("AtoH", 4, True, 1),
        ("HtoD", 16, True, 1),
        ("DtoH", 8, True, 1),
        ("HtoD", 16, False, 2),
        ("DtoH", 16, False, 1),
        ("PtoP", 16, False, 1),
    ]
    assert copies[-1].device == 1
    assert overrun.status == 1


def test_host_functions_and_values_hold_their_streams_and_not_the_caller(tour):
    entries = [entry for entry in of_kind(tour("holds"), "host", "wait_value", "write_value", "kernel") if entry.start]
    assert [entry.kind for entry in entries] == ["host", "write_value", "wait_value", "kernel", *["host", "kernel"] * 2]
    assert [entry.end for entry in entries] == sorted(entry.end for entry in entries)
    assert {entry.thread for entry in entries} == {entries[0].pid}


def test_memory_is_counted_and_runs_out(tour):
    entries = tour("allocations", SIMGPU_MEMORY_MIB=64)
    assert [(entry.memory, entry.status) for entry in of_kind(entries, "alloc")] == [
        *[("device", 0), ("managed", 0), ("registered", 0), ("pool", 0)],
        *[("device", 2), ("physical", 0), ("device", 0), ("device", 0)],
    ]
    assert [entry.used_bytes for entry in of_kind(entries, "map", "unmap")] == [4 << 20, 0]
    assert ledger.peak_bytes(entries) == 64 << 20


def test_work_runs_in_stream_order_and_waits_for_events(tour):
    kernels = of_kind(tour("ordering"), "kernel")
    assert kernels[0].duration_ns == 50_000_000 and kernels[0].stream != kernels[1].stream
    assert all(earlier.end < later.start for earlier, later in zip(kernels, kernels[1:]))


def test_captured_work_runs_only_when_its_graph_is_launched(tour):
    work = of_kind(tour("capture"), "kernel", "memset", "graph")
    assert [entry.kind for entry in work] == ["kernel", "memset", *["kernel", "memset", "graph"] * 2]
    assert [entry.captured for entry in work] == [True] * 2 + [False] * 6
    assert list(Counter(entry.call for entry in work).values()) == [1, 1, 3, 3]


def test_a_graph_built_by_hand_runs_its_nodes_and_its_clone_does_not_change_with_it(tour):
    entries = tour("nodes")
    work = of_kind(entries, "kernel", "memset", "copy", "host", "graph")
    assert [entry.kind for entry in work] == ["memset", "copy", "host", "kernel", "kernel", "graph"] * 2
    assert [kernel.grid[0] for kernel in of_kind(entries, "kernel")] == [2, 1, 1, 1]


def test_pools_and_kernels_answer_for_their_attributes(tour):
    assert [entry.bytes for entry in of_kind(tour("attributes"), "alloc")] == [300, 100, 100]


def test_functions_and_kernels_are_different_handles(tour):
    assert [entry.api for entry in of_kind(tour("handles"), "load")] == ["cuLibraryLoadData"]


def test_a_forked_child_gets_errors_and_the_ledger_survives_exec_and_exit(tour, tmp_path):
    assert [kernel.grid[0] for kernel in of_kind(tour("forks"), "kernel")] == [1, 2]
    assert len(list(tmp_path.iterdir())) == 2


def test_a_communicator_can_be_suspended_and_resumed_as_in_later_nccl():
    support.require((FOLDER / "libnccl.so.2").exists(), "the double of NCCL is not built: run `make test-torch`")
    source = """
        import ctypes
        nccl, world = ctypes.CDLL("libnccl.so.2"), ctypes.c_void_p()
        print(nccl.ncclCommInitAll(ctypes.byref(world), 1, None), nccl.ncclCommSuspend(world, 1))
        print(nccl.ncclCommResume(world), nccl.ncclCommResume(None), nccl.ncclCommDestroy(world))
    """
    assert support.simulate(sys.executable, "-c", textwrap.dedent(source)).stdout.split() == ["0", "0", "0", "4", "0"]


def test_what_is_not_modelled_fails_loudly():
    result = support.simulate(support.workload("simgpu_tour"), "unmodelled")
    assert result.stderr == "simgpu: cudaGraphicsUnregisterResource is not simulated\n"


def test_a_null_kernel_and_a_call_after_exit_fail_as_they_do_on_an_h100():
    source = """
        import ctypes
        libc, driver, runtime = ctypes.CDLL(None), ctypes.CDLL("libcuda.so.1"), ctypes.CDLL("libcudart.so.13")
        late = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: print(driver.cuCtxSynchronize(), flush=True))
        libc.__cxa_atexit(late, None, None)
        print(runtime.cudaLaunchKernel(None, *[ctypes.c_size_t(1)] * 7), driver.cuInit(0), flush=True)
        libc.exit(0)
    """
    assert support.simulate(sys.executable, "-c", textwrap.dedent(source)).stdout.split() == ["98", "0", "4"]


def test_cuda_12_programs_get_their_own_runtime():
    support.cudart_12()
    result = support.simulate(support.workload("runtime_probe-12"), env={"LD_DEBUG": "bindings"})
    assert set(re.findall(r"to (\S+) \[0\]: normal symbol `cudaMalloc'", result.stderr)) == {
        f"{FOLDER}/libcudart.so.12"
    }


def resolve_everything(library):
    """The export that cuGetProcAddress gives for each name, at and just below each version, in both stream modes."""
    driver = ctypes.CDLL(library)
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "--format=just-symbols", library], text=True)
    exports = {ctypes.cast(driver[name], ctypes.c_void_p).value: name for name in symbols.split()}
    typedefs = (support.CUDA_HOME / "include" / "cudaTypedefs.h").read_text()
    for name, version in re.findall(r"PFN_(cu\w+?)_v(\d{4,5})", typedefs):
        for asked, flags in [(int(version) - below, flags) for below in (0, 1) for flags in (0, 2)]:
            address = ctypes.c_void_p()
            status = driver.cuGetProcAddress_v2(
                name.encode(), ctypes.byref(address), asked, ctypes.c_uint64(flags), None
            )
            print(name, asked, flags, status, exports.get(address.value))


def test_look_ups_get_the_same_answers_as_from_nvidias_driver():
    def answers(folder):
        return support.run(
            sys.executable, __file__, folder / "libcuda.so.1", env={"PYTHONPATH": support.REPO / "tests"}
        )

    ours, nvidias = answers(FOLDER).stdout.splitlines(), answers(support.real_driver()).stdout.splitlines()
    assert "cuLaunchKernel 7000 2 0 cuLaunchKernel_ptsz" in ours
    assert ours == nvidias


def test_the_script_keeps_an_existing_preload_first(tmp_path):
    result = support.simulate("printenv", "LD_PRELOAD", env={"LD_PRELOAD": "libm.so.6"}, cwd=tmp_path)
    assert result.stdout.split(":")[:2] == ["libm.so.6", f"{FOLDER}/libcudart.so.13"]


def test_the_script_works_wherever_it_is_copied_with_its_libraries(tmp_path):
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(support.SIMGPU, tmp_path / "scripts")
    assert "make simgpu" in support.run(script, "true", env={"BUILD": None}, status=2).stderr
    shutil.copytree(FOLDER, tmp_path / "build" / "simgpu")
    support.run(script, support.workload("simgpu_tour"), "launches", env={"BUILD": None})


if __name__ == "__main__":
    resolve_everything(sys.argv[1])
