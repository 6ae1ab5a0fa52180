"""What to wait for after applying manifests, and which of the rest are due. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.crds import group_of
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.manifests.api import NAME
from kubectl_plugins.engines.manifests.applying.checks import Input
from kubectl_plugins.engines.manifests.applying.due import DueManifests
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import NOT_APPLIED
from kubectl_plugins.model.finding import Finding, State, in_order, worst
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.report import Report, Summary
from kubectl_plugins.model.summary import summary_of
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.controllers import controllers_of, crds_shown_in
from kubectl_plugins.support.quoting import NO_COMMAND


@dataclass(frozen=True)
class RolloutReport(Summary):
    # For each manifest that is yet to be written, what it waits for. One that waits for nothing is due.
    pending: Mapping[Entry, Report | None] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class AppliedManifests(Change):
    name: str = NAME
    namespace: str = ""
    engine: str = ""
    checked: Input = field(repr=False)
    workloads: Sequence[Change] = field(repr=False)

    @property
    def changes(self) -> list[Change | None]:
        """That of each member of its report, once it is written."""
        return [*(entry.change for entry in self._operators), *self.workloads]

    @property
    def _operators(self) -> list[Entry]:
        return [entry for entry in self.checked.entries if entry.applier and entry.is_operator]

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        entries, context = self.checked.entries, snapshot.origin.context
        catalogs = {
            entry: entry.change.report(snapshot, now) for entry in entries if entry.change and not entry.is_operator
        }
        pending = {entry: self._catalog_in_the_way(entry, catalogs) for entry in self._operators if entry.is_pending}
        members = [_report_on(entry, pending.get(entry), snapshot, now) for entry in self._operators]
        members += (change.report(snapshot, now) for change in self.workloads)
        by_type: dict[object, Report | None] = {}
        for entry in (entry for entry in entries if entry.is_custom and entry.is_pending):
            if entry.type not in by_type:
                by_type[entry.type] = _operator_in_the_way(snapshot, entry, members)
            pending[entry] = by_type[entry.type]
        used = {catalog for entry in self._operators for catalog in self.checked.catalogs_of(entry)}
        findings = [
            _held_up(entry, report, f"{entry.manifest.title} doesn't serve")
            for entry, report in catalogs.items()
            if entry not in used and report.cause
        ]
        faults = [fault for entry in entries if entry.is_custom for fault in entry.faults]
        refused = [Report(context, NAME, "", "", State.REFUSED)] if faults else []
        summary = summary_of(context, members, [*findings, *faults])
        unused = [report for entry, report in catalogs.items() if entry not in used]
        state = worst(
            summary.state, *(report.state for report in unused), State.PROGRESSING if pending else State.READY
        )
        return RolloutReport(
            **vars(replace(summary, state=state, parts=(*members, *unused, *refused))), pending=pending
        )

    def _catalog_in_the_way(self, entry: Entry, catalogs: Mapping[Entry, Report]) -> Report | None:
        """One that is installed and unchanged may well work without its catalog."""
        needed = (catalog for catalog in self.checked.catalogs_of(entry) if entry.is_changed or catalog.is_changed)
        return next((catalogs[catalog] for catalog in needed if catalogs[catalog].state is not State.READY), None)

    def due_write(self, snapshot: Snapshot, report: Report) -> PlannedWrite | None:
        """All operators of a namespace share their plans, so all are written before any is approved."""
        assert isinstance(report, RolloutReport)
        if due := [entry for entry, obstacle in report.pending.items() if not obstacle]:
            return DueManifests(self.checked, due)
        unsettled = {entry.place for entry in report.pending if entry.is_operator}
        members = zip(self.changes, report.members, strict=True)
        ready = ((change, member) for change, member in members if change and change.namespace not in unsettled)
        return next(filter(None, (change.due_write(snapshot, member) for change, member in ready)), None)

    def has_writes_ahead(self, snapshot: Snapshot, report: Report, now: float) -> bool:
        """A catalog that no operator waits for is waited for all the same."""
        assert isinstance(report, RolloutReport)
        members = zip(self.changes, report.members, strict=True)
        catalogs = (part for part in report.parts[len(report.members) :] if part.state is not State.REFUSED)
        return (
            bool(report.pending)
            or any(catalog.state is not State.READY for catalog in catalogs)
            or any(change and change.has_writes_ahead(snapshot, member, now) for change, member in members)
        )

    def is_under_way(self, report: Report) -> bool:
        return True  # each member answers for itself

    def conclude(self, report: Report) -> Report:
        """Names the resources that were never written."""
        waiting: dict[object, list[Entry]] = {}
        pending = report.pending if isinstance(report, RolloutReport) else {}
        for entry in (entry for entry in pending if entry.is_custom and entry.is_pending):
            waiting.setdefault(entry.type, []).append(entry)
        findings = []
        for entries in waiting.values():
            obstacle, titles = pending[entries[0]], listed((entry.manifest.title for entry in entries), 3)
            why = f"{titles} was not applied" + (f", because {obstacle.name} isn't ready" if obstacle else "")
            findings.append(
                replace(_held_up(entries[0], obstacle or report, why), evidence="", advice="", fix=NO_COMMAND)
            )
        return replace(report, findings=in_order([*report.findings, *findings]))


def _report_on(entry: Entry, catalog: Report | None, snapshot: Snapshot, now: float) -> Report:
    if entry.change:
        return entry.change.report(snapshot, now)
    assert entry.applier
    name, namespace = entry.applier.identify(entry.object)
    findings = entry.faults
    if catalog and catalog.cause:
        findings = (_held_up(entry, catalog, f"it is not applied while catalog {catalog.name} doesn't serve"),)
    state = worst(State.PROGRESSING, *(finding.state for finding in findings))
    engine, context = entry.applier.engine, snapshot.origin.context
    return Report(context, name or entry.object.name, namespace, engine, state, findings=findings, changed=False)


def _operator_in_the_way(snapshot: Snapshot, entry: Entry, members: Sequence[Report]) -> Report | None:
    """Of a resource. An operator whose CRDs aren't known yet may be the one."""
    unready = [member for member in members if member.state is not State.READY]
    if unready and entry.kind and entry.is_served:
        owners = controllers_of(snapshot, engines(), entry.kind.resource).users
        if owners and {owner.operator.namespace for owner in owners}.isdisjoint(member.namespace for member in members):
            return None
    if serving := [member for member in members if entry.manifest.group in map(group_of, crds_shown_in(member))]:
        return next((member for member in serving if member in unready), None)
    suspects = (
        member
        for member in unready
        if member.state is State.PROGRESSING or not (crds_shown_in(member) or entry.is_served)
    )
    return next(suspects, None)


def _held_up(entry: Entry, by: Report, what: str) -> Finding:
    cause = by.cause or NOT_APPLIED.at(entry.object, "time ran out")
    finding = NOT_APPLIED.at(
        entry.object, f"{what}: {cause.message}", evidence=cause.evidence, advice=cause.advice, fix=cause.fix
    )
    return entry.manifest.located(replace(finding, state=by.state, retried=cause.retried))
