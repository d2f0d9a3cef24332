"""Judges samples of workloads/churn.py, from its source and the facts that it saves. It knows nothing of the sampler.

    oracle = Oracle(folder)
    oracle.fault(row)        why that row of `stack_samples` cannot be true, or None

A stack is possible if it starts where its thread does, each line lies in its function, and each caller is at a line
that names its callee. Generated code must also be the right process's, and must not have died before the sample began.
Frames of Python's library are judged only by their caller. A stale stack that was true a moment ago passes, unless it
has generated code."""

import ast
import functools
import json
import re
from collections import defaultdict

import support

JOB = support.WORKLOAD_SOURCES / "churn.py"
FRESH = re.compile(r"<(fresh_(\d+)_(\d+))>")
# A stack keeps its innermost 256 frames, and then loses the few of those that did not hold still.
CUT_DEPTH = 256 - 8
THREAD_START = ["_bootstrap", "_bootstrap_inner", "run"]
GREENLET_ROOTS = {"green_left", "green_right"}

SOURCE = JOB.read_text()
LINES = dict(enumerate(SOURCE.splitlines(), 1))


def lines_of_functions():
    """For each function of the job, the text of each of its lines."""
    functions = {"<module>": LINES}
    for node in ast.walk(ast.parse(SOURCE)):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            assert node.name not in functions
            first = min(part.lineno for part in [node, *node.decorator_list])
            functions[node.name] = {line: LINES[line] for line in range(first, node.end_lineno + 1)}
    return functions


FUNCTIONS = lines_of_functions()


def name_of(frame):
    return frame.function.rpartition(".")[2]


def is_library(frame):
    return not (frame.file in (str(JOB), "<edited>") or FRESH.fullmatch(frame.file))


def is_in_job(stack):
    return not all(map(is_library, stack))


def lines_of(frame, caller):
    """The lines at which this frame may be, with their text."""
    if fresh := FRESH.fullmatch(frame.file):
        name, first = fresh[1], int(fresh[3]) % 7 + 1
        if caller and FRESH.fullmatch(caller.file) and caller.file != frame.file:
            return {}
        return {name: {first: "", first + 1: "left"}, "<module>": {1: "", first: "", first + 2: name}}.get(
            frame.function, {}
        )
    if frame.file == "<edited>":
        edit = caller and re.search(r"EDITED\[(\d)\]", LINES.get(caller.line, ""))
        return {1: "", 2 + int(edit[1]): "right", 5: ""} if edit and frame.function == "edited" else {}
    return FUNCTIONS.get(name_of(frame), {})


def without_thread_start(frames):
    """Drops the outermost frames, through which `threading` enters a thread's function."""
    names = [name_of(frame) for frame in frames[:3] if frame.file.endswith("/threading.py")]
    is_whole = names == THREAD_START or (len(frames) >= CUT_DEPTH and names == THREAD_START[3 - len(names) :])
    return frames[len(names) :] if is_whole else frames


@functools.cache
def judge_stack(stack):
    """The stack's outermost function in the job, if it is known, and why the stack is impossible, if it is."""
    frames = without_thread_start(stack[::-1])
    if not is_in_job(frames):  # a thread or an interpreter that is starting or ending
        return None, None
    if is_library(frames[0]):
        return None, "the library calls the job"
    caller, calling_text = None, ""
    for depth, frame in enumerate(frames):
        if is_library(frame):
            is_loading = depth == 1 and caller.function == "<module>"
            if not (is_loading or "# library" in calling_text) or not all(map(is_library, frames[depth:])):
                return None, "the caller's line does not enter the library"
            break
        if caller and not re.search(rf"(?<!\w)(?<!def ){name_of(frame)}(?!\w)", calling_text):
            return None, "the caller's line does not call that function"
        lines = lines_of(frame, caller)
        # Some instructions have no line, and none of them is a call.
        if frame.line not in lines and not (lines and frame.line == 0):
            return None, "the line is not in that function"
        caller, calling_text = frame, lines.get(frame.line, "")
    return (None if len(stack) >= CUT_DEPTH else name_of(frames[0])), None


class Oracle:
    def __init__(self, folder, pid):
        self.pid = pid
        self.deaths, self.names = {}, defaultdict(set)  # a thread's id may be used again
        for path in folder.glob("facts.*.json"):
            facts = json.loads(path.read_text())
            self.deaths[int(path.name.split(".")[1])] = facts["deaths"]
            for thread, name in facts["threads"]:
                self.names[thread].add(name)
        self.all_names = set().union(*self.names.values())

    def roots_of(self, row):
        if row["child"] or row["thread"] == self.pid:
            return {"<module>"}
        # The last brief threads start after the facts are saved.
        names = self.names.get(row["thread"], {"brief_left", "brief_right"})
        return names | GREENLET_ROOTS if "greenlets" in names else names

    def fault(self, row):
        stack = row["python_stack"]
        root, fault = judge_stack(stack)
        if fault:
            return fault
        roots = self.roots_of(row)
        if (root and root not in roots) or (len(stack) >= CUT_DEPTH and "recursion" not in roots):
            return "that thread's stacks do not start there"
        if root and row["name"] in self.all_names - roots:
            return "it has another thread's name"
        for fresh in filter(None, (FRESH.fullmatch(frame.file) for frame in stack[:3])):
            pid, serial = int(fresh[2]), int(fresh[3])
            if pid != (row["child"] or self.pid):
                return "the code is another process's"
            if any(death_ns < row["start_ns"] for death_ns in self.deaths[pid][serial : serial + 1]):
                return "the code had died"
        return None
