"""Panics and uncaught exceptions in an operator's output, and where in its own code they arose. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check.cases import Case, Check, Symptom
from kubectl_plugins.health.operators.log_entries import trace_after
from kubectl_plugins.health.operators.logs import quoted

_RECOVERED = re.compile("Observed a panic|failed with an exception")
_FATAL = re.compile(r"^(panic: |fatal error: |Traceback \(|thread '.*' panicked)")
_GO_FRAME = re.compile(r"(?m)^(?P<function>[\w./*()\[\]-]+?)(?:\([^()\n]*\))?\n\s+(?P<file>\S+\.go):(?P<line>\d+)")
_PYTHON_FRAME = re.compile(r'File "(?P<file>[^"]+)", line (?P<line>\d+), in (?P<function>\S+)')
_LIBRARY = re.compile(r"/pkg/mod/|/vendor/|(site|dist)-packages/|/lib/python|^<|@v\d")
_GO_PANIC = re.compile(
    r"""(?:^panic: |^fatal error: |"panic": ?"|\bpanic="?)(.*?)(?: \[recovered|"[, ]|"?$)""", re.MULTILINE
)
# Any other exception is how a Python handler says that it has failed.
_PYTHON_MISTAKE = re.compile(r"(?m)^(?:Key|Type|Attribute|Index|ZeroDivision|Name|UnboundLocal|Recursion)Error\b.*")
_MOST_FRAMES, _LAST_LINES, _LONGEST_TRACE = 6, 5, 2000


class Frame(NamedTuple):
    file: str
    line: str
    function: str


def recovered_in(lines: Sequence[Obj], namespace: str, root: str, case: Case) -> Iterator[Symptom]:
    """Those that the operator's framework has caught, while it worked on that namespace."""
    for index, line in enumerate(lines):
        if namespace in (text := line.text("text")) and _RECOVERED.search(text):
            trace = f"{text}\n{trace_after(lines, index)}".replace("\\n", "\n").replace("\\t", "\t")
            if cause := _cause_in(trace):
                yield _symptom(cause, "", _frames(trace, root), case)


def of_exit(status: int, lines: Sequence[Obj], root: str, case: Case | None) -> Symptom:
    texts = [line.text("text") for line in lines[-_LONGEST_TRACE:]]
    starts = [index for index, text in enumerate(texts) if _FATAL.match(text)]
    trace = "\n".join(texts[starts[-1] :]) if starts else ""
    if cause := _cause_in(trace):
        return _symptom(cause, ", and exits", _frames(trace, root), case)
    last_words = tuple(quoted(text) for text in texts[-_LAST_LINES:])
    return Symptom(Check.CRASH, f"exit-{status}", f"the operator exits with status {status}", last_words, case)


def _cause_in(trace: str) -> str:
    if mistakes := _PYTHON_MISTAKE.findall(trace):
        return f"raises {quoted(mistakes[-1])}"
    panic = _GO_PANIC.search(trace)
    return f"panics with {quoted(panic[1])}" if panic else ""


def _frames(trace: str, root: str) -> list[Frame]:
    """The operator's own, the innermost first."""
    matches = [*_GO_FRAME.finditer(trace), *reversed(list(_PYTHON_FRAME.finditer(trace)))]
    frames = [Frame(match["file"], match["line"], match["function"].rpartition("/")[2]) for match in matches]
    own = [frame for frame in frames if not _LIBRARY.search(frame.file.removeprefix(root))]
    own = [frame for frame in own if frame.file.startswith(root)] or [
        frame for frame in own if not frame.function.startswith(("runtime", "panic"))
    ]
    return list(dict.fromkeys(frame._replace(file=frame.file.removeprefix(f"{root}/")) for frame in own))


def _symptom(cause: str, ending: str, frames: Sequence[Frame], case: Case | None) -> Symptom:
    """It is told from others by its function and not its line, which moves with every edit of the file."""
    where = f"{PurePosixPath(frames[0].file).name}:{frames[0].function.rpartition('.')[2]}" if frames else "unknown"
    trace = tuple(f"{frame.file}:{frame.line} in {frame.function}" for frame in frames[:_MOST_FRAMES])
    return Symptom(Check.CRASH, where, f"the operator {cause}{ending}", trace, case)
