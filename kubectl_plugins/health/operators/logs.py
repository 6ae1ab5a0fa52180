"""A container's log, and the few lines of it that name a cause."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import LOG_LINES, ReadLog
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.log_entries import (
    WORDS_OF_AN_ERROR,
    LoggedError,
    errors_in,
    essence,
    without_colours,
)

_MOST_QUOTED = 3
_LAST_LINES = 200  # a Go panic is followed by the stack of each goroutine
_FATAL = re.compile(r"(?i)\b(fatal|panic|critical)\b|^F\d{4} |exec format error")
_ERROR = re.compile(
    r"(?i)(error|exception)\b|\b(denied|forbidden|failed|unable|cannot|invalid|missing|required|refused)\b"
    r"|no such|not (found|set)|must be|^E\d{4} "
)
_STACK_FRAME = re.compile(r"^\s|^\S+\(.*\)$|^[\w./*()\[\]-]+$|^goroutine |^created by |^Traceback ")
_CHATTER = re.compile(r"""(?i)^(\S+\s+){0,2}?\[?(info|debug)\b|^I\d{4} |level"?[=:] ?"?(info|debug)""")


class Phrase(NamedTuple):
    """A pattern to look for in logs. It is tried only on the lines that have one of the `words`, in lower case."""

    pattern: str
    words: tuple[str, ...]

    def search(self, line: str) -> re.Match[str] | None:
        return re.search(self.pattern, line)


class Log:
    """Each question about it is answered once."""

    def __init__(self, pod: Obj, container: Obj, lines: Listing) -> None:
        self.pod, self.lines = pod, lines
        self.container = container  # its status
        self._matches: dict[object, list[tuple[float, re.Match[str]]]] = {}

    @property
    def is_whole(self) -> bool:
        return len(self.lines) < LOG_LINES

    def matching(self, phrase: Phrase, about: tuple[str, ...] = ()) -> list[tuple[float, re.Match[str]]]:
        """Each match with its time, the oldest first. `about` narrows it to the lines with one of those words."""
        if (phrase, about) not in self._matches:
            numbers = self._having(about or phrase.words)
            numbers = sorted({*numbers} & {*self._having(phrase.words)}) if about and numbers else numbers
            lines = (self.lines.items[index] for index in numbers)
            matches = ((line, phrase.search(line.text("text"))) for line in lines)
            self._matches[phrase, about] = [(line.time("time") or 0.0, match) for line, match in matches if match]
        return self._matches[phrase, about]

    @cached_property
    def errors(self) -> list[LoggedError]:
        return list(errors_in(self.lines.items, self._having(WORDS_OF_AN_ERROR)))

    @cached_property
    def _lowered(self) -> tuple[str, list[int]]:
        """All of its text, and where each line ends in that."""
        texts = [line.text("text").lower() for line in self.lines]
        return "\n" + "\n".join(texts), list(itertools.accumulate(len(text) + 1 for text in texts))

    def _having(self, words: Sequence[str]) -> list[int]:
        """The numbers of the lines with any of these words. A search for a word is far quicker than a pattern."""
        (text, ends), found = self._lowered, set()
        for word in filter(None, words):
            start = text.find(word)
            while start >= 0:
                found.add(index := bisect.bisect_right(ends, start))
                start = text.find(word, ends[index])
        return sorted(found)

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
    lines = assessment.probe(probe)
    log = assessment.snapshot.derived(probe, [lines], lambda: Log(pod, container, lines))
    log.pod, log.container = pod, container
    return log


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


def is_chatter(line: str) -> bool:
    return bool(_CHATTER.search(line))


def quoted(line: str) -> str:
    """Whole, with its line breaks."""
    return essence(without_colours(line)).replace("\t", " ").strip()
