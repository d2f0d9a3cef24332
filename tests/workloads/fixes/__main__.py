"""Jobs with one fault each, run before and after the fix that Zernel recommends for it.

    python fixes [ID...]

Each run leaves ID/before/trace.zst or ID/after/trace.zst, and each case prints a line of JSON that describes it. The
job `tuned` has no fault, and only an `after`. Runs are forked, so that PyTorch is imported once.
"""

import json
import multiprocessing
import os
import sys

import host_faults  # noqa: F401 (it registers its cases)
import kernel_faults  # noqa: F401
import torch
import torch._dynamo  # or else each run's first optimizer would import it
from common import CASES, Case


def run(case: Case, fixed: bool) -> None:
    os.environ["ZERNEL_OUTPUT"] = f"{case.id}/{'after' if fixed else 'before'}"
    step = case.prepare(fixed)
    for index in range(case.steps):
        step(index)
    torch.cuda.synchronize()


def succeeds(case: Case, fixed: bool) -> bool:
    child = multiprocessing.get_context("fork").Process(target=run, args=(case, fixed))
    child.start()
    child.join()
    return child.exitcode == 0


def main() -> None:
    # The simulated GPU would move each batch with the host's cores, which a real one leaves free.
    os.environ["SIMGPU_MAX_MOVED_MIB"] = "1"
    names = sys.argv[1:] or list(CASES)
    if unknown := set(names) - set(CASES):
        sys.exit(f"fixes: there is no case called {min(unknown)}")
    failed = []
    for case in map(CASES.__getitem__, names):
        if all(succeeds(case, fixed) for fixed in ((False, True) if case.fix else (True,))):
            print(
                json.dumps({"id": case.id, "fix": case.fix, "changes": case.changes, "steps": case.steps}), flush=True
            )
        else:
            failed.append(case.id)
    if failed:
        sys.exit(f"fixes: {', '.join(failed)} failed")


main()
