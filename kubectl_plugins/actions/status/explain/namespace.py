"""Why a namespace stays Terminating. Pure."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from kubectl_plugins.actions.status.explain.apis import assess_definition, assess_held, assess_registration
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.terminating import remaining_kinds, unavailable_api_services, unconvertible_crds
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.codes import NAMESPACE_STUCK
from kubectl_plugins.model.report import State

_SECONDS_TO_EMPTY = 60.0


def assess_namespace(notes: Assessment, namespace: Obj) -> None:
    if not namespace.deleting:
        notes.step(namespace, State.READY, "active")
        return
    notes.step(namespace, State.PROGRESSING, "Terminating")
    if namespace.condition("NamespaceDeletionDiscoveryFailure", "True"):
        for service in unavailable_api_services(notes.snapshot):
            _apart(notes, partial(assess_registration, registration=service, depth=1))
    for crd in unconvertible_crds(notes.snapshot, namespace):
        _apart(notes, partial(assess_definition, crd=crd, depth=1))
    for kind in remaining_kinds(notes.snapshot, namespace):
        assess_held(notes, kind, namespace.name, 1)
    true = [condition for condition in namespace.parts("status.conditions") if condition.get("status") == "True"]
    age = notes.now - (namespace.time("metadata.deletionTimestamp") or notes.now)
    if (
        not notes.has_cause
        and age > _SECONDS_TO_EMPTY
        and any(condition.text("type").endswith("Failure") for condition in true)
    ):
        evidence = "\n".join(condition.text("message") for condition in true)
        notes.found(NAMESPACE_STUCK.at(namespace, f"namespace {namespace.name} cannot be emptied", evidence=evidence))


def _apart(notes: Assessment, assess: Callable[[Assessment], object]) -> None:
    assess(aside := Assessment(notes.snapshot, notes.now))
    notes.adopt(aside)
