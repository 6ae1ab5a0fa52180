"""What set-targets and repair wait for: status, annotations, copies, permissions and rollouts all match the spec."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.kinds import NAME
from kubectl_plugins.engines.olm.api.operatorgroup import describe_targets
from kubectl_plugins.engines.olm.groups import drift
from kubectl_plugins.engines.olm.groups.copies import stale_copies
from kubectl_plugins.engines.olm.groups.judge import drift_of
from kubectl_plugins.engines.olm.groups.members import Member, members_of
from kubectl_plugins.engines.olm.groups.reconcile import ReconcileCopies
from kubectl_plugins.engines.olm.groups.repair import RepairPlan
from kubectl_plugins.engines.olm.groups.scope import GroupScope
from kubectl_plugins.engines.olm.groups.set_targets import TargetsDiff
from kubectl_plugins.engines.olm.status.csv import CsvContext, assess_csv
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import DELETED, SUPERSEDED
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.quoting import ShellCommand

_STEPS = {
    "Copies": (drift.COPY_MISSING, drift.COPY_STALE, drift.COPY_BLOCKED),
    "Permissions": (codes.MISSING_ACCESS, drift.STALE_ACCESS, drift.LEFTOVER_CLUSTER_ACCESS, drift.ACCESS_EDITED),
}
_DRIFT = {cause.code for cause in (*_STEPS["Copies"], *_STEPS["Permissions"], drift.MEMBER_OUT_OF_DATE)}


@dataclass(frozen=True, kw_only=True)
class GroupChange(Change):
    """Ready means that OLM has done all it will. What it never repairs stays in the report, as warnings."""

    group: Obj  # as we left it; empty for a namespace that has none
    diff: TargetsDiff | None = None  # of set-targets
    repair: RepairPlan | None = None
    _marked: set[str] = field(default_factory=set)  # uids of copies

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now, Detail.BRIEF)
        scope = GroupScope(assessment.snapshot, self.namespace)
        if assessment.found(self._overtaken(scope)) is not State.FAILED:
            _assess_scope(assessment, scope, self.group)
        for gap in scope.not_checked:
            assessment.need(Listing(gap=Gap(gap.reason)), gap.kind, gap.namespace)
        return assessment.report(self.name, self.namespace, NAME)

    def _overtaken(self, scope: GroupScope) -> Finding | None:
        if not (self.group and scope.groups.seen):
            return None
        live, who = scope.groups.named(self.group.name), f"OperatorGroup {self.group.name}"
        if live.uid != self.group.uid:
            return DELETED.at(self.group, f"{who} was deleted")
        if _choice(live) != _choice(self.group):
            message = f"someone else has changed the targets of {who}"
            return SUPERSEDED.at(live, message, advice="See them:", fix=scope.command("describe"))
        return None

    def due_write(self, snapshot: Snapshot, report: Report) -> PlannedWrite | None:
        """Once a group targets only its own namespace, OLM overlooks its old copies until something edits them."""
        scope = GroupScope(snapshot, self.namespace)
        stale = (copy for name in scope.copies for copy in stale_copies(scope, name))
        due = [copy for copy in stale if copy.uid not in self._marked] if scope.targets == {self.namespace} else []
        return ReconcileCopies(due, self._marked) if due and not self._overtaken(scope) else None

    def conclude(self, report: Report) -> Report:
        """A warning that OLM won't repair means that something still has to change."""
        left = [
            replace(finding, state=State.STUCK) if finding.code in _DRIFT else finding for finding in report.findings
        ]
        if report.state is not State.READY or tuple(left) == report.findings:
            return report
        return replace(report, state=State.STUCK, findings=tuple(left))

    def resume_command(self, origin: Origin) -> ShellCommand:
        return origin.plugin(
            "op-groups", "repair", *filter(None, [self.group.name]), "--wait", namespace=self.namespace
        )


def _choice(group: Obj) -> tuple[set[str], Obj]:
    return set(group.texts("spec.targetNamespaces")), group.part("spec.selector")


def _assess_scope(assessment: Assessment, scope: GroupScope, group: Obj) -> None:
    members = members_of(scope)
    findings = [drifted.finding for drifted in drift_of(scope, members)]
    assessment.found(*(finding for finding in findings if not finding.retried))
    caught_up = scope.is_current or not group
    if group:
        words = f"{'targets' if caught_up else 'waiting for OLM to target'} {describe_targets(scope.targets)}"
        assessment.step(Ref.to(group), State.READY if caught_up else State.PROGRESSING, words)
    for member in members:
        _assess_member(assessment, member)
    judged = caught_up and all(member.is_active or member.is_leaving for member in members)
    for title, causes in _STEPS.items():
        relevant = [finding for finding in findings if finding.code in {cause.code for cause in causes}]
        if pending := next(
            (finding.message for finding in relevant if finding.retried), "" if judged else "waiting for OLM"
        ):
            assessment.step(Ref(title, ""), State.PROGRESSING, pending, 1)
        elif relevant:  # no amount of waiting helps, so the finding decides
            assessment.step(Ref(title, ""), State.STUCK, relevant[0].summary, 1, counts=False)
        else:
            assessment.step(Ref(title, ""), State.READY, "match the targets", 1)


def _assess_member(assessment: Assessment, member: Member) -> None:
    subject = Ref.to(member.csv)
    if member.fault:
        assessment.step(subject, State.STUCK, member.fault.summary, 1)
    elif not member.is_active and not member.is_leaving:
        assessment.step(subject, State.PROGRESSING, "waiting for OLM to give it the targets", 1)
    else:  # with no targets given, it leaves the permissions to us, who know whether OLM is still granting them
        assess_csv(assessment, member.csv, CsvContext(member.scope.members, member.scope.group), 1)
