"""Why no node runs a Pod: what the scheduler and the kubelet's admission report, and their silence."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.codes import PODS_REJECTED, UNSCHEDULABLE
from kubectl_plugins.model.codes import Cause
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import ShellCommand

SECONDS_TO_BE_TAKEN = 60.0


def assess_placement(assessment: Assessment, pod: Obj) -> Verdict | None:
    """None if a node has taken it, or may be about to."""
    scheduled = pod.condition("PodScheduled")
    reason, evidence = scheduled.text("reason"), scheduled.text("message")

    def stuck(cause: Cause, word: str, message: str, advice: str, said: str = evidence) -> Verdict:
        finding = cause.at(pod, message, evidence=said, advice=advice, fix=describe_pod(assessment, pod))
        return Verdict(State.STUCK, word, finding)

    if pod.text("status.phase") == "Failed" and (why := pod.text("status.reason")):
        advice = "Change what the node allows, or what the Pod asks for:"
        return stuck(
            PODS_REJECTED, why, f"the kubelet has ended Pod {pod.name}: {why}", advice, pod.text("status.message")
        )
    if reason == "Unschedulable":
        advice = "Make room, or change its requests, node selector or tolerations:"
        return stuck(UNSCHEDULABLE, reason, f"no node can take Pod {pod.name}", advice)
    is_overdue = assessment.now - (pod.time("metadata.creationTimestamp") or assessment.now) > SECONDS_TO_BE_TAKEN
    if reason == "SchedulerError" and is_overdue:  # it tries again by itself, as after a conflict over a claim
        return stuck(UNSCHEDULABLE, reason, f"the scheduler fails on Pod {pod.name}", "See the details:")
    if gates := listed(gate.text("name") for gate in pod.parts("spec.schedulingGates")):
        if not is_overdue:
            return Verdict(State.PROGRESSING, f"waiting at the scheduling gate {gates}")
        advice = "The controller that added that gate has to remove it. See the details:"
        return stuck(UNSCHEDULABLE, "SchedulingGated", f"the scheduling gate {gates} holds Pod {pod.name} back", advice)
    return None


def untaken(assessment: Assessment, pod: Obj) -> Verdict | None:
    """For a Pod of which nobody has said anything."""
    age, node = assessment.now - (pod.time("metadata.creationTimestamp") or assessment.now), pod.text("spec.nodeName")
    if age <= SECONDS_TO_BE_TAKEN or pod.text("status.startTime") or pod.parts("status.containerStatuses"):
        return None
    if node:
        message, advice = (
            f"node {node} has not taken up Pod {pod.name}",
            "Check that it exists, and that its kubelet runs:",
        )
    else:
        message = f"scheduler {pod.text('spec.schedulerName') or 'default-scheduler'} has not placed Pod {pod.name}"
        advice = "Start that scheduler, or give the Pod another schedulerName:"
    return Verdict(
        State.STUCK, "not taken up", UNSCHEDULABLE.at(pod, message, advice=advice, fix=describe_pod(assessment, pod))
    )


def describe_pod(assessment: Assessment, pod: Obj) -> ShellCommand:
    return assessment.origin.kubectl("describe", "pod", pod.name, namespace=pod.namespace)
