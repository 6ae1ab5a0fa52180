"""A wait, as the plugins show it."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.commands.running import STARTED
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.patience import Patience
from kubectl_plugins.plans.report import Report, State
from kubectl_plugins.plans.waiting import Wait
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines
from kubectl_plugins.terminal.progress import Progress
from kubectl_plugins.terminal.reports import report_lines


@dataclass(frozen=True)
class Clock:
    """--timeout, which covers the whole command, its imports too, and not only its wait."""

    timeout: float
    started: float = STARTED

    def bound(self, cluster: Cluster) -> Cluster:
        return cluster.until(self.started + self.timeout) if self.timeout else cluster

    @property
    def left(self) -> float:
        return self.timeout and max(0.001, self.started + self.timeout - time.monotonic())


def follow(
    cluster: Cluster, change: Change, clock: Clock, patience: Patience, enough: Callable[[Report], bool] | None = None
) -> tuple[Report, bool]:
    """Waits with progress on stderr. Gives the last report, and whether the user interrupted."""
    with Progress(clock.timeout, started=clock.started, already_said=change.warnings) as progress:

        def show(report: Report) -> None:
            if not (enough and enough(report)):  # then it is the result, which follows at once
                progress.update(report)

        wait = Wait(cluster, change, patience, on_progress=show, on_write=progress.say, enough=enough)
        try:
            return wait.run(clock.left), False
        except KeyboardInterrupt:
            if wait.latest is None:
                raise
            report = wait.latest
    narration.note("Interrupted.")
    return replace(report, state=State.PROGRESSING) if report.state is State.READY else report, True


def print_report(report: Report, output: str | None) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(report.to_dict(), output)
    else:
        print_lines(report_lines(report, sys.stdout, chain=report.state is not State.READY))
