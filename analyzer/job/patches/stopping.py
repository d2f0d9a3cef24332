import sys

from note import note


def report_fix_stopped(finding: str, what: str, reason: str) -> None:
    """Tells the user that a fix has had to stop, and `zernel optimize auto` too if this is its trial."""
    print(what, reason, file=sys.stderr)
    note("stopped", finding, reason)
