"""A wait's progress on stderr: redrawn in place on a terminal; a line a change, and a heartbeat, in a log."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TextIO

from kubectl_plugins.durations import format_duration
from kubectl_plugins.model.codes import CONNECTION_LOST
from kubectl_plugins.model.report import Component, Finding, Ref, Report, State
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.reports import chain_lines, finding_title, headline, mark, title
from kubectl_plugins.terminal.text import paint, takes_escapes, visible

HEARTBEAT = 15.0
_TICK = 0.5


class Canvas:
    """The last lines of a terminal, drawn again in place."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._height = 0

    @property
    def size(self) -> tuple[int, int]:
        columns, rows = os.get_terminal_size(self._stream.fileno())
        return columns or 80, rows or 24

    def draw(self, lines: Sequence[str]) -> None:
        """Clips to the screen, since the cursor can't go back over a line that wrapped or scrolled away."""
        columns, rows = self.size
        if len(lines) >= rows:
            lines = [*lines[: max(0, rows - 3)], "…", lines[-1]]
        erase = f"\x1b[{self._height}F\x1b[J" if self._height else ""
        self._stream.write(erase + "".join(f"{_clip(line, columns - 1)}\n" for line in lines))
        self._stream.flush()
        self._height = len(lines)


def _clip(line: str, columns: int) -> str:
    from unicodedata import east_asian_width

    used = 0
    for piece in re.finditer(r"\x1b\[[0-9;]*m|.", line):
        if len(piece[0]) == 1:
            used += 2 if east_asian_width(piece[0]) in "WF" else 1
            if used >= columns:
                return f"{line[: piece.start()]}…\x1b[0m"
    return line


class Progress:
    """Use in a `with` block, and pass it each new report."""

    def __init__(
        self,
        timeout: float,
        *,
        started: float,
        clock: Callable[[], float],
        already_said: Sequence[Finding] = (),
        stays: bool = True,
    ) -> None:
        self.report: Report | None = None
        self._timeout = timeout
        self._started = started
        self._now = clock
        self._canvas = Canvas(sys.stderr) if takes_escapes(sys.stderr) else None
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._done_after: dict[Ref, str] = {}
        self._said = set(already_said)
        self._stays = stays
        self._last_line = self._now()

    def __enter__(self) -> Progress:
        threading.Thread(target=self._keep_ticking, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stopped.set()
            if self._canvas and self.report:
                # A result that isn't Ready prints the chain itself.
                self._canvas.draw(self._steps(self.report) if self._stays and self.report.state is State.READY else [])

    def update(self, report: Report) -> None:
        with self._lock:
            previous, self.report = self.report, report
            done = (component.object for component in report.components if component.state is State.READY)
            self._done_after = {step: self._done_after.get(step) or self._elapsed() for step in done}
            if self._canvas:
                self._redraw()
            else:
                self._log(previous, report)

    def say(self, event: object) -> None:
        """Adds a line that stays."""
        with self._lock:
            if self._canvas:
                self._canvas.draw([])
            narration.success(str(event))
            self._redraw()

    def tick(self) -> None:
        """Shows that time passes."""
        with self._lock:
            self._redraw()
            if not (self._canvas or self._stopped.is_set()) and self._now() - self._last_line >= HEARTBEAT:
                self._line(f"… {self._clock()}: {headline(self.report) if self.report else 'no answer yet'}")

    def _keep_ticking(self) -> None:
        while not self._stopped.wait(_TICK):
            self.tick()

    def _redraw(self) -> None:
        if self._canvas and not self._stopped.is_set():
            report = self.report
            findings = [finding_title(f, sys.stderr) for f in report.findings if f not in self._said] if report else []
            clock = paint(f"waiting: {self._clock()}", "dim", sys.stderr)
            self._canvas.draw([*(self._steps(report) if report else []), *findings, clock])

    def _steps(self, report: Report) -> list[str]:
        lines = chain_lines(report.components, sys.stderr)
        times = (self._done_after.get(component.object, "") for component in report.components)
        return [f"{paint(f'{took:>5}', 'dim', sys.stderr)}{line}" for took, line in zip(times, lines, strict=True)]

    def _log(self, previous: Report | None, report: Report) -> None:
        if previous and _is_lost(previous) and not _is_lost(report):
            self._line("✔ the connection is back")
        before = {_gist(component) for component in previous.components} if previous else set()
        for component in report.components:
            if _gist(component) not in before:
                step = f"{mark(component.state, sys.stderr)} {title(component)}: {visible(component.message)}"
                self._line(f"{step} ({self._elapsed()})")
        known = {(finding.code, finding.message) for finding in previous.findings} if previous else set()
        for finding in report.findings:
            if (finding.code, finding.message) not in known and finding not in self._said:
                self._line(finding_title(finding, sys.stderr))

    def _line(self, text: str) -> None:
        self._last_line = self._now()
        print(text, file=sys.stderr, flush=True)

    def _elapsed(self) -> str:
        return format_duration(self._now() - self._started)

    def _clock(self) -> str:
        return f"{self._elapsed()} of {format_duration(self._timeout)}"


def _gist(component: Component) -> tuple[Ref, State, str]:
    return component.object, component.state, component.message


def _is_lost(report: Report) -> bool:
    return any(finding.code == CONNECTION_LOST.code for finding in report.findings)
