"""Walks a CRD's schema: which fields the server would prune, and which rules it would apply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from kubectl_plugins.cluster.objects import Obj

NOT_EVALUATED = "is not evaluated against its new format"
_NEVER_PRUNED = ("apiVersion", "kind", "metadata")


def pruned(
    value: object, schema: Obj, path: tuple[str | int, ...] = (), keeps: bool = False
) -> Iterator[tuple[str | int, ...]]:
    """The fields with a value that the server would drop."""
    keeps = keeps or schema.get("x-kubernetes-preserve-unknown-fields") is True
    if isinstance(value, list):
        for index, each in enumerate(value):
            yield from pruned(each, schema.part("items"), (*path, index), keeps)
    elif isinstance(value, dict):
        is_resource = not path or schema.get("x-kubernetes-embedded-resource")
        properties = schema.get("properties") or {}
        for name, each in value.items():
            if each in (None, {}, []) or (is_resource and name in _NEVER_PRUNED):
                continue
            if isinstance(child := properties.get(name, schema.get("additionalProperties")), dict):
                yield from pruned(each, Obj(child), (*path, name))
            elif child is True:  # any value may stand there, but no field of a map inside it
                yield from pruned(each, Obj(), (*path, name))
            elif not keeps:
                yield (*path, name)


def children(schema: Obj) -> dict[str, Obj]:
    return {name: Obj(each) for name, each in schema.part("properties").items() if isinstance(each, dict)}


def field_path(steps: Iterable[str | int]) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".") or "."


def validation_rules(schema: Obj) -> Iterator[str]:
    """Those in CEL, at any depth."""
    yield from (each.text("rule") for each in schema.parts("x-kubernetes-validations"))
    for child in filter(None, (*children(schema).values(), schema.part("items"), schema.part("additionalProperties"))):
        yield from validation_rules(child)
