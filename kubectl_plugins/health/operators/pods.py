"""Why a Pod doesn't run, from its status and events."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, Detail, Verdict, gravest, last_seen
from kubectl_plugins.health.codes import CANNOT_START, IMAGE_PULL_FAILED, NEVER_READY
from kubectl_plugins.health.operators.claims import waiting_for_claims
from kubectl_plugins.health.operators.logs import quoted, running_logs
from kubectl_plugins.health.operators.missing_config import has_come_since, missing_config
from kubectl_plugins.health.operators.placement import SECONDS_TO_BE_TAKEN, assess_placement, describe_pod, untaken
from kubectl_plugins.health.operators.remedies import NO_REMEDIES, Remedies
from kubectl_plugins.health.operators.restarts import ContainerRestarts
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.wording import listed

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
_NO_FAULT = ("", "ContainerCreating", "PodInitializing", "CrashLoopBackOff")
_SETUP_FAILURES = (
    "FailedMount",
    "FailedAttachVolume",
    "FailedMapVolume",
    "FailedCreatePodSandBox",
    "FailedCreatePodContainer",
    "FailedPrepareDynamicResources",
    "NetworkNotReady",
)
_SECONDS_TO_GET_READY = 300.0
_SECONDS_TO_REPORT = 10.0
_USUAL_USER = 65532


def containers(pod: Obj) -> list[Obj]:
    return pod.parts("status.initContainerStatuses") + pod.parts("status.containerStatuses")


def restart_count(pod: Obj) -> int:
    return sum(container.number("restartCount") for container in containers(pod))


def has_ended(pod: Obj) -> bool:
    return pod.text("status.phase") in ("Succeeded", "Failed")


def running_since(pod: Obj) -> float:
    """When the last of its containers started, or 0 if none runs."""
    return max((container.time("state.running.startedAt") or 0.0 for container in containers(pod)), default=0.0)


def overdue_by(pod: Obj, now: float) -> float:
    """For how long it has run beyond the delay that its probes ask for."""
    probes = [
        container.part(f"{kind}Probe")
        for container in pod.parts("spec.containers")
        for kind in ("readiness", "startup")
    ]
    delay = max((probe.number("initialDelaySeconds") for probe in probes), default=0)
    return now - since - delay if (since := running_since(pod)) else 0.0


def assess_pod(assessment: Assessment, pod: Obj, remedies: Remedies = NO_REMEDIES) -> Verdict:
    if unplaced := waiting_for_claims(assessment, pod) or assess_placement(assessment, pod):
        return unplaced
    verdicts = [
        verdict for container in containers(pod) if (verdict := _assess_container(assessment, pod, container, remedies))
    ]
    if troubled := [verdict for verdict in verdicts if verdict.state is not State.READY]:
        return gravest(troubled)
    if failure := _failing_liveness(assessment, pod):
        return Verdict(State.PROGRESSING, f"running, but about to be restarted: {failure}")
    if pod.condition("Ready", "True"):
        return verdicts[0] if verdicts else Verdict(State.READY, "running")
    return (
        _not_ready(assessment, pod)
        if pod.text("status.phase") == "Running"
        else _not_started(assessment, pod, remedies)
    )


def _assess_container(assessment: Assessment, pod: Obj, container: Obj, remedies: Remedies) -> Verdict | None:
    reason, evidence = container.text("state.waiting.reason"), container.text("state.waiting.message")
    if reason in _PULL_FAILURES:
        pulls = (
            event.message for event in assessment.warnings_about(pod) if event.message.startswith("Failed to pull")
        )
        finding = IMAGE_PULL_FAILED.at(
            pod,
            f"its image {container.text('image')} cannot be pulled",
            evidence=next(pulls, evidence or reason),
            advice="Check that the image exists, and that the cluster may pull it:",
            fix=describe_pod(assessment, pod),
        )
        return Verdict(State.STUCK, reason, finding)
    if reason not in _NO_FAULT:
        return Verdict(State.STUCK, reason, _cannot_start(assessment, pod, reason, evidence, remedies))
    for_ever = pod.text("spec.restartPolicy") in ("", "Always") and container in pod.parts("status.containerStatuses")
    return ContainerRestarts(assessment, pod, container, remedies).verdict(runs_for_ever=for_ever)


def _failing_liveness(assessment: Assessment, pod: Obj) -> str:
    """The kubelet kills it only after several failures, and it reads ready until then."""
    periods = [
        probe.number("periodSeconds", 10)
        for container in pod.parts("spec.containers")
        if (probe := container.part("livenessProbe"))
    ]
    if not periods or assessment.detail is Detail.BRIEF or assessment.now - running_since(pod) > _SECONDS_TO_GET_READY:
        return ""
    since = max(running_since(pod), assessment.now - max(periods) - _SECONDS_TO_REPORT)
    recent = (
        event.text("message") for event in assessment.events_about(pod, type="Warning") if last_seen(event) >= since
    )
    return next((message for message in recent if message.startswith("Liveness probe failed")), "")


def _not_ready(assessment: Assessment, pod: Obj) -> Verdict:
    failure = next((event.message for event in assessment.warnings_about(pod) if event.reason == "Unhealthy"), "")
    unready_for = assessment.now - (pod.condition("Ready").time("lastTransitionTime") or 0.0)
    if unready_for > _SECONDS_TO_GET_READY and pod.condition("ContainersReady", "True"):
        gates = (gate.text("conditionType") for gate in pod.parts("spec.readinessGates"))
        unmet = listed(gate for gate in gates if not pod.condition(gate, "True"))
        why = f"nothing meets its readiness gate {unmet}" if unmet else f"node {pod.text('spec.nodeName')} is not ready"
        finding = NEVER_READY.at(
            pod, f"Pod {pod.name} is not ready: {why}", advice="See the details:", fix=describe_pod(assessment, pod)
        )
        return Verdict(State.STUCK, "running, not ready", finding)
    if failure.startswith("Readiness") and min(unready_for, overdue_by(pod, assessment.now)) > _SECONDS_TO_GET_READY:
        lines = [quoted(line) for log in running_logs(assessment, pod) for line in log.last_errors()[-1:]]
        message = f"Pod {pod.name} keeps failing its readiness probe"
        advice = "Correct what keeps it from being ready, or the probe."
        finding = NEVER_READY.at(pod, message, evidence="\n".join([failure, *lines]), advice=advice)
        return Verdict(State.STUCK, "running, not ready", finding)
    return Verdict(State.PROGRESSING, "running, not ready yet" + (f": {failure}" if failure else ""))


def _not_started(assessment: Assessment, pod: Obj, remedies: Remedies) -> Verdict:
    """An Event outlives its cause. A Pod has its sandbox only once its volumes are mounted."""
    is_set_up = pod.condition("PodReadyToStartContainers", "True") or pod.text("status.podIP") or running_since(pod)
    for event in () if is_set_up else assessment.warnings_about(pod):
        if event.reason in _SETUP_FAILURES and not has_come_since(assessment, pod, event.message):
            finding = _cannot_start(assessment, pod, event.reason, event.message, remedies)
            return Verdict(State.STUCK, event.reason, replace(finding, retried=True))
    for container in pod.parts("status.initContainerStatuses"):
        if assessment.now - (container.time("state.running.startedAt") or assessment.now) > SECONDS_TO_BE_TAKEN:
            return Verdict(State.PROGRESSING, f"starting: init container {container.text('name')} still runs")
    return untaken(assessment, pod) or Verdict(State.PROGRESSING, "starting")


def _cannot_start(assessment: Assessment, pod: Obj, reason: str, evidence: str, remedies: Remedies) -> Finding:
    if finding := missing_config(assessment, pod, evidence):
        return finding
    if "runAsNonRoot" in evidence:
        fix = remedies.set_field("/template/spec/securityContext/runAsUser", _USUAL_USER)
        advice = f"Give it the numeric ID of a user who can run the image, such as {_USUAL_USER}{':' if fix else '.'}"
        message = f"Pod {pod.name} has runAsNonRoot, and its image names no numeric user other than root"
        return CANNOT_START.at(pod, message, evidence=evidence, advice=advice, fix=fix)
    message = f"Pod {pod.name} cannot start: {reason}"
    return CANNOT_START.at(
        pod, message, evidence=evidence, advice="See the details:", fix=describe_pod(assessment, pod)
    )
