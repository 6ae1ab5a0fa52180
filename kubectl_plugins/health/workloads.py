"""Whether a Deployment, StatefulSet or DaemonSet has rolled out, and if not, which of its Pods says why."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import DAEMON_SET, DEPLOYMENT, POD, REPLICA_SET, STATEFUL_SET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Listing, Snapshot
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import PODS_REFUSED, ROLLOUT_STALLED, SCALED_TO_ZERO
from kubectl_plugins.health.pods import assess_pod
from kubectl_plugins.model.report import Finding, State, worst

_COUNTS = {  # the fields that count its updated and its available Pods
    DEPLOYMENT.name: ("updatedReplicas", "availableReplicas"),
    STATEFUL_SET.name: ("updatedReplicas", "readyReplicas"),
    DAEMON_SET.name: ("updatedNumberScheduled", "numberAvailable"),
}
_REVISION = "deployment.kubernetes.io/revision"


def assess_workload(notes: Assessment, workload: Obj, depth: int, *, may_be_idle: bool = False) -> None:
    """Adds the workload and its Pods as steps, with the deepest cause once."""
    outstanding = _outstanding(workload)
    pods = [(pod, assess_pod(notes, pod)) for pod in _current_pods(notes, workload)]
    findings = list({v.finding.code: v.finding for _, v in reversed(pods) if v.finding}.values())
    if not any(finding.state is State.STUCK for finding in findings):
        findings += _own_faults(notes, workload, may_be_idle)
    state = worst(notes.found(*findings), State.PROGRESSING if outstanding else State.READY)
    wanted = _wanted(workload)
    notes.step(workload, state, outstanding or f"{wanted} of {wanted} {_counted_as(workload)}", depth)
    for pod, verdict in pods:
        notes.step(pod, verdict.state, verdict.message, depth + 1)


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


def _current_pods(notes: Assessment, workload: Obj) -> list[Obj]:
    """The Pods of the latest template: an older one's trouble may be just what this rollout cures."""
    pods = pods_of(notes.snapshot, workload)
    if not _observed(workload):
        return []
    if workload.kind == DEPLOYMENT.name and workload.number("status.replicas") > workload.number(
        "status.updatedReplicas"
    ):
        revision = workload.annotations.get(_REVISION)
        replica_sets = _selected(notes.snapshot, REPLICA_SET, workload)
        older = {each.name for each in replica_sets if each.annotations.get(_REVISION) != revision}
        pods = [pod for pod in pods if _owner(pod) not in older]
    alive = (pod for pod in pods if not pod.deleting and pod.text("status.phase") not in ("Succeeded", "Failed"))
    return sorted(alive, key=lambda pod: pod.name)


def _owner(pod: Obj) -> str:
    return next((owner.text("name") for owner in pod.parts("metadata.ownerReferences")), "")


def _own_faults(notes: Assessment, workload: Obj, may_be_idle: bool) -> list[Finding]:
    kind, name, namespace = workload.kind, workload.name, workload.namespace
    describe = notes.origin.kubectl("describe", kind.lower(), name, namespace=namespace)
    if workload.number("spec.replicas", 1) == 0 and not may_be_idle:
        fix = notes.origin.kubectl("scale", kind.lower(), name, "--replicas=1", namespace=namespace)
        message = f"{kind} {name} is scaled to zero"
        return [SCALED_TO_ZERO.at(workload, message, advice="Scale it up:", fix=fix)]
    if not (_observed(workload) and _outstanding(workload)):
        return []
    if refusal := workload.condition("ReplicaFailure", "True"):
        evidence = refusal.text("message")
        advice = "Change the policy that refuses them, or the pods' settings:"
        if "quota" in evidence:
            advice = "Raise the quota, or give the pods the requests and limits that it demands:"
            describe = notes.origin.kubectl("describe", "resourcequota", namespace=namespace)
        elif "PodSecurity" in evidence:
            advice = "The namespace's pod-security labels forbid them. Relax those, or use another namespace:"
            describe = notes.origin.kubectl("get", "namespace", namespace, "--show-labels")
        message = f"the API server refuses the pods of {kind} {name}"
        return [PODS_REFUSED.at(workload, message, evidence=evidence, advice=advice, fix=describe)]
    if workload.at("spec.paused") is True:
        fix = notes.origin.kubectl("rollout", "resume", kind.lower(), name, namespace=namespace)
        return [ROLLOUT_STALLED.at(workload, f"{kind} {name} is paused", advice="Resume it:", fix=fix)]
    if (progress := workload.condition("Progressing")).text("reason") == "ProgressDeadlineExceeded":
        message = f"{kind} {name} has passed its progress deadline"
        evidence = progress.text("message")
        return [ROLLOUT_STALLED.at(workload, message, evidence=evidence, advice="See what it waits for:", fix=describe)]
    return []
