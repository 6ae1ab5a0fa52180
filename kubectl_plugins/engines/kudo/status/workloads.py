"""Whether what an Instance's plans made really runs."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import DEPLOYMENT, POD, STATEFUL_SET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.kudo.api import (
    INSTANCE,
    INSTANCE_LABEL,
    MADE_BY_KUDO,
    crds_made_by,
    parents_of,
)
from kubectl_plugins.engines.kudo.codes import RESOURCES_NOT_READY
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.operators.operator import assess_operator
from kubectl_plugins.health.operators.parts import Parts
from kubectl_plugins.health.operators.pods import assess_pod
from kubectl_plugins.model.finding import State


def _made_by(assessment: Assessment, kind: Kind, instance: Obj) -> list[Obj]:
    listing = assessment.snapshot.list(kind, instance.namespace, labels=MADE_BY_KUDO)
    made = (
        resource
        for resource in listing
        if resource.labels.get(INSTANCE_LABEL) == instance.name and not resource.deleting
    )
    return sorted(made, key=lambda resource: resource.name)


def assess_workloads(assessment: Assessment, instance: Obj, depth: int, *, running_a_plan: bool) -> None:
    workloads = [workload for kind in (DEPLOYMENT, STATEFUL_SET) for workload in _made_by(assessment, kind, instance)]
    pods = [
        pod for pod in _made_by(assessment, POD, instance) if pod.text("status.phase") not in ("Succeeded", "Failed")
    ]
    # Outside a plan, a Job is some CronJob's, and says nothing about the operator.
    lasting = ["", "Instance", "DaemonSet"]
    if running_a_plan:
        lasting.append("Job")
    others = [pod for pod in pods if _owner_kind(pod) in lasting]
    children = [
        other for other in assessment.snapshot.list(INSTANCE, instance.namespace) if instance.name in parents_of(other)
    ]
    parts = Parts(
        workloads=workloads,
        may_be_idle={workload.name for workload in workloads},
        runs_otherwise=bool(running_a_plan or others or children),
        crds=[crd.name for crd in crds_made_by(assessment.snapshot, instance)],
        is_installed=not running_a_plan,
    )
    assess_operator(assessment, parts, depth)
    _assess_pods(assessment, others, depth)
    if not running_a_plan and assessment.state is State.READY:
        _quote_readiness(assessment, instance)


def _assess_pods(assessment: Assessment, pods: list[Obj], depth: int) -> None:
    for pod in pods:
        verdict = assess_pod(assessment, pod)
        if verdict.finding and all(known.code != verdict.finding.code for known in assessment.findings):
            assessment.found(verdict.finding)
        assessment.step(pod, verdict.state, verdict.message, depth)


def _quote_readiness(assessment: Assessment, instance: Obj) -> None:
    """KUDO sees what we may not. But it also counts the Pod of every finished Job as not ready, for ever."""
    condition = instance.condition("Ready", "False")
    complaints = condition.text("message").split(", ")
    if condition and not all(
        re.search(r"is not running yet: (Succeeded|Failed)$", complaint) for complaint in complaints
    ):
        message = f"KUDO reports that resources of Instance {instance.name} are not ready"
        selector = f"{INSTANCE_LABEL}={instance.name}"
        fix = assessment.origin.kubectl("get", "all", "-l", selector, namespace=instance.namespace)
        evidence = condition.text("message")
        assessment.found(RESOURCES_NOT_READY.at(instance, message, evidence=evidence, advice="See which:", fix=fix))


def _owner_kind(pod: Obj) -> str:
    return next((owner.text("kind") for owner in pod.parts("metadata.ownerReferences")), "")
