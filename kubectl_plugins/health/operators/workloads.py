"""Whether a Deployment, StatefulSet or DaemonSet has rolled out, and if not, which of its Pods says why."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import DAEMON_SET, DEPLOYMENT, POD, REPLICA_SET, STATEFUL_SET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment, Verdict, gravest
from kubectl_plugins.health.codes import ROLLOUT_STALLED, SCALED_TO_ZERO
from kubectl_plugins.health.operators.admission import last_refusal, pods_refused
from kubectl_plugins.health.operators.claims import PROVISIONER, awaited_claims
from kubectl_plugins.health.operators.deleted_claims import deleted_claims
from kubectl_plugins.health.operators.evictions import assess_evictions
from kubectl_plugins.health.operators.leader import assess_leader, lock_holding_up
from kubectl_plugins.health.operators.logs import Log, running_logs
from kubectl_plugins.health.operators.pods import assess_pod, has_ended, running_since
from kubectl_plugins.health.operators.remedies import NO_REMEDIES, Remedies, scale_up
from kubectl_plugins.health.operators.tokens import rejected_token
from kubectl_plugins.health.operators.watches import assess_watches
from kubectl_plugins.model.finding import Finding, State, worst
from kubectl_plugins.ownership.marks import REVISION
from kubectl_plugins.ownership.provisioners import provisioners_named
from kubectl_plugins.ownership.sharing import has_claims

_COUNTS = {  # the fields that count its updated and its available Pods
    DEPLOYMENT.name: ("updatedReplicas", "availableReplicas"),
    STATEFUL_SET.name: ("updatedReplicas", "readyReplicas"),
    DAEMON_SET.name: ("updatedNumberScheduled", "numberAvailable"),
}
_MOST_LOGS = 3  # of a workload's Pods


class Rollout(NamedTuple):
    workload: Obj
    pods: list[Obj]  # the current ones
    is_complete: bool
    logs: Mapping[str, list[Log]]  # of the first few Pods, by name

    @property
    def is_idle(self) -> bool:
        return self.is_complete and not _wanted(self.workload)

    @property
    def last_change(self) -> float:
        """When it last had a Pod start, or an old one go."""
        moments = (condition.time("lastUpdateTime") or 0.0 for condition in self.workload.parts("status.conditions"))
        return max([0.0, *moments, *map(running_since, self.pods)])


def assess_workload(
    assessment: Assessment, workload: Obj, depth: int, *, may_be_idle: bool = False, remedies: Remedies = NO_REMEDIES
) -> Rollout:
    """Adds the workload, its Pods and its Lease as steps, with the deepest cause once."""
    listing = _selected(assessment.snapshot, POD, workload)
    assessment.check(listing, POD, workload.namespace)
    current, old = _by_template(assessment, workload)
    pods, wanted = [pod for pod in current if not has_ended(pod)], _wanted(workload)
    outstanding = _outstanding(workload) or ("no Pod runs" if wanted and listing.seen and not pods else "")
    logs = {pod.name: running_logs(assessment, pod) for pod in pods[:_MOST_LOGS]}
    verdicts = [_assess_with_logs(assessment, pod, logs.get(pod.name, []), remedies) for pod in pods]
    findings = list(
        {verdict.finding.code: verdict.finding for verdict in reversed(verdicts) if verdict.finding}.values()
    )
    if token := rejected_token(assessment, pods, logs):
        findings = [token] if token.state is State.STUCK else [*findings, token]
    findings += filter(None, [assess_evictions(assessment, workload, current, wanted)])
    if not any(finding.state is State.STUCK for finding in findings):
        locks = (lock_holding_up(assessment, pod, old) for pod in pods)
        findings += list(filter(None, locks))[:1] or _own_faults(assessment, workload, may_be_idle)
    state = worst(assessment.found(*findings), State.PROGRESSING if outstanding else State.READY)
    assessment.found(*deleted_claims(assessment.aside, [*pods, *old]))
    if state is State.READY and not wanted:
        assessment.step(workload, State.UNKNOWN, "has no Pod", depth, counts=False)
    else:
        assessment.step(workload, state, outstanding or f"{wanted} of {wanted} {_counted_as(workload)}", depth)
    for pod, verdict in zip(pods, verdicts, strict=True):
        assessment.step(pod, verdict.state, verdict.message, depth + 1)
    if pods and state is State.READY:
        assess_leader(assessment, workload, pods, logs, depth + 1)
    return Rollout(workload, pods, is_complete=state is State.READY, logs=logs)


def rollout_verdict(assessment: Assessment, workload: Obj) -> Verdict:
    """By the workload alone, for one that is no operator. Its Pods are judged by themselves."""
    if fault := next(iter(_own_faults(assessment, workload, may_be_idle=True)), None):
        return Verdict(State.STUCK, _outstanding(workload), fault)
    if outstanding := _outstanding(workload):
        return Verdict(State.PROGRESSING, outstanding)
    return Verdict(State.READY, f"{_wanted(workload)} of {_wanted(workload)} {_counted_as(workload)}")


def fault_of(assessment: Assessment, workload: Obj) -> Finding | None:
    """Of one that something else depends on, such as a provisioner."""
    assess_workload(apart := assessment.quietly, workload, 0)
    return apart.cause


def assess_pod_with_storage(assessment: Assessment, pod: Obj, remedies: Remedies = NO_REMEDIES) -> Verdict:
    claims = (claim for found in awaited_claims(assessment, pod).values() for claim in found)
    return behind_a_provisioner(assessment, claims) or assess_pod(assessment, pod, remedies)


def behind_a_provisioner(assessment: Assessment, claims: Iterable[Obj]) -> Verdict | None:
    """One that has claims itself is left out, since it may be what waits for these."""
    for claim in (claim for claim in claims if claim.text("status.phase") == "Pending"):
        name = claim.annotations.get(PROVISIONER)
        for workload in provisioners_named(assessment.aside, name) if name else ():
            if not has_claims(workload) and (fault := fault_of(assessment, workload)):
                where = f"{workload.kind} {workload.name} in {workload.namespace}"
                message = f"claim {claim.name} waits for its provisioner {name}, and {where} doesn't work"
                return Verdict(State.STUCK, "waiting for its provisioner", fault.behind(message))
    return None


def _assess_with_logs(assessment: Assessment, pod: Obj, logs: list[Log], remedies: Remedies) -> Verdict:
    """What a controller says now is nearer the cause than how its last run ended."""
    verdict = assess_pod_with_storage(assessment, pod, remedies)
    said = [log_verdict for log in logs if (log_verdict := assess_watches(assessment, log, remedies))]
    return gravest([*(log_verdict for log_verdict in said if log_verdict.state is State.STUCK), verdict, *said])


def _wanted(workload: Obj) -> int:
    if workload.kind == DAEMON_SET.name:
        return workload.number("status.desiredNumberScheduled")
    return workload.number("spec.replicas", 1)


def _counted_as(workload: Obj) -> str:
    return "ready" if workload.kind == STATEFUL_SET.name else "available"


def _outstanding(workload: Obj) -> str:
    """What the rollout still waits for. Empty once it is complete."""
    if workload.deleting:
        return "being deleted"
    if not _observed(workload):
        return "waiting for the rollout to start"
    wanted = _wanted(workload)
    updated, available = (workload.number(f"status.{count}") for count in _COUNTS[workload.kind])
    if workload.kind == DEPLOYMENT.name:
        if (old := workload.number("status.replicas") - updated) > 0:
            return f"{updated} of {wanted} updated, {old} old still running"
        return f"{available} of {wanted} available" if min(updated, available) < wanted else ""
    if available < wanted:
        return f"{available} of {wanted} {_counted_as(workload)}"
    to_update = wanted - workload.number("spec.updateStrategy.rollingUpdate.partition")
    by_hand = workload.text("spec.updateStrategy.type") == "OnDelete"
    return f"{updated} of {to_update} updated" if updated < to_update and not by_hand else ""


def _observed(workload: Obj) -> bool:
    return workload.number("status.observedGeneration", -1) >= workload.number("metadata.generation")


def pods_of(snapshot: Snapshot, workload: Obj) -> list[Obj]:
    """Its selector can match other workloads' Pods too."""
    return [pod for pod in _selected(snapshot, POD, workload) if _owner(pod) in ("", _expected_owner(workload, pod))]


def _expected_owner(workload: Obj, pod: Obj) -> str:
    through_replica_set = workload.kind == DEPLOYMENT.name
    return f"{workload.name}-{pod.labels.get('pod-template-hash')}" if through_replica_set else workload.name


def _selected(snapshot: Snapshot, kind: Kind, workload: Obj) -> Listing:
    try:
        selector = Selector.from_object(workload.part("spec.selector"))
    except ValueError:
        return Listing()
    return (
        snapshot.list(kind, workload.namespace, labels=selector, metadata_only=kind != POD) if selector else Listing()
    )


def _by_template(assessment: Assessment, workload: Obj) -> tuple[list[Obj], list[Obj]]:
    """The Pods of the latest template, and the older ones that run. Their trouble may be what this rollout cures."""
    pods = sorted((pod for pod in pods_of(assessment.snapshot, workload) if not pod.deleting), key=lambda pod: pod.name)
    if not _observed(workload):
        return [], []
    older: set[str] = set()
    is_mixed = workload.number("status.replicas") > workload.number("status.updatedReplicas")
    if workload.kind == DEPLOYMENT.name and (is_mixed or len(set(map(_owner, pods))) > 1):
        revision = workload.annotations.get(REVISION)
        replica_sets = _selected(assessment.snapshot, REPLICA_SET, workload)
        older = {replica_set.name for replica_set in replica_sets if replica_set.annotations.get(REVISION) != revision}
    return [pod for pod in pods if _owner(pod) not in older], [
        pod for pod in pods if _owner(pod) in older and not has_ended(pod)
    ]


def _owner(pod: Obj) -> str:
    return next((owner.text("name") for owner in pod.parts("metadata.ownerReferences")), "")


def _lacks_pods(workload: Obj) -> bool:
    count = "status.currentNumberScheduled" if workload.kind == DAEMON_SET.name else "status.replicas"
    return workload.number(count) < _wanted(workload)


def _own_faults(assessment: Assessment, workload: Obj, may_be_idle: bool) -> list[Finding]:
    kind, name, namespace = workload.kind, workload.name, workload.namespace
    describe = assessment.origin.kubectl("describe", kind.lower(), name, namespace=namespace)
    if workload.number("spec.replicas", 1) == 0 and not may_be_idle:
        message, fix = f"{kind} {name} is scaled to zero", scale_up(assessment.origin, workload)
        return [SCALED_TO_ZERO.at(workload, message, advice="Scale it up:", fix=fix)]
    if not (_observed(workload) and _outstanding(workload)):
        return []
    if refusal := workload.condition("ReplicaFailure", "True"):
        return [pods_refused(assessment.origin, workload, refusal.text("message"))]
    if (refusal := workload.condition("Progressing", "False")).text("reason") == "ReplicaSetCreateError":
        return [pods_refused(assessment.origin, workload, refusal.text("message"))]
    if kind != DEPLOYMENT.name and _lacks_pods(workload) and (error := last_refusal(assessment, workload)):
        return [pods_refused(assessment.origin, workload, error)]
    if workload.at("spec.paused") is True:
        fix = assessment.origin.kubectl("rollout", "resume", kind.lower(), name, namespace=namespace)
        return [ROLLOUT_STALLED.at(workload, f"{kind} {name} is paused", advice="Resume it:", fix=fix)]
    if (progress := workload.condition("Progressing")).text("reason") == "ProgressDeadlineExceeded":
        message = f"{kind} {name} has passed its progress deadline"
        evidence = progress.text("message")
        return [ROLLOUT_STALLED.at(workload, message, evidence=evidence, advice="See what it waits for:", fix=describe)]
    return []
