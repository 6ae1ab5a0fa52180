"""Who should make a Secret or a ConfigMap: a resource, by its spec and schema, or a workload, by its flags."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import CRD, EVENT, WORKLOADS, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.resource_types import as_stored, listable_kinds
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.causes.needs import Need
from kubectl_plugins.health.causes.references import AN_OUTPUT, spec_schema
from kubectl_plugins.health.resources.vocabulary import words_of
from kubectl_plugins.model.wording import near_matches
from kubectl_plugins.ownership.marks import is_of_an_engine
from kubectl_plugins.ownership.scope import settings_of


def producer_of(snapshot: Snapshot, need: Need, consumer: Obj) -> tuple[Kind, Obj] | None:
    """It first looks among the kinds that have Warning Events there, which mostly spares a list of every kind."""
    view = snapshot.branch()
    kinds = [kind for kind in listable_kinds(view) if kind.namespaced and not is_built_in(kind.group)]
    kinds = [kind for kind in kinds if not is_of_an_engine(kind.resource)]
    troubled = {event.text("involvedObject.kind") for event in warnings_in(view, need.namespace)}
    owners = need.find(view).first.owner_uids
    likely = [kind for kind in kinds if kind.name in troubled or kind.name.endswith(need.kind.name)]
    for some in (likely, kinds):
        found = [
            (kind, item)
            for kind in some
            for item in view.list(kind, need.namespace, with_managers=True)
            if item.uid != consumer.uid and (item.uid in owners or makes(view, kind, item, need))
        ]
        if found or view.missing:
            break
    for kind, item in found[:1]:
        stored = as_stored(snapshot, kind)
        return stored, snapshot.list(stored, item.namespace, name=item.name, with_managers=True).first or item
    return None


def warnings_in(snapshot: Snapshot, namespace: str) -> Listing:
    return snapshot.list(EVENT, namespace, fields={"type": "Warning"})


def makes(snapshot: Snapshot, kind: Kind, resource: Obj, need: Need) -> bool:
    paths = list(_paths_to(need.name, resource.get("spec"), ()))
    schema = spec_schema(snapshot.list(CRD, name=kind.resource).first, resource) if paths else Obj()
    if any(_is_an_output(path, schema, need.kind) for path in paths):
        return True
    # Such as a SealedSecret, unless it gives its output another name.
    is_renamed = resource.text("spec.target.name") or resource.text("spec.template.metadata.name")
    return resource.name == need.name and kind.name.endswith(need.kind.name) and is_renamed in ("", need.name)


def _paths_to(name: str, node: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if node == name:
        yield path
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _paths_to(name, child, (*path, str(key)))


def _is_an_output(path: tuple[str, ...], schema: Obj, kind: Kind) -> bool:
    """By the field's name and description, or those of the map that it is the `name` of."""
    descriptions = []
    for step in path:
        schema = Obj(schema.part("properties").get(step) or {})
        descriptions.append(schema.text("description"))
    depth = 2 if path[-1:] == ("name",) else 1
    words, said = [word for step in path[-depth:] for word in words_of(step)], " ".join(descriptions[-depth:])
    if {"write", "target", "destination", "output"} & set(words):
        return True
    if not said:
        return path == (f"{kind.name[0].lower()}{kind.name[1:]}Name",)
    return "ref" not in words and kind.name.lower() in said.lower() and bool(AN_OUTPUT.search(said))


def writers_of(snapshot: Snapshot, need: Need) -> Iterable[tuple[Obj, str]]:
    """The workloads beside it that have a flag for its name, each with that flag. It may be misspelt."""
    for workload in (item for kind in WORKLOADS for item in snapshot.list(kind, need.namespace)):
        for name, value in settings_of(workload).items():
            if re.search(f"(?i){need.kind.name}(?!.*namespace)", name) and value and near_matches(need.name, [value]):
                yield workload, f"{name}={value}"
