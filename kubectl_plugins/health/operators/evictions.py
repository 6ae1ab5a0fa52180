"""Pods that the kubelet rejects or evicts. Each is replaced by a new one, so no restart count shows it."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import PODS_REJECTED
from kubectl_plugins.health.operators.pods import containers, has_ended, running_since
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.finding import Finding

_RECENT = 600.0
_SECONDS_TO_TRUST = 15.0
_NODE_LEAVING = ("Terminated", "Shutdown", "NodeShutdown", "Preempting")


def assess_evictions(assessment: Assessment, workload: Obj, pods: list[Obj], wanted: int) -> Finding | None:
    """`pods` are all of its present template, the ended ones too."""
    lost = [
        pod
        for pod in pods
        if pod.text("status.phase") == "Failed"
        and pod.text("status.reason") not in ("", "DeadlineExceeded", *_NODE_LEAVING)
        and assessment.now - (_ended_at(pod) or assessment.now) < _RECENT
    ]
    if not lost:
        return None
    last = max(lost, key=_ended_at)
    reason, origin = last.text("status.reason"), assessment.origin
    if reason == "Evicted":
        verb, advice = "evicts", "Give them the memory or storage that they lack, or free it on the node:"
    else:
        verb, advice = "rejects", "Change what the node allows, or what the Pods ask for:"
    finding = PODS_REJECTED.at(
        last,
        f"the kubelet {verb} the Pods of {workload.kind} {workload.name}: {reason}",
        evidence=last.text("status.message"),
        advice=advice,
        fix=origin.kubectl("describe", "pod", last.name, namespace=last.namespace),
    )
    lasted = _ended_at(last) - (last.time("status.startTime") or _ended_at(last))
    trial = min(lasted * 1.2, _RECENT) + _SECONDS_TO_TRUST
    outlived = sum(
        bool(since := running_since(pod)) and assessment.now - since >= trial for pod in pods if not has_ended(pod)
    )
    # As many as it has replicas may have gone in one event, such as a node under pressure.
    return finding if len(lost) > wanted > outlived else as_warning(finding)


def _ended_at(pod: Obj) -> float:
    moments = [container.time("state.terminated.finishedAt") for container in containers(pod)]
    moments += (condition.time("lastTransitionTime") for condition in pod.parts("status.conditions"))
    return max(
        moment or 0.0 for moment in (*moments, pod.time("status.startTime"), pod.time("metadata.creationTimestamp"))
    )
