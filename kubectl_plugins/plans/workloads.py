"""Whether a Deployment has rolled out, and if not, which of its Pods says why."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import POD, REPLICA_SET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Listing, Snapshot
from kubectl_plugins.plans.assessment import Assessment
from kubectl_plugins.plans.causes import Cause
from kubectl_plugins.plans.pods import assess_pod, containers
from kubectl_plugins.plans.report import Finding, State, worst

PODS_REFUSED = Cause("PodsRefused", "pods refused")
ROLLOUT_STALLED = Cause("RolloutStalled", "rollout stalled")
SCALED_TO_ZERO = Cause("ScaledToZero", "scaled to zero")
_REVISION = "deployment.kubernetes.io/revision"


def assess_deployment(notes: Assessment, deployment: Obj, depth: int, *, may_be_idle: bool = False) -> None:
    """Adds the Deployment and its Pods as steps, with the deepest cause once."""
    outstanding = _outstanding(deployment)
    pods = [(pod, assess_pod(notes, pod)) for pod in _current_pods(notes, deployment)]
    notes.restarts.update((pod.uid, sum(c.number("restartCount") for c in containers(pod))) for pod, _ in pods)
    findings = list({v.finding.code: v.finding for _, v in reversed(pods) if v.finding}.values())
    if not any(finding.state is State.STUCK for finding in findings):
        findings += _own_faults(notes, deployment, may_be_idle)
    state = worst(notes.found(*findings), State.PROGRESSING if outstanding else State.READY)
    wanted = deployment.number("spec.replicas", 1)
    notes.step(deployment, state, outstanding or f"{wanted} of {wanted} available", depth)
    for pod, verdict in pods:
        notes.step(pod, verdict.state, verdict.message, depth + 1)


def _outstanding(deployment: Obj) -> str:
    """What the rollout still waits for. Empty once it is complete."""
    wanted = deployment.number("spec.replicas", 1)
    total, updated, available = (
        deployment.number(f"status.{count}") for count in ("replicas", "updatedReplicas", "availableReplicas")
    )
    if deployment.deleting:
        return "being deleted"
    if not _observed(deployment):
        return "waiting for the rollout to start"
    if total > updated:
        return f"{updated} of {wanted} updated, {total - updated} old still running"
    if min(updated, available) < wanted:
        return f"{available} of {wanted} available"
    return ""


def _observed(deployment: Obj) -> bool:
    return deployment.number("status.observedGeneration", -1) >= deployment.number("metadata.generation")


def pods_of(snapshot: Snapshot, deployment: Obj) -> list[Obj]:
    """Its selector can match other workloads' Pods too."""
    return [
        pod
        for pod in _selected(snapshot, POD, deployment)
        if _owner(pod) in ("", f"{deployment.name}-{pod.labels.get('pod-template-hash')}")
    ]


def _selected(snapshot: Snapshot, kind: Kind, deployment: Obj) -> Listing:
    try:
        selector = Selector.from_object(deployment.part("spec.selector"))
    except ValueError:
        return Listing()
    return (
        snapshot.list(kind, deployment.namespace, labels=selector, metadata_only=kind != POD) if selector else Listing()
    )


def _current_pods(notes: Assessment, deployment: Obj) -> list[Obj]:
    """The Pods of the latest template: an older one's trouble may be just what this rollout cures."""
    pods = pods_of(notes.snapshot, deployment)
    if not _observed(deployment):
        return []
    if deployment.number("status.replicas") > deployment.number("status.updatedReplicas"):
        revision = deployment.annotations.get(_REVISION)
        replica_sets = _selected(notes.snapshot, REPLICA_SET, deployment)
        older = {each.name for each in replica_sets if each.annotations.get(_REVISION) != revision}
        pods = [pod for pod in pods if _owner(pod) not in older]
    alive = (pod for pod in pods if not pod.deleting and pod.text("status.phase") not in ("Succeeded", "Failed"))
    return sorted(alive, key=lambda pod: pod.name)


def _owner(pod: Obj) -> str:
    return next((owner.text("name") for owner in pod.parts("metadata.ownerReferences")), "")


def _own_faults(notes: Assessment, deployment: Obj, may_be_idle: bool) -> list[Finding]:
    name, namespace = deployment.name, deployment.namespace
    describe = notes.origin.kubectl("describe", "deployment", name, namespace=namespace)
    if deployment.number("spec.replicas", 1) == 0 and not may_be_idle:
        fix = notes.origin.kubectl("scale", "deployment", name, "--replicas=1", namespace=namespace)
        message = f"Deployment {name} is scaled to zero"
        return [SCALED_TO_ZERO.at(deployment, message, advice="Scale it up:", fix=fix)]
    if not (_observed(deployment) and _outstanding(deployment)):
        return []
    if refusal := deployment.condition("ReplicaFailure", "True"):
        evidence = refusal.text("message")
        advice = "Change the policy that refuses them, or the pods' settings:"
        if "quota" in evidence:
            advice = "Raise the quota, or give the pods the requests and limits that it demands:"
            describe = notes.origin.kubectl("describe", "resourcequota", namespace=namespace)
        elif "PodSecurity" in evidence:
            advice = "The namespace's pod-security labels forbid them. Relax those, or use another namespace:"
            describe = notes.origin.kubectl("get", "namespace", namespace, "--show-labels")
        message = f"the API server refuses the pods of Deployment {name}"
        return [PODS_REFUSED.at(deployment, message, evidence=evidence, advice=advice, fix=describe)]
    if deployment.at("spec.paused") is True:
        fix = notes.origin.kubectl("rollout", "resume", "deployment", name, namespace=namespace)
        return [ROLLOUT_STALLED.at(deployment, f"Deployment {name} is paused", advice="Resume it:", fix=fix)]
    if (progress := deployment.condition("Progressing")).text("reason") == "ProgressDeadlineExceeded":
        message = f"Deployment {name} has passed its progress deadline"
        evidence = progress.text("message")
        return [
            ROLLOUT_STALLED.at(deployment, message, evidence=evidence, advice="See what it waits for:", fix=describe)
        ]
    return []
