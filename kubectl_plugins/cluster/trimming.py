"""Leaves out of a dump the bulk that no verdict reads."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from kubectl_plugins.cluster.crds import resource_type_of
from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CRD, ROLE
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Listing

_OF_KUBERNETES = "kubernetes.io/bootstrapping"
_LEVELS_KEPT = 2  # a verdict goes by the names of the fields of each spec and status, whether they are set or not


def trimmed(objects: Sequence[Obj], differing: Collection[str]) -> Iterator[Obj]:
    """The CRDs that are `differing` from a chart's keep the name of every field."""
    bindings = [item for item in objects if item.is_whole and "roleRef" in item and not _is_for_the_control_plane(item)]
    bound = {binding.text("roleRef.name") for binding in bindings}
    for item in objects:
        if item.kind == CRD.name and item.is_whole:
            resources = [each for each in objects if each.type == resource_type_of(item)]
            yield _with_used_schemas(item, resources, item.name in differing)
        elif item.kind in (ROLE.name, CLUSTER_ROLE.name):
            yield from [item] if item.name in bound or _OF_KUBERNETES not in item.labels else ()
        elif not (item.is_whole and "roleRef" in item and _is_for_the_control_plane(item)):
            yield item


def without_equal_schemas(answers: Listing, differing: Collection[str]) -> Listing:
    """A Helm record has the fields of its chart's CRDs, which matter only where the cluster's lacks some."""

    def brief(crd: Obj) -> Obj:
        return crd if crd.name in differing else Obj(apply_merge_patch(crd, {"spec": {"versions": None}}))

    items = (Obj(each, crds=[*map(brief, each.parts("crds"))]) if each.get("crds") else each for each in answers)
    return replace(answers, items=tuple(items))


def _is_for_the_control_plane(binding: Obj) -> bool:
    names = (subject.text("name") for subject in binding.parts("subjects"))
    is_for_all = any(name.startswith(("system:authenticated", "system:serviceaccounts")) for name in names)
    return _OF_KUBERNETES in binding.labels and not is_for_all


def _with_used_schemas(crd: Obj, resources: Sequence[Obj], has_all: bool) -> Obj:
    versions = [
        version | {"schema": {"openAPIV3Schema": _used(schema, resources, _LEVELS_KEPT, has_all)}}
        if (schema := version.part("schema.openAPIV3Schema"))
        else version
        for version in crd.parts("spec.versions")
    ]
    return Obj(crd, spec=crd.part("spec") | {"versions": versions})


def _used(schema: Obj, values: Sequence[Any], levels: int, has_all: bool) -> dict[str, Any]:
    """What describes those values, what is required, and the first few `levels` of the rest."""
    maps = [value for value in values if isinstance(value, dict)]
    kept = {key: part for key, part in schema.items() if key != "description" or (values and levels < 1)}
    if fields := schema.part("properties"):
        kept["properties"] = {
            name: _used(Obj(field), [each[name] for each in maps if name in each], levels - 1, has_all)
            for name, field in fields.items()
            if has_all or levels > 0 or maps or name in schema.texts("required") or name == "matchLabels"
        }
    if items := schema.part("items"):
        kept["items"] = _used(
            items, [item for value in values if isinstance(value, list) for item in value], levels, has_all
        )
    if others := schema.part("additionalProperties"):
        kept["additionalProperties"] = _used(
            others, [value for each in maps for value in each.values()], levels - 1, has_all
        )
    return kept
