"""Whether what an Instance's plans made really runs."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import DEPLOYMENT, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.kudo.api import INSTANCE_LABEL, MADE_BY_KUDO, STATEFUL_SET
from kubectl_plugins.engines.kudo.causes import RESOURCES_NOT_READY
from kubectl_plugins.plans.assessment import Assessment
from kubectl_plugins.plans.pods import assess_pod, containers
from kubectl_plugins.plans.report import State, worst
from kubectl_plugins.plans.workloads import assess_deployment


def _made_by(notes: Assessment, kind: Kind, instance: Obj) -> list[Obj]:
    listing = notes.snapshot.list(kind, instance.namespace, labels=MADE_BY_KUDO)
    made = (each for each in listing if each.labels.get(INSTANCE_LABEL) == instance.name and not each.deleting)
    return sorted(made, key=lambda each: each.name)


def assess_workloads(notes: Assessment, instance: Obj, depth: int, *, running_a_plan: bool) -> None:
    for deployment in _made_by(notes, DEPLOYMENT, instance):
        assess_deployment(notes, deployment, depth, may_be_idle=True)
    pods = [pod for pod in _made_by(notes, POD, instance) if pod.text("status.phase") not in ("Succeeded", "Failed")]
    for stateful_set in _made_by(notes, STATEFUL_SET, instance):
        its_own = [pod for pod in pods if _owner(pod) == ("StatefulSet", stateful_set.name)]
        _assess_stateful_set(notes, stateful_set, its_own, depth)
    # Outside a plan, a Job is some CronJob's, and says nothing about the operator.
    lasting = ("", "Instance", "DaemonSet", *["Job"] * running_a_plan)
    _assess_pods(notes, [pod for pod in pods if _owner(pod)[0] in lasting], depth)
    if not running_a_plan and notes.state is State.READY:
        _quote_readiness(notes, instance)


def _assess_stateful_set(notes: Assessment, stateful_set: Obj, pods: list[Obj], depth: int) -> None:
    wanted, ready = stateful_set.number("spec.replicas", 1), stateful_set.number("status.readyReplicas")
    updated = stateful_set.number("status.updatedReplicas")
    to_update = wanted - stateful_set.number("spec.updateStrategy.rollingUpdate.partition")
    state, message = State.READY if ready >= wanted else State.PROGRESSING, f"{ready} of {wanted} ready"
    if stateful_set.number("status.observedGeneration", -1) < stateful_set.number("metadata.generation"):
        state, message = State.PROGRESSING, "waiting for the rollout to start"
    elif ready >= wanted and updated < to_update and stateful_set.text("spec.updateStrategy.type") != "OnDelete":
        state, message = State.PROGRESSING, f"{updated} of {to_update} updated"
    notes.step(stateful_set, worst(state, *(assess_pod(notes, pod).state for pod in pods)), message, depth)
    _assess_pods(notes, pods, depth + 1)


def _assess_pods(notes: Assessment, pods: list[Obj], depth: int) -> None:
    for pod in pods:
        verdict = assess_pod(notes, pod)
        if verdict.finding and all(known.code != verdict.finding.code for known in notes.findings):
            notes.found(verdict.finding)
        notes.restarts.add((pod.uid, sum(container.number("restartCount") for container in containers(pod))))
        notes.step(pod, verdict.state, verdict.message, depth)


def _quote_readiness(notes: Assessment, instance: Obj) -> None:
    """KUDO sees what we may not. But it also counts the Pod of every finished Job as not ready, for ever."""
    condition = instance.condition("Ready", "False")
    complaints = condition.text("message").split(", ")
    if condition and not all(re.search(r"is not running yet: (Succeeded|Failed)$", each) for each in complaints):
        message = f"KUDO reports that resources of Instance {instance.name} are not ready"
        selector = f"{INSTANCE_LABEL}={instance.name}"
        fix = notes.origin.kubectl("get", "all", "-l", selector, namespace=instance.namespace)
        evidence = condition.text("message")
        notes.found(RESOURCES_NOT_READY.at(instance, message, evidence=evidence, advice="See which:", fix=fix))


def _owner(pod: Obj) -> tuple[str, str]:
    return next(((o.text("kind"), o.text("name")) for o in pod.parts("metadata.ownerReferences")), ("", ""))
