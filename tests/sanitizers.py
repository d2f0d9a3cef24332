"""Runs a job under one of the shim's sanitized builds."""

import support

RUNTIMES = {"sanitize": "asan", "races": "tsan"}


def sanitized(build):
    """The words to put before the job's command."""
    shim, runtime = support.BUILD / build / "libzernel_trace.so", RUNTIMES[build]
    assert f"__{runtime}_init".encode() in shim.read_bytes()
    library = support.run("cc", f"-print-file-name=lib{runtime}.so").stdout.strip()

    # Only the job gets the sanitizer. ThreadSanitizer cannot start where mappings lie at random over a wide range.
    # It also takes a library that is loaded where memory has just been unmapped for a race with that memory's user.
    early = "libnvidia-ml.so.1:libcupti.so.13"
    preload = ["sh", "-c", f'LD_PRELOAD={library}:{shim}:$LD_PRELOAD:{early} exec "$@"', "sh"]
    return [support.SIMGPU, "setarch", "--addr-no-randomize", *preload]
