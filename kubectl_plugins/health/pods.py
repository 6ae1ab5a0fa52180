"""Why a Pod doesn't run, from its status and events."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import (
    CANNOT_START,
    CRASH_LOOP,
    IMAGE_PULL_FAILED,
    MISSING_CONFIG,
    OUT_OF_MEMORY,
    UNSCHEDULABLE,
)
from kubectl_plugins.model.codes import as_warning
from kubectl_plugins.model.report import Finding, State
from kubectl_plugins.model.wording import counted

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError")
_STARTING = ("", "ContainerCreating", "PodInitializing")
_SETUP_FAILURES = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
# With no readiness probe, a crashing container reads ready for a moment after each restart.
_SECONDS_TO_TRUST_A_RESTART = 15.0
_SECONDS_TO_MENTION_A_RESTART = 600.0


@dataclass(frozen=True)
class PodVerdict:
    state: State
    message: str
    finding: Finding | None = None


def containers(pod: Obj) -> list[Obj]:
    return pod.parts("status.initContainerStatuses") + pod.parts("status.containerStatuses")


def restart_count(pod: Obj) -> int:
    return sum(container.number("restartCount") for container in containers(pod))


def assess_pod(notes: Assessment, pod: Obj) -> PodVerdict:
    if (unplaced := pod.condition("PodScheduled", "False")).text("reason") == "Unschedulable":
        finding = UNSCHEDULABLE.at(
            pod,
            f"no node can take Pod {pod.name}",
            evidence=unplaced.text("message"),
            advice="Make room, or change its requests, node selector or tolerations:",
            fix=_describe(notes, pod),
        )
        return PodVerdict(State.STUCK, "Unschedulable", finding)
    verdicts = [verdict for container in containers(pod) if (verdict := _assess_container(notes, pod, container))]
    if troubled := [verdict for verdict in verdicts if verdict.state is not State.READY]:
        return troubled[0]
    if pod.condition("Ready", "True"):
        return verdicts[0] if verdicts else PodVerdict(State.READY, "running")
    return _assess_start(notes, pod)


def _assess_container(notes: Assessment, pod: Obj, container: Obj) -> PodVerdict | None:
    reason, evidence = container.text("state.waiting.reason"), container.text("state.waiting.message")
    if reason in _PULL_FAILURES:
        pulls = (event.message for event in notes.warnings_about(pod) if event.message.startswith("Failed to pull"))
        finding = IMAGE_PULL_FAILED.at(
            pod,
            f"its image {container.text('image')} cannot be pulled",
            evidence=next(pulls, evidence or reason),
            advice="Check that the image exists, and that the cluster may pull it:",
            fix=_describe(notes, pod),
        )
        return PodVerdict(State.STUCK, reason, finding)
    if reason == "CrashLoopBackOff":
        return PodVerdict(State.STUCK, reason, _crash(notes, pod, container, "lastState"))
    if container.number("state.terminated.exitCode"):
        return PodVerdict(State.STUCK, "crashed", _crash(notes, pod, container, "state"))
    if reason not in _STARTING:
        return PodVerdict(State.STUCK, reason, _cannot_start(notes, pod, reason, evidence))
    started = container.time("state.running.startedAt")
    if started and container.number("lastState.terminated.exitCode"):
        crash, uptime = _crash(notes, pod, container, "lastState"), abs(notes.now - started)
        restarts = f"restarted {counted(container.number('restartCount'), 'time')}"
        if uptime < _SECONDS_TO_TRUST_A_RESTART or (
            container.number("restartCount") > 1 and not container.get("ready")
        ):
            return PodVerdict(State.STUCK, restarts, crash)
        if uptime < _SECONDS_TO_MENTION_A_RESTART:
            return PodVerdict(State.READY, f"running, {restarts}", as_warning(crash))
    return None


def _assess_start(notes: Assessment, pod: Obj) -> PodVerdict:
    events = notes.warnings_about(pod)
    if pod.text("status.phase") == "Running":
        probe = next((f": {event.message}" for event in events if event.reason == "Unhealthy"), "")
        return PodVerdict(State.PROGRESSING, f"running, not ready yet{probe}")
    for event in events:
        if event.reason in _SETUP_FAILURES:
            # An event outlives its cause, so it must never end a wait early.
            finding = replace(_cannot_start(notes, pod, event.reason, event.message), retried=True)
            return PodVerdict(State.STUCK, event.reason, finding)
    return PodVerdict(State.PROGRESSING, "starting")


def _crash(notes: Assessment, pod: Obj, container: Obj, which_state: str) -> Finding:
    end, name = container.part(f"{which_state}.terminated"), container.text("name")
    who = f"container {name} of Pod {pod.name}"
    restarts = counted(container.number("restartCount"), "restart")
    evidence = f"{end.text('reason') or 'Exited'}, {restarts}. {end.text('message')}"
    if end.text("reason") == "OOMKilled":
        advice = "Raise its memory limit. To see the present one:"
        return OUT_OF_MEMORY.at(
            pod, f"{who} ran out of memory", evidence=evidence, advice=advice, fix=_describe(notes, pod)
        )
    previous = ["--previous"] if which_state == "lastState" else []
    return CRASH_LOOP.at(
        pod,
        f"{who} crashed" + (f" with exit code {end.number('exitCode')}" if end else ""),
        evidence=evidence,
        advice="Read its logs:",
        fix=notes.origin.kubectl("logs", pod.name, "-c", name, *previous, namespace=pod.namespace),
    )


def _cannot_start(notes: Assessment, pod: Obj, reason: str, evidence: str) -> Finding:
    if absent := re.search(r'\b(secret|configmap) "([^"]+)" not found', evidence, re.IGNORECASE):
        kind, name = "Secret" if absent[1].lower() == "secret" else "ConfigMap", absent[2]
        create = ("secret", "generic") if kind == "Secret" else ("configmap",)
        return MISSING_CONFIG.at(
            pod,
            f"Pod {pod.name} needs {kind} {name}, which does not exist",
            evidence=evidence,
            advice="Create it, with the keys and values that the operator expects:",
            fix=notes.origin.kubectl("create", *create, name, "--from-literal=KEY=VALUE", namespace=pod.namespace),
        )
    describe = _describe(notes, pod)
    if absent := re.search(r"couldn't find key (\S+) in (Secret|ConfigMap) \S+/(\S+)", evidence):
        message = f"Pod {pod.name} needs the key {absent[1]} in {absent[2]} {absent[3]}"
        fix = notes.origin.kubectl("edit", absent[2].lower(), absent[3], namespace=pod.namespace)
        return MISSING_CONFIG.at(pod, message, evidence=evidence, advice="Add the key:", fix=fix)
    message = f"Pod {pod.name} cannot start: {reason}"
    return CANNOT_START.at(pod, message, evidence=evidence, advice="See the details:", fix=describe)


def _describe(notes: Assessment, pod: Obj) -> str:
    return notes.origin.kubectl("describe", "pod", pod.name, namespace=pod.namespace)
