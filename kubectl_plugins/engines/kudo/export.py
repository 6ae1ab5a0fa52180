"""KUDO's Instances as manifests. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.export import Export, seen
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR, parents_of, version_of


def export_operators(snapshot: Snapshot, export: Export, operators: Sequence[Obj], pinned: bool) -> None:
    for instance in operators:
        export.add_namespaces(snapshot, [instance.namespace])
        _add_package(snapshot, export, instance, {instance.name})
        if not parents_of(instance):  # its parent makes it
            export.add(
                instance, spec={key: value for key, value in instance.part("spec").items() if key != "planExecution"}
            )


def _add_package(snapshot: Snapshot, export: Export, instance: Obj, visited: set[str]) -> None:
    for version in seen(version_of(snapshot, instance), "OperatorVersions"):
        for operator in seen(
            snapshot.list(OPERATOR, version.namespace, name=version.text("spec.operator.name")), "KUDO's Operators"
        ):
            export.add(operator)
        export.add(version)
    for child in snapshot.list(INSTANCE, instance.namespace):
        if instance.name in parents_of(child) and child.name not in visited:
            _add_package(snapshot, export, child, {*visited, child.name})
