"""An OperatorGroup's targets, recomputed from its spec, and what follows from them. OLM's status can lag."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import TARGETS_ANNOTATION
from kubectl_plugins.model.wording import listed

Targets = frozenset[str]
GLOBAL: Targets = frozenset({""})  # as OLM spells every namespace; no targets at all is not the same


class Resolved(NamedTuple):
    targets: Targets
    invalid: str = ""  # why OLM can't read the spec; `targets` is then what it last worked out


def selector_of(group: Obj) -> Selector:
    return Selector.from_object(group.part("spec.selector"))


def resolve_targets(snapshot: Snapshot, group: Obj) -> Resolved:
    names = frozenset(group.texts("spec.targetNamespaces"))
    try:
        selector = selector_of(group)
    except ValueError as error:
        return Resolved(status_targets(group), f"its selector is malformed: {error}")
    if "" in names:
        return Resolved(status_targets(group), "its targetNamespaces has an empty entry")
    if names or not selector:
        return Resolved(names or GLOBAL)
    matching = snapshot.list(NAMESPACE, labels=selector, metadata_only=True)
    return Resolved(frozenset(namespace.name for namespace in matching) if matching.seen else status_targets(group))


def status_targets(group: Obj) -> Targets:
    return frozenset(group.texts("status.namespaces"))


def annotated_targets(annotations: dict[str, str]) -> Targets | None:
    """The targets that OLM has told a CSV or a pod template about."""
    value = annotations.get(TARGETS_ANNOTATION)
    return None if value is None else frozenset(value.split(","))


def missing_namespaces(snapshot: Snapshot, targets: Targets, own: str) -> list[str]:
    others = sorted(targets - {"", own})
    return [name for name in others if snapshot.list(NAMESPACE, name=name, metadata_only=True).absent]


def describe_targets(targets: Targets) -> str:
    return "all namespaces" if targets == GLOBAL else listed(sorted(targets)) or "no namespace"


def modes_needed(targets: Targets, own: str) -> list[str]:
    """No install mode implies another."""
    if targets == GLOBAL:
        return ["AllNamespaces"]
    if len(targets) > 1:
        return ["MultiNamespace", *(["OwnNamespace"] if own in targets else [])]
    return ["OwnNamespace" if target == own else "SingleNamespace" for target in targets]


def supported_modes(spec: Obj) -> list[str]:
    """Of a CSV's spec, or a package's description."""
    return [mode.text("type") for mode in spec.parts("installModes") if mode.get("supported") is True]


def modes_lacking(spec: Obj, targets: Targets, own: str) -> list[str]:
    return [mode for mode in modes_needed(targets, own) if mode not in supported_modes(spec)]


def fitting_targets(spec: Obj, own: str) -> Targets | None:
    """All namespaces if supported, else its own. None if someone has to name the targets."""
    return next((targets for targets in (GLOBAL, frozenset({own})) if not modes_lacking(spec, targets, own)), None)


def target_flags(targets: Targets | None) -> tuple[str, ...]:
    if targets == GLOBAL:
        return ("--watch-all-namespaces",)
    return "--target-namespaces", ",".join(sorted(targets or ["NAMESPACE"]))


def overlap(targets: Targets, own: str, other_targets: Targets, other_own: str) -> bool:
    return GLOBAL in (targets, other_targets) or not (targets | {own}).isdisjoint(other_targets | {other_own})


def group_apis(group: Obj) -> set[str]:
    return set(group.annotations.get("olm.providedAPIs", "").split(",")) - {""}


def rivals(groups: Iterable[Obj], own: str, targets: Targets, apis: set[str]) -> list[tuple[Obj, list[str]]]:
    """Each overlapping group of another namespace that provides some of `apis`, with those APIs."""
    return [
        (other, sorted(apis & group_apis(other)))
        for other in groups
        if other.namespace != own
        and apis & group_apis(other)
        and overlap(targets, own, status_targets(other), other.namespace)
    ]
