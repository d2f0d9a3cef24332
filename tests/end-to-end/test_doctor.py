"""`zernel doctor` and `zernel path`, on a sound machine and with one fault at a time."""

import json
import shutil
import sys

import pytest

import support

ZERNEL = support.BUILD / "zernel"


def doctor(*arguments, program=ZERNEL, run=support.simulate, **options):
    """The checks, by name."""
    result = run(program, "doctor", "--format", "json", *(arguments or ("--python", sys.executable)), **options)
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def not_ok(checks):
    return {name: check["status"] for name, check in checks.items() if check["status"] != "ok"}


def test_a_sound_machine_passes_and_nothing_is_left_behind(tmp_path):
    checks = doctor(cwd=tmp_path, env={"TMPDIR": tmp_path, "SIMGPU_DEVICES": 3})
    assert list(checks)[:7] == ["Shim", "Driver", "GPU", "Tracing", "CUPTI", "Python", "Other tools"]
    assert not_ok(checks) == {} and not any(check["remedy"] for check in checks.values())
    assert checks["GPU"]["found"].endswith("and 2 more") and checks["CUPTI"]["found"].startswith("13.0,")
    assert checks["Python"]["found"].startswith(sys.version.split()[0])
    assert list(tmp_path.iterdir()) == []


def test_it_needs_no_python():
    result = support.simulate("env", "PATH=/nowhere", ZERNEL, "doctor")
    assert "Jobs can be traced here: " in result.stdout and "none on the PATH" in result.stdout
    assert "Simulated" in result.stdout.splitlines()[0]


NO_GPU = {"GPU": "failed", "Tracing": "skipped", "CUPTI": "skipped"}


@pytest.mark.parametrize(
    ("env", "expected", "remedy"),
    [
        ({"SIMGPU_DEVICES": 0}, NO_GPU, "nvidia-smi lists a GPU"),
        ({"CUDA_VISIBLE_DEVICES": 7}, NO_GPU, "CUDA_VISIBLE_DEVICES is '7'"),
        ({"SIMGPU_NVML": "mismatch"}, {"Driver": "warning"}, "NVIDIA_DRIVER_CAPABILITIES"),
        ({"TMPDIR": "/nowhere"}, {"Tracing": "failed", "CUPTI": "skipped"}, "TMPDIR"),
        ({"SIMGPU_MEMORY_MIB": 0}, {"Tracing": "failed", "CUPTI": "skipped"}, "may be full"),
        ({"ZERNEL_CUPTI": "off"}, {"CUPTI": "failed"}, "Unset ZERNEL_CUPTI"),
        ({"SIMGPU_CUPTI_API_VERSION": 17}, {"CUPTI": "failed"}, "`cupti` extra"),
        ({"SIMGPU_CUPTI": "silent"}, {"CUPTI": "failed"}, "`cupti` extra"),
        ({"SIMGPU_CUPTI_ERROR": 39}, {"CUPTI": "failed"}, "one tool at a time"),
        ({"NSYS_PROFILING_SESSION_ID": 1}, {"CUPTI": "failed", "Other tools": "failed"}, "unset NSYS_PROFILING"),
        ({"NVTX_INJECTION64_PATH": "libother.so"}, {"Other tools": "warning"}, "Unset NVTX_INJECTION64_PATH"),
    ],
)
def test_a_fault_is_named_with_its_remedy(env, expected, remedy):
    checks = doctor(env=env, status=int("failed" in expected.values()))
    assert not_ok(checks) == expected
    assert any(remedy in (checks[name]["remedy"] or "") for name in expected)


def test_a_library_that_is_not_the_driver_is_noticed(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    checks = doctor(run=support.run, env={"LD_LIBRARY_PATH": tmp_path}, status=1)
    assert not_ok(checks) == NO_GPU | {"Driver": "failed", "GPU": "skipped"}


def test_nvidias_driver_with_no_device_is_told_from_no_driver():
    checks = doctor(
        run=support.run, env={"LD_LIBRARY_PATH": support.real_driver(), "CUDA_VISIBLE_DEVICES": ""}, status=1
    )
    assert not_ok(checks) == NO_GPU and "for CUDA 13." in checks["Driver"]["found"]


@pytest.mark.parametrize(
    ("version", "status"), [("3.8.20", "warning"), ("3.9.0", "ok"), ("3.15.1", "ok"), ("3.16.0", "warning")]
)
def test_pythons_version_is_checked_even_without_a_gpu(tmp_path, version, status):
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\necho python {version}\n")
    python.chmod(0o755)
    assert doctor("--python", python, env={"SIMGPU_DEVICES": 0}, status=1)["Python"]["status"] == status


def test_without_the_shim_doctor_fails_and_path_refuses(tmp_path):
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(ZERNEL, tmp_path / "bin")
    assert not_ok(doctor(program=alone, status=1)) == {"Shim": "failed", "Tracing": "skipped", "CUPTI": "skipped"}
    result = support.run(alone, "path", status=2)
    assert result.stdout == "" and "cannot find libzernel_trace.so" in result.stderr


@pytest.mark.parametrize("words", ["path extra", "doctor extra", "doctor --python /nowhere"])
def test_bad_usage_is_refused_in_one_line(words):
    result = support.run(ZERNEL, *words.split(), status=2)
    assert result.stdout == "" and result.stderr.count("\n") == 1
