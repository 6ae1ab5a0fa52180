"""The verdict on one cluster of a fleet. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from kubectl_plugins.actions.status.fleet.expectations import Expectation
from kubectl_plugins.actions.status.search import Operators, Search
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.codes import NOT_CREATED_YET, NOT_VISIBLE, OPERATOR_NOT_FOUND
from kubectl_plugins.model.finding import Finding, Ref, in_order, worst
from kubectl_plugins.model.fleet import OPERATOR
from kubectl_plugins.model.identity import Crds, is_same_operator
from kubectl_plugins.model.operand import Operand
from kubectl_plugins.model.report import NodesReport, NotChecked, Report, Summary
from kubectl_plugins.model.summary import summary_of
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.controllers import crds_of, crds_shown_in
from kubectl_plugins.support.errors import NotFound

if TYPE_CHECKING:
    from kubectl_plugins.actions.status.explain.target import Explanation
    from kubectl_plugins.actions.status.nodes import Nodes


@dataclass(frozen=True)
class Inspected(Summary):
    operands: tuple[Operand, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Inspection(Awaited):
    """`known_apis` has, for a name that was asked for, the CRDs that it stands for in other clusters."""

    subject: Search | Explanation | Nodes
    expectations: Sequence[Expectation] = ()
    known_apis: Mapping[str, set[Crds]] = field(default_factory=dict)
    waiting: bool = False
    with_operands: bool = False
    with_certificates: bool = False

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        subject, operands = self.subject, list[Operand]()
        if isinstance(subject, Search):
            found = self._find(subject, snapshot, now)
            reports, findings = self._compared(subject, found)
            findings += self._absence(subject, found, is_expected=bool(findings))
            if not (self.name or self.waiting or self.with_operands):
                findings += subject.leftovers(snapshot)
            gaps: Sequence[NotChecked] = [
                *found.not_checked,
                *(found.resources_not_checked if self.with_operands else ()),
            ]
            operands = found.resources
        else:
            reports, findings, gaps = self._explained(subject, snapshot, now)
        if self.with_certificates and not snapshot.missing:
            from kubectl_plugins.health.operators.certificates import certificate_expiry

            quiet = Assessment(snapshot, now)  # a Secret that we may not read leaves no check undone
            reports = [replace(report, certificate_expiry=certificate_expiry(quiet, report)) for report in reports]
        summary = summary_of(snapshot.origin.context, reports, findings)
        summary = replace(summary, name=self.name, not_checked=tuple(sorted({*gaps})))
        return Inspected(**vars(summary), operands=tuple(operands))

    def _explained(
        self, subject: Explanation | Nodes, snapshot: Snapshot, now: float
    ) -> tuple[list[Report], list[Finding], Sequence[NotChecked]]:
        try:
            report = subject.assess(snapshot, now) if self.waiting else subject.one(snapshot, now)
        except NotFound as absence:
            return [], [OPERATOR_NOT_FOUND.at(Ref(OPERATOR, self.name, self.namespace), absence.message)], ()
        if isinstance(report, NodesReport):
            return list(report.members), list(report.own_findings), report.not_checked
        return [report], [], ()

    def _find(self, search: Search, snapshot: Snapshot, now: float) -> Operators:
        found = search.find(snapshot, now)
        if not found and self.known_apis.get(self.name) and not snapshot.missing:
            listing = replace(search, name="", waiting=False, with_resources=False, detail=Detail.BRIEF).find(
                snapshot, now
            )
            for other in (_with_crds(snapshot, report) for report in listing):
                if self._goes_by(other, self.name):
                    there = replace(search, name=other.name, namespace=other.namespace, engine=other.engine)
                    found += there.find(snapshot, now)
        found[:] = [_with_crds(snapshot, report) for report in found]
        return found

    def _goes_by(self, report: Report, name: str) -> bool:
        return report.name == name or any(is_same_operator(report.crds, crds) for crds in self.known_apis.get(name, ()))

    def _meets(self, report: Report, expected: Expectation) -> bool:
        """With an API group, the name is only what to call it."""
        if expected.namespace not in ("", report.namespace):
            return False
        if expected.api_group:
            return expected.api_group in report.api_groups or (not report.crds and report.name == expected.name)
        return self._goes_by(report, expected.name)

    def _compared(self, search: Search, found: Operators) -> tuple[list[Report], list[Finding]]:
        """The reports, with a finding on those at another version, and a finding for each that is missing."""
        reports, findings = list(found), []
        for expected in self.expectations:
            matches = [index for index, report in enumerate(reports) if self._meets(report, expected)]
            if not matches:
                findings.append(expected.missing(search.scope, _unseen(found)))
            for index in matches:
                report = reports[index]
                if wrong := expected.wrong_version(report):
                    state, all_findings = worst(report.state, wrong.state), in_order([*report.findings, wrong])
                    reports[index] = replace(report, state=state, findings=all_findings)
        return reports, findings

    def _absence(self, search: Search, found: Operators, *, is_expected: bool) -> list[Finding]:
        """That operators may be hidden from us, or that what was asked for isn't there."""
        subject = Ref(OPERATOR, self.name, search.namespace)
        speaks_for_all = not self.name
        is_yet_to_come = self.name and self.waiting and not found.blind_spots
        if (found.blind_spots and speaks_for_all) or (not found and found.may_hide_some and not is_yet_to_come):
            message = f"cannot list {_unseen(found)} in {search.scope}"
            return [
                NOT_VISIBLE.at(subject, message, advice="Ask for that permission, or narrow it with -n or --engine.")
            ]
        if found or is_expected:
            return []
        what = f"operator {self.name}" if self.name else "operator"
        if self.waiting:
            return [NOT_CREATED_YET.at(subject, f"there is no {what} in {search.scope} yet")]
        advice = "To look in every namespace, add -A." if search.namespace else ""
        return (
            [OPERATOR_NOT_FOUND.at(subject, f"there is no {what} in {search.scope}", advice=advice)]
            if self.name
            else []
        )


def _unseen(found: Operators) -> str:
    return found.blind_spots or listed(dict.fromkeys(plural(gap.kind) for gap in found.forbidden))


def _with_crds(snapshot: Snapshot, report: Report) -> Report:
    crds = crds_shown_in(report) or crds_of(snapshot, engines(report.engine)[0], report)
    return replace(report, crds=frozenset(crds))
