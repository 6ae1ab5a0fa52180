"""Walks a CRD's schema: which fields the server would prune, and which rules it would apply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubectl_plugins.cluster.objects import Obj

NOT_EVALUATED = "is not evaluated against its new format"
_OF_METADATA = (
    *("name", "generateName", "namespace", "labels", "annotations", "ownerReferences", "finalizers", "managedFields"),
    *("uid", "resourceVersion", "generation", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
_NEVER_PRUNED = ("apiVersion", "kind", "metadata")


def pruned(
    value: object, schema: Obj, path: tuple[str | int, ...] = (), keeps: bool = False
) -> Iterator[tuple[str | int, ...]]:
    """The fields that the server would drop. An empty one may say much, as `selfSigned: {}` does."""
    keeps = keeps or schema.get("x-kubernetes-preserve-unknown-fields") is True
    if isinstance(value, list):
        for index, element in enumerate(value):
            yield from pruned(element, schema.part("items"), (*path, index), keeps)
    elif isinstance(value, dict):
        is_resource = not path or schema.get("x-kubernetes-embedded-resource")
        properties = schema.get("properties") or {}
        for name, member in value.items():
            if is_resource and name in _NEVER_PRUNED:
                yield from _coerced_away(member, (*path, name)) if path else ()
                continue
            child = properties.get(name, schema.get("additionalProperties"))
            if member is None:  # it says something only where a default would take its place
                if isinstance(child, dict) and "default" in child and not child.get("nullable"):
                    yield (*path, name)
            elif isinstance(child, dict):
                yield from pruned(member, Obj(child), (*path, name))
            elif child is True:  # any value may stand there, but no field of a map inside it
                yield from pruned(member, Obj(), (*path, name))
            elif not keeps:
                yield (*path, name)


def _coerced_away(member: object, path: tuple[str | int, ...]) -> Iterator[tuple[str | int, ...]]:
    """Of an embedded resource's apiVersion, kind and metadata, the server drops what an object's could not be."""
    if member is not None and not isinstance(member, dict if path[-1] == "metadata" else str):
        yield path
    elif isinstance(member, dict):
        yield from ((*path, key) for key, value in member.items() if not _fits_metadata(key, value))


def _fits_metadata(key: str, value: object) -> bool:
    if key in ("labels", "annotations") and value is not None:
        return isinstance(value, dict) and all(isinstance(each, str | None) for each in value.values())
    if key in ("name", "generateName", "namespace"):
        return isinstance(value, str | None)
    return key in _OF_METADATA


def children(schema: Obj) -> dict[str, Obj]:
    return {name: Obj(child) for name, child in schema.part("properties").items() if isinstance(child, dict)}


def field_path(steps: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".") or "."


def validation_rules(schema: Obj) -> Iterator[str]:
    """Those in CEL, at any depth."""
    yield from (rule.text("rule") for rule in schema.parts("x-kubernetes-validations"))
    for child in filter(None, (*children(schema).values(), schema.part("items"), schema.part("additionalProperties"))):
        yield from validation_rules(child)
