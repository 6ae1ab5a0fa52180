"""Why a namespace stays Terminating. Pure."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from kubectl_plugins.actions.status.explain.apis import assess_definition, assess_held, assess_registration
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.terminating import remaining_kinds, unavailable_api_services, unconvertible_crds
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.codes import NAMESPACE_STUCK
from kubectl_plugins.model.finding import State

_SECONDS_TO_EMPTY = 60.0


def assess_namespace(assessment: Assessment, namespace: Obj) -> None:
    if not namespace.deleting:
        assessment.step(namespace, State.READY, "active")
        return
    assessment.step(namespace, State.PROGRESSING, "Terminating")
    if namespace.condition("NamespaceDeletionDiscoveryFailure", "True"):
        for service in unavailable_api_services(assessment.snapshot):
            _apart(assessment, partial(assess_registration, registration=service, depth=1))
    for crd in unconvertible_crds(assessment.snapshot, namespace):
        _apart(assessment, partial(assess_definition, crd=crd, depth=1))
    for kind in remaining_kinds(assessment.snapshot, namespace):
        assess_held(assessment, kind, namespace.name, 1)
    true = [condition for condition in namespace.parts("status.conditions") if condition.get("status") == "True"]
    age = assessment.now - (namespace.time("metadata.deletionTimestamp") or assessment.now)
    if (
        not assessment.has_cause
        and age > _SECONDS_TO_EMPTY
        and any(condition.text("type").endswith("Failure") for condition in true)
    ):
        evidence = "\n".join(condition.text("message") for condition in true)
        assessment.found(
            NAMESPACE_STUCK.at(namespace, f"namespace {namespace.name} cannot be emptied", evidence=evidence)
        )


def _apart(assessment: Assessment, assess: Callable[[Assessment], object]) -> None:
    assess(aside := Assessment(assessment.snapshot, assessment.now))
    assessment.adopt(aside)
