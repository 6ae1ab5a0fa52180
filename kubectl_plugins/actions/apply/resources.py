"""How the custom resources and Jobs of the input fare. Pure."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from kubectl_plugins.actions.verdicts.resources import ResourceVerdict, Verdicts
from kubectl_plugins.cluster.kinds import CRD, JOB, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import as_stored
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment, Detail, Verdict
from kubectl_plugins.health.operators.jobs import fault_without_pods, job_fault
from kubectl_plugins.health.resources.verdict import Judged, own_verdict
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.codes import DELETED, NOT_READY_YET, as_warning
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.report import Report


@dataclass(frozen=True, kw_only=True)
class AppliedResources(Awaited):
    """Ready once each resource is, and each Job has succeeded. A kind that has no status cannot be waited for."""

    name: str = "the resources"
    namespace: str = ""
    engine: str = ""
    written: Sequence[tuple[Kind, Obj]] = field(repr=False)

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now, Detail.EVENTS)
        everything = list(self._judged(assessment, Verdicts(assessment.quietly)))
        ready = Counter(judged.kind.name for judged in everything if judged.verdict.state is State.READY)
        for kind, count in ready.items():
            assessment.step(Ref(kind, f"({count})"), State.READY, "complete" if kind == JOB.name else "ready")
        if not self.written:
            assessment.step(Ref("Manifest", ""), State.READY, "has no resource to wait for")
        unready = [judged for judged in everything if judged.verdict.state is not State.READY]
        unready.sort(key=lambda judged: (_has_no_status(judged), judged.verdict.state is not State.STUCK))
        for judged in unready:
            _note(assessment, judged)
        return assessment.report(self.name, self.namespace, self.engine)

    def failing(self, snapshot: Snapshot, now: float) -> list[Finding]:
        """Warnings for those whose own status says so already."""
        verdicts = [judged.verdict for judged in self._judged(Assessment(snapshot, now, Detail.BRIEF), None)]
        failures = (verdict.finding for verdict in verdicts if verdict.state in (State.STUCK, State.FAILED))
        return [as_warning(finding) for finding in failures if finding]

    def _judged(self, assessment: Assessment, verdicts: Verdicts | None) -> Iterator[Judged]:
        """With no `verdicts`, by their status alone."""
        groups = defaultdict(list)
        for kind, item in self.written:
            groups[as_stored(assessment.snapshot, kind), item.namespace].append(item)
        for (kind, namespace), items in groups.items():
            found = assessment.snapshot.list(kind, namespace, with_managers=True)
            if not assessment.need(found, kind.name, namespace):
                continue
            live = {resource.uid: resource for resource in found}
            crd = Obj() if kind == JOB else assessment.snapshot.list(CRD, name=kind.resource).first
            for item in items:
                current = live.get(item.uid, Obj())
                if not current or current.number("metadata.generation") < item.number("metadata.generation"):
                    assessment.step(item, assessment.found(_not_there(item, current)), "not as applied")
                elif kind == JOB:
                    yield Judged(kind, current, _of_job(assessment, current))
                else:
                    own = own_verdict(assessment.snapshot, kind, crd, current)
                    yield Judged(kind, current, _as_step(verdicts.on(kind, current)) if verdicts else own)


def _not_there(item: Obj, current: Obj) -> Finding:
    if current:
        return NOT_READY_YET.at(item, f"the change to {item.kind} {item.name} doesn't show yet")
    return replace(DELETED.at(item, f"{item.kind} {item.name} was deleted while we waited"), state=State.UNKNOWN)


def _of_job(assessment: Assessment, job: Obj) -> Verdict:
    if job.condition("Complete", "True"):
        return Verdict(State.READY, "complete")
    if job.condition("Failed", "True") and (
        fault := job_fault(assessment, job) or fault_without_pods(assessment, job, ())
    ):
        return Verdict(State.FAILED, "failed", replace(fault, state=State.FAILED))
    if fault := job_fault(assessment, job):
        return Verdict(State.STUCK, fault.summary, replace(fault, retried=True))  # it has tries left
    return Verdict(State.PROGRESSING, "running")


def _has_no_status(judged: Judged) -> bool:
    return judged.verdict.state is State.UNKNOWN and not judged.resource.part("status")


def _as_step(verdict: ResourceVerdict) -> Verdict:
    """One that we can say nothing of is left to its own status."""
    if verdict.state in (State.READY, State.UNKNOWN) or not verdict.findings:
        return verdict.own if verdict.own.state is not State.READY else Verdict(State.READY, verdict.own.message)
    return Verdict(verdict.state, verdict.findings[0].summary, verdict.findings[0])


def _note(assessment: Assessment, judged: Judged) -> None:
    resource, (state, message, finding) = judged.resource, judged.verdict[:3]
    if _has_no_status(judged):
        assessment.step(resource, State.READY, "has no status to wait for")
        return
    title = f"{resource.kind} {resource.name}"
    finding = finding or replace(NOT_READY_YET.at(resource, f"{title} is not ready: {message}"), state=state)
    assessment.found(
        finding if resource.name in finding.message else replace(finding, message=f"{title}: {finding.message}")
    )
    assessment.step(resource, state, message)
