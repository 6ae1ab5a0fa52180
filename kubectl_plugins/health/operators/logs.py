"""A container's log, and the few lines of it that name a cause."""

from __future__ import annotations

import re
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import LOG_LINES, ReadLog
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.log_entries import LoggedError, errors_in, essence, without_colours
from kubectl_plugins.model.wording import shortened
from kubectl_plugins.support.masking import masked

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
        texts = [without_colours(line.text("text")) for line in self.lines.items[-_LAST_LINES:]]
        texts = [text for text in texts if text.strip()]
        said = [text for text in texts if not (_STACK_FRAME.search(text) or is_chatter(text))]
        telling = [text for text in said if _FATAL.search(text)] or [text for text in said if _ERROR.search(text)]
        return list(reversed(dict.fromkeys(reversed(telling or said[-1:]))))[-_MOST_QUOTED:]


def read_log(assessment: Assessment, pod: Obj, container: Obj, *, previous: bool = False, start: bool = False) -> Log:
    which = {"pod": pod.name, "container": container.text("name"), "namespace": pod.namespace}
    probe = ReadLog(**which, restarts=container.number("restartCount"), previous=previous, start=start)
    return Log(pod, container, assessment.probe(probe))


def last_run_log(assessment: Assessment, pod: Obj, container: Obj) -> Log:
    """Of the run that has ended. Between two runs, the kubelet may have either under the other's name."""
    previous = container.at("state.terminated") is None
    log = read_log(assessment, pod, container, previous=previous)
    if log.lines or log.lines.gap not in (None, Gap.NOT_SERVED, Gap.UNAVAILABLE):
        return log
    other = read_log(assessment, pod, container, previous=not previous)
    return other if other.lines else log


def running_logs(assessment: Assessment, pod: Obj, *, start: bool = False) -> list[Log]:
    running = (
        container for container in pod.parts("status.containerStatuses") if container.at("state.running") is not None
    )
    return [read_log(assessment, pod, container, start=start) for container in running]


def errors_of(assessment: Assessment, log: Log) -> list[LoggedError]:
    key = (LoggedError, log.pod.uid, log.container.text("name"))
    return assessment.snapshot.derived(key, [log.lines], lambda: list(errors_in(log.lines.items)))


def is_chatter(line: str) -> bool:
    return bool(_CHATTER.search(line))


def quoted(line: str) -> str:
    """Short, and without what looks like a credential."""
    line = masked(essence(without_colours(line))).replace("\t", " ").strip()
    return shortened(line, _LONGEST_QUOTE)
