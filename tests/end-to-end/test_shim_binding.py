"""In a process with several copies of a library, each hooked call reaches the one that the loader would choose."""

import random
import sys

import pytest

import support

# The file's name, a hooked function, one that is not hooked, and whether the symbols have a version.
LIBRARIES = {
    "cudart": ("libcudart", "cudaDeviceSynchronize", "__cudaRegisterFunction", True),
    "cublas": ("libcublas", "cublasDgemm_v2", "cublasCreate_v2", True),
    "nccl": ("libnccl", "ncclGroupStart", "ncclGetVersion", False),
}
COPIES = (101, 102, 103)

# Each copy's functions return its number. An extension that is `bare` uses nothing but the hooked function.
COPY = "int HOOKED() { return NUMBER; } int OTHER(void) { return NUMBER; }"
EXTENSION = """
int HOOKED(), OTHER();
#ifndef BARE
__attribute__((constructor)) static void load(void) { OTHER(); }
#endif
void call(int *status) { *status = HOOKED(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0); }
int jump(void) { return HOOKED(); }
"""
LOADER_SCRIPT = """
import ctypes, os, sys
opened = {}
for step in sys.argv[1:]:
    verb, name = step.split(":")
    status = ctypes.c_int()
    if verb in ("local", "global"):
        opened.setdefault(name, ctypes.CDLL(f"./{name}", getattr(os, f"RTLD_{verb.upper()}")))
    elif verb == "close":
        ctypes.CDLL("libdl.so.2").dlclose(ctypes.c_void_p(opened.pop(name)._handle))
    elif verb == "jump":
        print(opened[name].jump())
    else:
        opened[name].call(ctypes.byref(status))
        print(status.value)
"""


class Files:
    def __init__(self, folder, stem, hooked, other, is_versioned):
        self.folder, self.stem = folder, stem
        self.defines = f"-DHOOKED={hooked}", f"-DOTHER={other}"
        (folder / "versions").write_text(f"{stem}.so.12 {{ global: *; }};" if is_versioned else "{ global: *; };")
        for number in COPIES:
            link = f"-Wl,-soname,{self.copy(number)},--version-script=versions"
            self.build(self.copy(number), COPY, f"-DNUMBER={number}", link)
            self.build(f"full{number}.so", EXTENSION, self.copy(number))
            self.build(f"bare{number}.so", EXTENSION, "-DBARE", self.copy(number))

    def copy(self, number):
        return f"{self.stem}-{number}.so.12"

    def build(self, name, source, *options):
        command = "cc", "-O2", "-shared", "-fPIC", *self.defines, "-o", name, "-x", "c", "-", "-x", "none", *options
        support.run(*command, "-Wl,-rpath,$ORIGIN", input=source, cwd=self.folder)

    def play(self, *steps, others=""):
        """What the calls give, which must be the same with the shim."""
        plain, traced = (
            support.run(
                sys.executable, "-Sc", LOADER_SCRIPT, *steps, cwd=self.folder, env={"LD_PRELOAD": preload}
            ).stdout
            for preload in (others, f"{support.SHIM} {others}")
        )
        assert traced == plain, steps
        return [int(word) for word in plain.split()]


@pytest.fixture(scope="module", params=LIBRARIES)
def files(request, tmp_path_factory):
    return Files(tmp_path_factory.mktemp(request.param), *LIBRARIES[request.param])


@pytest.mark.parametrize("kind", ["full", "bare"])
def test_a_global_copy_serves_only_what_is_loaded_after_it(files, kind):
    early, late = f"{kind}101.so", f"{kind}103.so"
    steps = f"local:{early}", f"global:{files.copy(102)}", f"local:{late}", f"call:{late}", f"call:{early}"
    assert files.play(*steps) == [102, 101]


def test_a_copy_that_becomes_global_later_takes_no_earlier_callers(files):
    steps = "local:full102.so", "local:full101.so", f"global:{files.copy(102)}", "call:full102.so", "call:full101.so"
    assert files.play(*steps) == [102, 101]


def test_an_extension_in_the_place_of_a_closed_one_has_its_own_copy(files):
    steps = [f"local:{files.copy(number)}" for number in COPIES]
    steps += [f"{verb}:full{number}.so" for number in COPIES for verb in ("local", "call", "close")]
    assert files.play(*steps) == list(COPIES)


def test_a_tail_call_reaches_the_copy_of_the_object_that_made_it(files):
    assert files.play("local:full101.so", f"global:{files.copy(102)}", "jump:full101.so") == [101]


def test_a_copy_that_is_built_into_an_extension_keeps_its_calls(files):
    files.build("whole.so", COPY + EXTENSION, "-DNUMBER=104", "-w", "-Wl,--version-script=versions")
    steps = "local:whole.so", f"global:{files.copy(102)}", "local:full103.so", "call:full103.so", "call:whole.so"
    assert files.play(*steps) == [102, 104]


@pytest.mark.parametrize("own", [[], [103]], ids=["with no copy", "with another copy"])
def test_a_helper_gets_the_copy_of_the_object_that_loaded_it(files, own):
    files.build("libhelper.so", EXTENSION, "-DBARE", *map(files.copy, own))
    files.build("root.so", "int nothing;", "-Wl,--no-as-needed", "-L.", "-lhelper", files.copy(101))
    assert files.play("local:root.so", "call:root.so") == [101]


def test_closing_another_library_does_not_make_a_call_wait_for_the_loader(files):
    """As with threadpoolctl: the callback holds the loader's lock, and waits for the GIL that the call keeps."""
    script = """
import ctypes, _ctypes, threading, time
extension, status = ctypes.PyDLL("./full101.so"), ctypes.c_int()
extension.call(ctypes.byref(status))
_ctypes.dlclose(_ctypes.dlopen("./full102.so"))
visit, lists = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: time.sleep(0.2) or 1), ctypes.CDLL(None).dl_iterate_phdr
threading.Thread(target=lists, args=(visit, None)).start()
time.sleep(0.1)
extension.call(ctypes.byref(status))
"""
    support.run(sys.executable, "-Sc", script, cwd=files.folder, env={"LD_PRELOAD": support.SHIM}, timeout=30)


def test_a_later_preload_comes_before_every_copy(files):
    files.build("layer.so", "int HOOKED(void) { return 105; }")
    steps = "local:full101.so", f"global:{files.copy(102)}", "local:full103.so", "call:full103.so", "call:full101.so"
    assert files.play(*steps, others="./layer.so") == [105, 105]


def test_any_order_of_loading_gives_what_the_loader_gives(files):
    chance, seen = random.Random(1), set()
    for _ in range(12):
        steps, extensions = [], []
        for number in chance.choices(COPIES, k=6):
            name = chance.choice([files.copy(number), f"full{number}.so", f"full{number}.so"])
            steps.append(f"{chance.choice(['local', 'local', 'global'])}:{name}")
            extensions += [name] * name.startswith("full")
            steps += [f"call:{name}" for name in extensions if chance.random() < 0.2]
        seen.update(files.play(*steps, *(f"call:{name}" for name in extensions)))
    assert seen == set(COPIES)


WEAK = """
#include <stdio.h>
int cuLaunchKernel() __attribute__((weak)), ncclAllReduce() __attribute__((weak)), dup2() __attribute__((weak));
int main(void) { return printf("%d %d %d", !!cuLaunchKernel, !!ncclAllReduce, !!dup2) < 0; }
"""


@pytest.mark.parametrize("link", ["-pie", "-shared"])
@pytest.mark.parametrize("driver", [False, True], ids=["no driver", "driver"])
def test_a_weak_reference_is_null_unless_the_library_is_there(tmp_path, link, driver):
    needs = ["-Wl,--no-as-needed", f"-L{support.BUILD}/simgpu", "-lcuda"] * driver
    support.run("cc", "-fPIC", link, "-Wl,-z,now", "-o", "weak", "-x", "c", "-", *needs, input=WEAK, cwd=tmp_path)
    command = ["./weak"] if link == "-pie" else [sys.executable, "-c", "import ctypes; ctypes.CDLL('./weak').main()"]
    env = {"LD_PRELOAD": support.SHIM, "LD_LIBRARY_PATH": support.BUILD / "simgpu"}
    assert support.run(*command, cwd=tmp_path, env=env).stdout == f"{driver:d} 0 1"
