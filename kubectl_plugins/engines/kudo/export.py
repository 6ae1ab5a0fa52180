"""KUDO's Instances as manifests. Pure."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.export import Export, seen
from kubectl_plugins.engines.kudo.api import INSTANCE, OPERATOR, parents_of, version_of

_SECRET = re.compile(r"""kind["']?:\s*["']?Secret\b""")


def export_operators(snapshot: Snapshot, export: Export, operators: Sequence[Obj], pinned: bool) -> None:
    for instance in operators:
        export.add_namespaces(snapshot, [instance.namespace])
        _add_package(snapshot, export, instance, {instance.name})
        if not parents_of(instance):  # its parent makes it
            export.add(
                instance, spec={key: value for key, value in instance.part("spec").items() if key != "planExecution"}
            )
            export.warn_of_values(instance, "the parameters", instance.table("spec.parameters"))


def _add_package(snapshot: Snapshot, export: Export, instance: Obj, visited: set[str]) -> None:
    for version in seen(version_of(snapshot, instance), "OperatorVersions"):
        for operator in seen(
            snapshot.list(OPERATOR, version.namespace, name=version.text("spec.operator.name")), "KUDO's Operators"
        ):
            export.add(operator)
        export.add(version)
        templates = version.table("spec.templates")
        export.warn_of_values(
            version, "the Secrets in its templates", [name for name, text in templates.items() if _SECRET.search(text)]
        )
    for child in snapshot.list(INSTANCE, instance.namespace):
        if instance.name in parents_of(child) and child.name not in visited:
            _add_package(snapshot, export, child, {*visited, child.name})
