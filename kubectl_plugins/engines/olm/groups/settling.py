"""What set-targets and repair wait for: status, annotations, copies, rights and rollouts all match the spec."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Gap, Listing, Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.csv_health import Surroundings, assess_csv
from kubectl_plugins.engines.olm.groups import drift
from kubectl_plugins.engines.olm.groups.copies import stale_copies
from kubectl_plugins.engines.olm.groups.home import Home
from kubectl_plugins.engines.olm.groups.judge import drift_of
from kubectl_plugins.engines.olm.groups.members import Member, members_of
from kubectl_plugins.engines.olm.groups.waking import wake_copies
from kubectl_plugins.engines.olm.kinds import ENGINE_NAME
from kubectl_plugins.engines.olm.targets import describe_targets
from kubectl_plugins.plans.assessment import Assessment, Detail
from kubectl_plugins.plans.causes import DELETED, SUPERSEDED
from kubectl_plugins.plans.change import Change, PendingWrite
from kubectl_plugins.plans.report import Finding, Ref, Report, State

_STEPS = {
    "Copies": (drift.COPY_MISSING, drift.COPY_STALE, drift.COPY_BLOCKED),
    "Rights": (codes.MISSING_ACCESS, drift.STALE_ACCESS, drift.LEFTOVER_CLUSTER_ACCESS, drift.ACCESS_EDITED),
}
_DRIFT = {cause.code for cause in (*_STEPS["Copies"], *_STEPS["Rights"], drift.MEMBER_OUT_OF_DATE)}


@dataclass(frozen=True, kw_only=True)
class Settling(Change):
    """Ready means that OLM has done all it will. What it never mends stays in the report, as warnings."""

    group: Obj  # as we left it; empty for a namespace that has none
    _woken: set[str] = field(default_factory=set)  # uids of copies

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        notes = Assessment(snapshot, now, Detail.BRIEF)
        home = Home(notes.snapshot, self.namespace)
        if notes.found(self._overtaken(home)) is not State.FAILED:
            _assess_home(notes, home, self.group)
        for gap in home.not_checked:
            notes.need(Listing(gap=Gap(gap.reason)), gap.kind, gap.namespace)
        return notes.report(self.name, self.namespace, ENGINE_NAME)

    def _overtaken(self, home: Home) -> Finding | None:
        if not (self.group and home.groups.seen):
            return None
        live, who = home.groups.named(self.group.name), f"OperatorGroup {self.group.name}"
        if live.uid != self.group.uid:
            return DELETED.at(self.group, f"{who} was deleted")
        if _choice(live) != _choice(self.group):
            message = f"someone else has changed the targets of {who}"
            return SUPERSEDED.at(live, message, advice="See them:", fix=home.command("describe"))
        return None

    def due_write(self, snapshot: Snapshot) -> PendingWrite | None:
        """Once a group targets only its own namespace, OLM overlooks its old copies until something edits them."""
        home = Home(snapshot, self.namespace)
        stale = (copy for name in home.copies for copy in stale_copies(home, name))
        due = [copy for copy in stale if copy.uid not in self._woken] if home.targets == {self.namespace} else []

        def write(writer: Writer) -> None:
            self._woken.update(copy.uid for copy in due)
            wake_copies(writer, due)

        return write if due and not self._overtaken(home) else None

    def resume_command(self, origin: Origin) -> str:
        return origin.plugin(
            "op-groups", "repair", *filter(None, [self.group.name]), "--wait", namespace=self.namespace
        )


def _choice(group: Obj) -> tuple[set[str], Obj]:
    return set(group.texts("spec.targetNamespaces")), group.part("spec.selector")


def _assess_home(notes: Assessment, home: Home, group: Obj) -> None:
    members = members_of(home)
    findings = [each.finding for each in drift_of(home, members)]
    notes.found(*(finding for finding in findings if not finding.retried))
    caught_up = home.is_current or not group
    if group:
        words = f"{'targets' if caught_up else 'waiting for OLM to target'} {describe_targets(home.targets)}"
        notes.step(Ref.to(group), State.READY if caught_up else State.PROGRESSING, words)
    for member in members:
        _assess_member(notes, member)
    judged = caught_up and all(member.is_active or member.is_leaving for member in members)
    for title, causes in _STEPS.items():
        its = [finding for finding in findings if finding.code in {cause.code for cause in causes}]
        if pending := next(
            (finding.message for finding in its if finding.retried), "" if judged else "waiting for OLM"
        ):
            notes.step(Ref(title, ""), State.PROGRESSING, pending, 1)
        elif its:  # no amount of waiting helps, so the finding decides
            notes.step(Ref(title, ""), State.STUCK, its[0].summary, 1, counts=False)
        else:
            notes.step(Ref(title, ""), State.READY, "match the targets", 1)


def _assess_member(notes: Assessment, member: Member) -> None:
    subject = Ref.to(member.csv)
    if member.fault:
        notes.step(subject, State.STUCK, member.fault.summary, 1)
    elif not member.is_active and not member.is_leaving:
        notes.step(subject, State.PROGRESSING, "waiting for OLM to give it the targets", 1)
    else:  # with no targets given, it leaves the rights to us, who know whether OLM is still granting them
        assess_csv(notes, member.csv, Surroundings(member.home.members, member.home.group), 1)


def concluded(report: Report) -> Report:
    """Once the waiting is over, a warning that OLM won't mend means that something still has to change."""
    left = [replace(f, state=State.STUCK) if f.code in _DRIFT else f for f in report.findings]
    if report.state is not State.READY or tuple(left) == report.findings:
        return report
    return replace(report, state=State.STUCK, findings=tuple(left))
