"""A container's log, and the few lines of it that name a cause."""

from __future__ import annotations

import re
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import LOG_LINES, ReadLog
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.health.assessment import Assessment

_MOST_QUOTED = 3
_LONGEST_QUOTE = 400
_LAST_LINES = 200  # a Go panic is followed by the stack of each goroutine
_FATAL = re.compile(r"(?i)\b(fatal|panic|critical)\b|^F\d{4} |exec format error")
_ERROR = re.compile(
    r"(?i)(error|exception)\b|\b(denied|forbidden|failed|unable|cannot|invalid|missing|required|refused)\b"
    r"|no such|not (found|set)|must be|^E\d{4} "
)
_STACK_FRAME = re.compile(r"^\s|^\S+\(.*\)$|^[\w./*()\[\]-]+$|^goroutine |^created by |^Traceback ")
_CHATTER = re.compile(r"""(?i)^(\S+\s+){0,2}?\[?(info|debug)\b|^I\d{4} |level"?[=:] ?"?(info|debug)""")
_ESCAPES = re.compile(r"\x1b\[[0-9;]*m|\r")
_CREDENTIAL = re.compile(
    r"""(?i)(://[^/\s:@]*:|\bbearer |(?:password|passwd|token|secret|api[_-]?key|access[_-]?key)"""
    r"""\\?"?(?:=|":|\\":) ?\\?"?)[^\s@"\\,&]+"""
)


class Log(NamedTuple):
    pod: Obj
    container: Obj  # its status
    lines: Listing

    @property
    def is_whole(self) -> bool:
        return len(self.lines) < LOG_LINES

    def matching(self, pattern: re.Pattern[str]) -> list[tuple[float, re.Match[str]]]:
        """Each match with its time, the oldest first."""
        matches = ((line, pattern.search(line.text("text"))) for line in self.lines)
        return [(line.time("time") or 0.0, match) for line, match in matches if match]

    def last_errors(self) -> list[str]:
        """What the container complained of before it ended, or else its last line."""
        texts = [_ESCAPES.sub("", line.text("text")) for line in self.lines.items[-_LAST_LINES:]]
        texts = [text for text in texts if text.strip()]
        said = [text for text in texts if not (_STACK_FRAME.search(text) or is_chatter(text))]
        telling = [text for text in said if _FATAL.search(text)] or [text for text in said if _ERROR.search(text)]
        return list(reversed(dict.fromkeys(reversed(telling or said[-1:]))))[-_MOST_QUOTED:]


def read_log(notes: Assessment, pod: Obj, container: Obj, *, previous: bool = False, start: bool = False) -> Log:
    which = {"pod": pod.name, "container": container.text("name"), "namespace": pod.namespace}
    probe = ReadLog(**which, restarts=container.number("restartCount"), previous=previous, start=start)
    return Log(pod, container, notes.probe(probe))


def running_logs(notes: Assessment, pod: Obj, *, start: bool = False) -> list[Log]:
    running = (
        container for container in pod.parts("status.containerStatuses") if container.at("state.running") is not None
    )
    return [read_log(notes, pod, container, start=start) for container in running]


def is_chatter(line: str) -> bool:
    return bool(_CHATTER.search(line))


def quoted(line: str) -> str:
    """Short, and without what looks like a credential."""
    line = _CREDENTIAL.sub(r"\1***", _ESCAPES.sub("", line)).replace("\t", " ").strip()
    half = _LONGEST_QUOTE // 2
    return line if len(line) <= _LONGEST_QUOTE else f"{line[:half]}…{line[-half:]}"
