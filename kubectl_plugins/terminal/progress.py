"""A wait's progress on stderr: redrawn in place on a terminal; a line a change, and a heartbeat, in a log."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TextIO

from kubectl_plugins.model.codes import CONNECTION_LOST
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.report import Component, Report
from kubectl_plugins.support.durations import format_duration
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.reports import as_passing, chain_lines, finding_title, folded, headline, mark, title
from kubectl_plugins.terminal.text import paint, takes_escapes, visible

HEARTBEAT = 15.0
_TICK = 0.5
_TIME_COLUMNS = 5
_MOST_FINDINGS = 3
_MOST_LINES_FOR_A_STEP = 3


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
        self._logged: dict[Ref, list[State]] = defaultdict(list)
        self._logged_findings: set[tuple[str, Ref]] = set()
        self._last_line = self._now()

    def __enter__(self) -> Progress:
        threading.Thread(target=self._keep_ticking, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stopped.set()
            if self._canvas and self.report:
                # A result that isn't Ready prints the chain itself.
                self._canvas.draw(
                    self._steps(self.report, self._canvas) if self._stays and self.report.state is State.READY else []
                )

    def update(self, report: Report) -> None:
        with self._lock:
            previous, self.report = self.report, report
            done = (component.object for component in folded(report.components) if component.state is State.READY)
            self._done_after = {step: self._done_after.get(step) or self._elapsed() for step in done}
            if self._canvas:
                self._redraw()
            else:
                self._log(previous, report)

    def say(self, event: object, how: Callable[[str], None] = narration.success) -> None:
        """Adds a line that stays."""
        with self._lock:
            if self._canvas:
                self._canvas.draw([])
            how(str(event))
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
            findings = [finding for finding in self.report.findings if finding not in self._said] if self.report else []
            rest = [finding_title(as_passing(finding), sys.stderr) for finding in findings[:_MOST_FINDINGS]]
            rest.append(paint(f"waiting: {self._clock()}", "dim", sys.stderr))
            self._canvas.draw([*(self._steps(self.report, self._canvas, len(rest)) if self.report else []), *rest])

    def _steps(self, report: Report, canvas: Canvas, lines_below: int = 0) -> list[str]:
        """On a low screen, the steps that are done make room first."""
        (columns, rows), steps = canvas.size, folded(report.components)
        for done in [step for step in steps if step.state is State.READY][
            : max(0, len(steps) + lines_below + 1 - rows)
        ]:
            steps.remove(done)
        lines = chain_lines(steps, sys.stderr, columns=columns - _TIME_COLUMNS)
        times = (self._done_after.get(step.object, "").rjust(_TIME_COLUMNS) for step in steps)
        return [f"{paint(took, 'dim', sys.stderr)}{line}" for took, line in zip(times, lines, strict=True)]

    def _log(self, previous: Report | None, report: Report) -> None:
        if previous and _is_lost(previous) and not _is_lost(report):
            self._line("✔ the connection is back")
            self._logged_findings.clear()
        for step in filter(self._is_news, _worth_logging(report.components)):
            self._logged[step.object].append(step.state)
            self._line(f"{mark(step.state, sys.stderr)} {title(step)}: {visible(step.message)} ({self._elapsed()})")
        for finding in report.findings:
            if (key := (finding.code, finding.object)) not in self._logged_findings and finding not in self._said:
                self._logged_findings.add(key)
                self._line(finding_title(as_passing(finding), sys.stderr))

    def _is_news(self, step: Component) -> bool:
        """A change of state, but not each turn of a crash loop. The heartbeat says what it waits for meanwhile."""
        earlier = self._logged[step.object]
        return step.state not in earlier or (step.state is not earlier[-1] and len(earlier) < _MOST_LINES_FOR_A_STEP)

    def _line(self, text: str) -> None:
        self._last_line = self._now()
        print(text, file=sys.stderr, flush=True)

    def _elapsed(self) -> str:
        return format_duration(self._now() - self._started)

    def _clock(self) -> str:
        return f"{self._elapsed()} of {format_duration(self._timeout)}"


def _worth_logging(components: Sequence[Component]) -> list[Component]:
    """Pods only where they are in trouble, since their workload speaks for them. CRDs once they are all served."""
    quiet: dict[str, tuple[State, ...]] = {
        "Pod": (State.READY, State.PROGRESSING),
        "CustomResourceDefinition": (State.PROGRESSING,),
    }
    if any(
        component.object.kind == "CustomResourceDefinition" and component.state is not State.READY
        for component in components
    ):
        quiet["CustomResourceDefinition"] += (State.READY,)
    return folded(
        [component for component in components if component.state not in quiet.get(component.object.kind, ())]
    )


def _is_lost(report: Report) -> bool:
    return any(finding.code == CONNECTION_LOST.code for finding in report.findings)
