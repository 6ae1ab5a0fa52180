"""Sideways: other running copies of an operator that are set to serve the same resources."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from kubectl_plugins.cluster.crds import group_of
from kubectl_plugins.cluster.kinds import SERVICE_ACCOUNT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.ownership.marks import programs_of
from kubectl_plugins.ownership.rbac import Grant
from kubectl_plugins.ownership.scope import WATCH_NAMESPACE, narrowing_settings
from kubectl_plugins.ownership.ties import WRITE

_MOST_NAMESPACES = 4


class Copy(NamedTuple):
    workload: Obj
    original: Obj  # the operator's own workload of the same program
    crds: list[str]


def copies_of(snapshot: Snapshot, operator: Discovered) -> Iterator[Copy]:
    """Bindings lead to the few namespaces that can hold one, which spares us the cluster's workloads."""
    home = discover_operators(snapshot, operator.namespace)
    groups = set(map(group_of, operator.ties))
    places = {
        subject.namespace
        for subject in home.rbac.subjects
        if subject.kind == SERVICE_ACCOUNT.name
        and subject.namespace != operator.namespace
        and any(_may_control(grant, groups) for grant in home.rbac.grants_of(subject))
    }
    own = {workload.uid for workload in operator.workloads}
    for place in (operator.namespace, *sorted(places)[:_MOST_NAMESPACES]):
        discovery = discover_operators(snapshot, place)
        for other in (*discovery.groups, *discovery.owned):
            shared = [
                name for name in sorted(operator.ties.keys() & other.ties.keys()) if _overlap(operator, other, name)
            ]
            for workload, original in itertools.product(other.controllers if shared else (), operator.controllers):
                if workload.uid not in own and _is_copy(workload, original):
                    yield Copy(workload, original, shared)


def _may_control(grant: Grant, groups: set[str]) -> bool:
    if not grant.is_personal or groups.isdisjoint(grant.rule.texts("apiGroups")):
        return False
    resources = [name for name in grant.rule.texts("resources") if name.endswith(("/status", "*"))]
    return bool(resources) and grant.allows(WRITE, *resources)


def _overlap(one: Discovered, other: Discovered, crd_name: str) -> bool:
    first, second = one.targets_for(crd_name), other.targets_for(crd_name)
    return bool(first and second and ("" in first | second or first & second))


def _is_copy(workload: Obj, original: Obj) -> bool:
    is_running = workload.number("status.readyReplicas") or workload.number("status.numberReady")
    settings = [narrowing_settings(item) | {WATCH_NAMESPACE: ""} for item in (workload, original)]
    return bool(is_running and programs_of(workload) == programs_of(original) and settings[0] == settings[1])
