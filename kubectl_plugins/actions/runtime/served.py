"""Holds a plan until its CRDs can be used."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.retrying import attempts
from kubectl_plugins.health.codes import CRD_NOT_ESTABLISHED
from kubectl_plugins.health.operators.crds import assess_served
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.report import State

_SECONDS = 60.0


def await_crds(cluster: Cluster, names: Sequence[str]) -> None:
    """Discovery cannot be watched, so it is asked again and again."""
    if not names:
        return
    for _ in attempts(cluster, _SECONDS, longest_pause=0.5):
        report = gather(cluster, lambda snapshot: assess_served(snapshot, names, cluster.now()))
        if report.state is not State.PROGRESSING:
            break
    if report.state is State.STUCK and report.cause:
        raise Refused(report.cause)
    for step in report.components:
        if step.state is State.PROGRESSING:
            message = f"CRD {step.object.name} is {step.message}, so what needs it was not applied"
            raise Refused(CRD_NOT_ESTABLISHED.at(step.object, message, advice="Run the same command again."))
