"""A write, as something to wait for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.baseline import Baseline
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.finding import Finding, Ref, in_order
from kubectl_plugins.model.report import Report

if TYPE_CHECKING:
    from kubectl_plugins.cluster.writing import Write
    from kubectl_plugins.model.plan import PlannedWrite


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
    baselines: Sequence[Baseline] = field(default=(), repr=False)  # of the resources to wait for too
    replaced: frozenset[Ref] = field(default=frozenset(), repr=False)  # the operators that a rollback would return
    consent: Consent = field(default_factory=Consent, repr=False)  # it holds for the writes of the wait too

    def due_write(self, snapshot: Snapshot, report: Report) -> PlannedWrite | None:
        """A write that the caller allowed and that is needed now, such as an approval."""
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
        findings, backup = in_order((*report.findings, *warnings)), str(self.backup) if self.backup else None
        return replace(report, changed=self.changed, backup=backup, findings=findings)


@dataclass(frozen=True, kw_only=True)
class CatalogChange(Change):
    written: Obj = field(repr=False)

    def is_under_way(self, report: Report) -> bool:
        """A catalog that was only just written reads as down until its server has started."""
        return bool(self.changed) or super().is_under_way(report)
