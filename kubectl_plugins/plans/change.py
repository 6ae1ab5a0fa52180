"""What a wait is for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.plans.assessment import in_order
from kubectl_plugins.plans.report import Finding, Report

PendingWrite = Callable[[Writer], object]


@dataclass(frozen=True, kw_only=True)
class Change(ABC):
    """What one write asked for, so that an earlier success is never taken for its result.

    `changed` says whether anything was written; it is None for a wait that only looks.
    """

    name: str
    namespace: str
    engine: str
    changed: bool | None = None
    warnings: tuple[Finding, ...] = ()

    @abstractmethod
    def assess(self, snapshot: Snapshot, now: float) -> Report:
        """The pure verdict. `now` is in seconds since the epoch."""

    def due_write(self, snapshot: Snapshot) -> PendingWrite | None:
        """A write that the caller allowed and that is needed now, such as an approval."""
        return None

    def rehearsed_write(self, writer: Writer) -> PendingWrite | None:
        """For a dry run: the write that a wait would begin with."""
        return None

    def resume_command(self, origin: Origin) -> str:
        return origin.plugin("op-install", self.name, "--wait", namespace=self.namespace)

    def report(self, snapshot: Snapshot, now: float) -> Report:
        report = self.assess(snapshot, now)
        known = {finding.code for finding in report.findings}
        warnings = (finding for finding in self.warnings if finding.code not in known)
        return replace(report, changed=self.changed, findings=in_order((*report.findings, *warnings)))
