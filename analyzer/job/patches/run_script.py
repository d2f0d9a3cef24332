import functools
import multiprocessing.spawn
import os
import runpy
import subprocess
import sys
import types
from typing import Any


def relaunch_with_fixes(script: str, wrapper: str) -> None:
    """A script may start itself again, as Lightning does for each further rank. That process gets the wrapper too."""
    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_wrapped(process: Any, args: Any, *more: Any, **options: Any) -> None:
        if isinstance(args, (list, tuple)) and args and args[0] == sys.executable:
            words = list(map(os.fsdecode, args))
            at = next((at for at, word in enumerate(words) if at and word not in ("-u", "-B", "-O")), 0)
            if os.path.realpath(os.path.join(options.get("cwd") or "", words[at])) == script:
                args = [*words[:at], wrapper, *words[at + 1 :]]
        start(process, args, *more, **options)

    subprocess.Popen.__init__ = start_wrapped  # type: ignore[assignment]


def run_script(path: str) -> None:
    """Runs the script as Python itself would. The path is relative to this file's folder."""
    wrapper = os.path.realpath(__file__)

    class Fixes:  # a process that the script spawns unpickles this first, and so has them too
        def __reduce__(self) -> Any:
            return runpy.run_path, (wrapper,)

    prepare = multiprocessing.spawn.get_preparation_data
    multiprocessing.spawn.get_preparation_data = lambda name: {**prepare(name), "fixes": Fixes()}

    main = sys.modules["__main__"] = sys.modules["__mp_main__"] = types.ModuleType("__main__")
    main.__file__ = sys.argv[0] = path = os.path.join(os.path.dirname(wrapper), path)
    relaunch_with_fixes(os.path.realpath(path), wrapper)
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec")
    exec(code, vars(main))
