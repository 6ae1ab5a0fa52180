"""What a wait is for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.quoting import ShellCommand


@dataclass(frozen=True, kw_only=True)
class Awaited(ABC):
    """Anything that the wait loop can judge."""

    name: str
    namespace: str
    engine: str

    @abstractmethod
    def assess(self, snapshot: Snapshot, now: float) -> Report:
        """The pure verdict. `now` is in seconds since the epoch."""

    def report(self, snapshot: Snapshot, now: float) -> Report:
        return self.assess(snapshot, now)

    def is_under_way(self, report: Report) -> bool:
        """Whether a caller who doesn't wait may leave the rest to the cluster."""
        return report.state is State.PROGRESSING

    def conclude(self, report: Report) -> Report:
        """The verdict once the waiting is over."""
        return report

    def resume_command(self, origin: Origin) -> ShellCommand:
        return origin.plugin("op-install", self.name, "--wait", namespace=self.namespace)
