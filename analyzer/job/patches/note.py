import contextlib
import os


def note(*words: object) -> None:
    """Appends a line for job/launch.c to read. The job goes on if that fails."""
    line = " ".join(" ".join(map(str, words)).split())[:300]
    with contextlib.suppress(KeyError, OSError), open(os.environ["ZERNEL_JOB_FOLDER"] + "/notes.txt", "ab") as notes:
        notes.write(line.encode(errors="replace") + b"\n")
