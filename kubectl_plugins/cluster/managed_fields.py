"""Moves the record of who owns which field to another version of a kind. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kubectl_plugins.cluster.objects import Obj, apply_merge_patch


def relabelled(entries: Sequence[Obj], api_version: str, schema: Obj | None, *, staying: Collection[str]) -> list[Obj]:
    """With a `schema`, the versions differ in shape. An entry that doesn't fit it goes, unless its version stays."""
    result: dict[tuple[str, ...], Obj] = {}
    for entry in entries:
        if schema is None or _fits(entry.part("fieldsV1"), schema, is_root=True):
            entry = Obj(entry, apiVersion=api_version)
        elif entry.text("apiVersion").rpartition("/")[2] not in staying:
            continue
        key = tuple(map(entry.text, ("manager", "operation", "subresource", "apiVersion")))
        result[key] = Obj(apply_merge_patch(result[key], entry)) if key in result else entry
    return list(result.values())


def _fits(fields: Obj, schema: Obj, *, is_root: bool = False) -> bool:
    for key, inner in fields.items():
        marker, _, name = key.partition(":")
        if key == "." or (is_root and name == "metadata"):
            continue
        child = (
            schema.part("properties").get(name, schema.get("additionalProperties"))
            if marker == "f"
            else schema.get("items")
        )
        if not (
            _fits(Obj(inner), Obj(child))
            if isinstance(child, dict)
            else schema.get("x-kubernetes-preserve-unknown-fields")
        ):
            return False
    return True
