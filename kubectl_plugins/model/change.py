"""What a wait is for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.report import Finding, Report, State, in_order
from kubectl_plugins.support.quoting import ShellCommand

if TYPE_CHECKING:
    from kubectl_plugins.cluster.writing import PlannedWrite, Write
    from kubectl_plugins.model.diff import Diff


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


@dataclass(frozen=True, kw_only=True)
class Change(Awaited):
    """What one write asked for, so that an earlier success is never taken for its result.

    `changed` says whether anything was written. `writes` are those that were made, or after a `dry_run` those that
    would have been. `backup` is the file that has what was saved first.
    """

    changed: bool | None = None
    dry_run: bool = False
    writes: tuple[Write, ...] = field(default=(), repr=False)
    warnings: tuple[Finding, ...] = ()
    backup: Path | None = None

    def due_write(self, snapshot: Snapshot) -> PlannedWrite | None:
        """A write that the caller allowed and that is needed now, such as an approval."""
        return None

    def diff_of_due_write(self, snapshot: Snapshot) -> Diff | None:
        """What that write would bring, if it is an approval."""
        return None

    def first_due_write(self, snapshot: Snapshot) -> PlannedWrite | None:
        """For a dry run, whose own writes aren't in the snapshot: the write that a wait would begin with."""
        return None

    def has_writes_ahead(self, snapshot: Snapshot, report: Report, now: float) -> bool:
        """Whether it cannot finish without a write of ours that isn't due yet."""
        return False

    def report(self, snapshot: Snapshot, now: float) -> Report:
        report = self.assess(snapshot, now)
        known = {finding.code for finding in report.findings}
        warnings = (finding for finding in self.warnings if finding.code not in known)
        return replace(report, changed=self.changed, findings=in_order((*report.findings, *warnings)))


@dataclass(frozen=True, kw_only=True)
class CatalogChange(Change):
    written: Obj = field(repr=False)

    def is_under_way(self, report: Report) -> bool:
        """A catalog that was only just written reads as down until its server has started."""
        return bool(self.changed) or super().is_under_way(report)
