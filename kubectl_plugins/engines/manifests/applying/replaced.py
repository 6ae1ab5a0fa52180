"""What the last apply replaced of each operator, kept beside the backups so that it can be put back."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from kubectl_plugins.cluster.backups import backup_folder
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import (
    API_SERVICE,
    CLUSTER_ROLE,
    CRD,
    JOB,
    MUTATING_WEBHOOKS,
    NAMESPACE,
    POD,
    VALIDATING_WEBHOOKS,
    VOLUME,
    VOLUME_CLAIM,
    WORKLOADS,
)
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, merge_patch, parse_object
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.engines.api.apply import Written
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.rbac import role_of
from kubectl_plugins.support.files import FileError, read_text, write_private

# With the custom resources, these hold data or cannot be changed back.
_STAY_AS_THEY_ARE = (CRD, NAMESPACE, VOLUME, VOLUME_CLAIM, JOB, POD)
# If one of these is new, it would go on running or intercepting requests.
_GO_IF_NEW = (*WORKLOADS, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, API_SERVICE)
_MOST_BYTES = 256 * 2**20


def keep_replaced(cluster: Cluster, entries: Sequence[Entry], operators: Iterable[Ref]) -> frozenset[Ref]:
    """Returns the operators that now have a way back."""
    kept = set()
    for operator in operators:
        own = [(entry, entry.written) for entry in _entries_for(operator.namespace, entries) if entry.written]
        changed = {entry for entry, written in own if _can_be_undone(entry, written)}
        if changed:
            returning = (written for entry, written in own if entry.is_operator or entry in changed)
            record = {"objects": [*map(_way_back, returning)]}
            with suppress(FileError):  # it is no backup: the gate has saved what would be lost
                write_private(_file_of(cluster, operator), json.dumps(record))
                kept.add(operator)
    return frozenset(kept)


def read_replaced(cluster: Cluster, operator: Ref) -> Obj:
    """Each of its `objects` has what was `applied`, what that left as its `fields` and `change`, and `before`."""
    path = _file_of(cluster, operator)
    return parse_object(read_text(path, limit=_MOST_BYTES)) if path.exists() else Obj()


def forget_replaced(cluster: Cluster, operator: Ref) -> None:
    _file_of(cluster, operator).unlink(missing_ok=True)


def _file_of(cluster: Cluster, operator: Ref) -> Path:
    return backup_folder(cluster) / f".replaced-{operator.name}.{operator.namespace}"


def _entries_for(namespace: str, entries: Sequence[Entry]) -> list[Entry]:
    """What is in that namespace or leads to it. Where all workloads are in it, everything."""
    ordinary = [entry for entry in entries if not (entry.is_custom or entry.applier)]
    if all(entry.object.namespace == namespace for entry in entries if entry.is_operator):
        return ordinary
    own = [entry for entry in ordinary if namespace in _places_of(entry.object)]
    bound = {role_of(entry.object).name for entry in own if entry.object.get("roleRef")}
    return [*own, *(entry for entry in ordinary if entry.manifest.is_a(CLUSTER_ROLE) and entry.object.name in bound)]


def _places_of(item: Obj) -> set[str]:
    services = (webhook.part("clientConfig.service") for webhook in item.parts("webhooks"))
    named = (*item.parts("subjects"), *services, item.part("spec.service"))
    return {item.namespace, *(each.text("namespace") for each in named)}


def _can_be_undone(entry: Entry, written: Written) -> bool:
    if not written.before:
        return entry.manifest.is_a(*_GO_IF_NEW)
    return not entry.manifest.is_a(*_STAY_AS_THEY_ARE) and _content(written.before) != _content(written.after)


def _way_back(written: Written) -> dict[str, object]:
    """The new manifest with the old values, so that it claims no field that the server or a controller fills in."""
    before, after = _content(written.before), _content(written.after)
    return {
        "applied": {"apiVersion": after["apiVersion"], "kind": after.kind, "metadata": _identity(written.after)},
        "fields": _named_in(written.wanted, after),
        "change": merge_patch(before, after) if written.before else {},
        "before": apply_merge_patch(written.wanted, merge_patch(after, before)) if written.before else None,
    }


def _named_in(wanted: object, stored: object) -> object:
    """The server's values for the fields that a manifest sets."""
    if isinstance(wanted, dict) and isinstance(stored, dict):
        return {key: _named_in(wanted[key], stored[key]) for key in wanted if key in stored}
    if isinstance(wanted, list) and isinstance(stored, list) and len(wanted) == len(stored):
        return [*map(_named_in, wanted, stored)]
    return stored


def _identity(item: Obj) -> dict[str, str]:
    return {"name": item.name, "namespace": item.namespace, "uid": item.uid}


def _content(item: Obj) -> Obj:
    return Obj(apply_merge_patch(restorable(item), {"status": None}))
