"""What counts as data, and what a backup has to have of it. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.finalizers import operator_finalizers
from kubectl_plugins.cluster.kinds import (
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    OLM_GROUPS,
    ROLE_BINDING,
    SECRET,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
    VOLUME,
    VOLUME_CLAIM,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import RECLAIM_POLICY, restorable
from kubectl_plugins.ownership.marks import is_of_an_engine

_SNAPSHOT_GROUPS = ("snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io")
_RECORDS_OF_DATA = ("Backup", "Snapshot")  # a schedule makes new ones, and never the past ones again
_IN_EVERY_NAMESPACE = {
    *((CONFIG_MAP.name, name) for name in ("kube-root-ca.crt", "openshift-service-ca.crt")),
    *((SERVICE_ACCOUNT.name, name) for name in ("default", "builder", "deployer")),
    *((ROLE_BINDING.name, f"system:{name}") for name in ("deployers", "image-builders", "image-pullers")),
}


def is_storage(kind: Kind) -> bool:
    """No backup has what these stand for."""
    return kind in (VOLUME_CLAIM, VOLUME) or (kind.group in _SNAPSHOT_GROUPS and not kind.name.endswith("Class"))


def is_custom(kind: Kind) -> bool:
    """An engine's own objects only say what to install."""
    return not (is_built_in(kind.group) or is_of_an_engine(kind.resource) or is_storage(kind))


def is_data(kind: Kind) -> bool:
    return kind in (SECRET, CONFIG_MAP) or is_custom(kind)


def may_hold_data(kind: Kind) -> bool:
    return is_data(kind) or is_storage(kind) or kind in (NAMESPACE, CRD)


def is_at_stake(kind: Kind) -> bool:
    """Whether a write to it can lose data, as a StatefulSet's does by its claims."""
    return may_hold_data(kind) or kind == STATEFUL_SET


def settings_of(item: Obj) -> dict[str, Any]:
    """Of an engine's own object, which otherwise says only what to install."""
    return {key: value for key in ("config", "parameters") if item.is_whole and (value := item.part(f"spec.{key}"))}


def may_have_finalizers(kind: Kind) -> bool:
    """Such as run an operator's own code, which can drop a database. A Service's, say, or OLM's, guard no data."""
    return is_data(kind) or not (is_built_in(kind.group) or is_storage(kind) or kind.group in OLM_GROUPS)


def finalizers_of(kind: Kind, item: Obj) -> list[str]:
    return operator_finalizers(item) if may_have_finalizers(kind) else []


def goes_with_its_claim(volume: Obj) -> bool:
    return bool(volume) and volume.text(f"spec.{RECLAIM_POLICY}") != "Retain"


def is_in_every_namespace(item: Obj) -> bool:
    """`item` has to come with its managers, since someone may use one of OpenShift's names elsewhere."""
    if (item.kind, item.name) not in _IN_EVERY_NAMESPACE:
        return False
    is_a_persons = any(entry.text("manager").startswith("kubectl") for entry in item.parts("metadata.managedFields"))
    return item.name == "default" or not is_a_persons


def is_made_by_its_owner(resource: Obj, owner: Obj) -> bool:
    """Its only author is the program that reports on its owner. One that was adopted or edited is a person's."""
    entries = [entry for entry in resource.parts("metadata.managedFields") if entry.get("subresource") != "status"]
    authors = {entry.text("manager") for entry in entries if _has_content(entry.part("fieldsV1"))}
    adopters = {entry.text("manager") for entry in entries if "f:ownerReferences" in entry.part("fieldsV1.f:metadata")}
    has_controller = any(owner.get("controller") is True for owner in resource.parts("metadata.ownerReferences"))
    adopters = {name for name in adopters if program_of(name) in reporters_on(owner)}
    is_a_record = resource.kind.endswith(_RECORDS_OF_DATA)
    is_as_created = resource.number("metadata.generation", 1) == 1  # managers forget who has edited a list before
    return has_controller and bool(adopters) and authors <= adopters and is_as_created and not is_a_record


def reporters_on(resource: Obj) -> set[str]:
    """The programs that write its status."""
    entries = (entry for entry in resource.parts("metadata.managedFields") if "f:status" in entry.part("fieldsV1"))
    return {program_of(entry.text("manager")) for entry in entries} - {"kubectl"}


def program_of(manager: str) -> str:
    """Some give each of their controllers a manager of its own, as in cert-manager-orders."""
    return manager.partition("-")[0]


def _has_content(fields: Obj) -> bool:
    return bool(
        fields.keys() - {"f:metadata", "f:status"} or fields.part("f:metadata").keys() & {"f:labels", "f:annotations"}
    )


def survives_in(item: Obj, *copies: Obj, with_status: bool) -> bool:
    """Whether each of its values is in one of those, at the same place."""
    if not item.is_whole:
        return False
    left_out = ("apiVersion", "kind") if with_status else ("apiVersion", "kind", "status")
    content = {
        key: value for key, value in (restorable(item) | {"data": item.get("data")}).items() if key not in left_out
    }
    marks = {"labels": item.labels, "annotations": restorable(item).annotations}
    content["metadata"] = {key: table for key, table in marks.items() if table}
    content = {key: value for key, value in content.items() if value != {}}
    return _is_in(content, copies)


def _is_in(value: Any, copies: Sequence[Any]) -> bool:
    if isinstance(value, dict):
        maps = [copy for copy in copies if isinstance(copy, dict)]
        return bool(maps) and all(_is_in(inner, [copy.get(key) for copy in maps]) for key, inner in value.items())
    if isinstance(value, list) and value:
        lists = [copy for copy in copies if isinstance(copy, list) and len(copy) >= len(value)]
        return any(all(_is_in(inner, [other]) for inner, other in zip(value, copy, strict=False)) for copy in lists)
    return value is None or any(type(copy) is type(value) and copy == value for copy in copies)
