"""A sample with one field left out, emptied, added or changed; and a case with less in it. Pure."""

from __future__ import annotations

import copy
import json
import random
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check.cases import Case
from kubectl_plugins.dev.check.values import others, schema_for, smallest

Path = tuple[str | int, ...]
_DEEPEST = 8
_MOST_ITEMS = 2
# Operators pass these on whole, and their thousands of fields would take all the time.
_PASSED_ON = re.compile(
    "^(affinity|tolerations|env|envFrom|volumes|volumeMounts|lifecycle|topologySpreadConstraints|dnsConfig"
    "|hostAliases|ephemeralContainers|ownerReferences|managedFields|status|limits|requests|claims|dataSource|dataSourceRef)$"
    "|([sS]ecurityContext|Selector|Affinity)$"
)
_SIGNS_OF_KUBERNETES = (
    {"containers", "nodeName"},
    {"image", "livenessProbe", "stdin"},
    {"exec", "httpGet"},
    {"clusterIP", "ports"},
)
_SET_ONCE = re.compile(
    r"immutable|(cannot|can't|can not|not) be (updated|changed|modified)"
    r"|(only|just).{0,40}(creat|initial|first|bootstrap)",
    re.IGNORECASE,
)
_HOLDS_IT_BACK = re.compile("pause|suspend|unmanaged|hibernat|dryRun|^initial|^bootstrap|^skip", re.IGNORECASE)


class Variant(NamedTuple):
    field: str
    resource: Obj
    rank: int  # the lowest is the likeliest to show a bug
    is_editable: bool  # nothing says that a change to it is meant to be ignored


def variants_of(sample: Obj, schema: Obj, seed: int) -> list[Variant]:
    """The likeliest first, and otherwise in an order that depends on the `seed` alone."""
    found: dict[str, Variant] = {}
    spec = sample.part("spec")
    for path, value, rank, is_editable in _edits(schema.part("properties.spec"), spec, ("spec",), 0, True):
        resource = _with(sample, schema, path, value)
        if resource != sample:
            variant = Variant(field_name(path), resource, rank, is_editable)
            found.setdefault(json.dumps(resource, sort_keys=True), variant)
    variants = list(found.values())
    random.Random(seed).shuffle(variants)
    return sorted(variants, key=lambda variant: variant.rank)


def field_name(path: Path) -> str:
    return "".join("[]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def _edits(
    declared: Obj, value: Any, path: Path, rank: int, is_editable: bool
) -> Iterator[tuple[Path, Any, int, bool]]:
    """Of what is inside this value. None stands for leaving it out. An empty value ranks just before another."""
    schema = schema_for(declared, value)
    if len(path) > _DEEPEST:
        return
    if isinstance(value, list):
        for index, item in enumerate(value[:_MOST_ITEMS]):
            yield from _edits(schema.part("items"), item, (*path, index), rank, is_editable)
        return
    properties = schema.part("properties")
    rank += 2 * any(signs <= properties.keys() for signs in _SIGNS_OF_KUBERNETES)
    for name, definition in properties.items():
        current, inner = (value or {}).get(name), (*path, name)
        child = schema_for(Obj(definition), current)
        may_edit = is_editable and not (_HOLDS_IT_BACK.search(name) or _SET_ONCE.search(child.text("description")))
        own_rank = rank + 1 if current is None else min(rank, 1)
        if current is not None and name not in schema.texts("required"):
            yield inner, None, 0, may_edit
        if (least := smallest(child)) is not None:
            # An empty text or list that is added mostly reads as absent.
            is_like_none = current is None and least in ("", [])
            yield inner, least, max(0, 2 * own_rank - 1) + (4 if is_like_none else 0), may_edit
        for other in others(name, child, current):
            yield inner, other, 2 * own_rank, may_edit
        if not _PASSED_ON.search(name):
            yield from _edits(child, current, inner, rank + (current is None), may_edit)


def _with(resource: Obj, schema: Obj, path: Path, value: Any) -> Obj:
    """Parents that are missing get their required fields, and are switched on."""
    result = Obj(copy.deepcopy(dict(resource)))
    holder: Any = result
    for step in path[:-1]:
        schema = schema.part("items") if isinstance(step, int) else Obj(schema.part("properties").get(step) or {})
        if isinstance(step, str) and holder.get(step) is None:
            holder[step] = copy.deepcopy(next(iter(others("", Obj(schema, default=None), None)), {}))
        holder = holder[step]
    if value is None:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return result


def removable(case: Case) -> list[Path]:
    """What a smaller case could do without, the outermost first. The edit itself stays."""

    def paths(value: Any, other: Any, path: Path) -> Iterator[Path]:
        if isinstance(value, dict) and isinstance(other, dict):
            steps: list[Any] = [name for name in value if name in other]
        elif isinstance(value, list) and isinstance(other, list):
            steps = list(range(min(len(value), len(other))))
        else:
            return
        for step in steps:
            if value[step] == other[step]:
                yield (*path, step)
            yield from paths(value[step], other[step], (*path, step))

    spec = case.resource.get("spec")
    return sorted(paths(spec, (case.edited or case.resource).get("spec"), ("spec",)), key=len)


def without(case: Case, paths: list[Path]) -> Case:
    def less(resource: Obj) -> Obj:
        # The later items of a list first, so that the earlier ones keep their places.
        for path in sorted(paths, key=lambda path: [(isinstance(step, int), step) for step in path], reverse=True):
            resource = _with(resource, Obj(), path, None)
        return resource

    return replace(case, resource=less(case.resource), edited=case.edited and less(case.edited))


def parts_of_edit(case: Case) -> list[Case]:
    """Where an edit adds or removes a whole object, the same with one field fewer in that object."""
    if not case.edited:
        return []
    before, after = (removable(replace(case, resource=side, edited=None)) for side in (case.resource, case.edited))
    smaller = []
    for path in (path for path in before if path not in after and path[:-1] not in (("spec",), *after)):
        smaller.append(replace(case, resource=_with(case.resource, Obj(), path, None)))
    for path in (path for path in after if path not in before and path[:-1] not in (("spec",), *before)):
        smaller.append(replace(case, edited=_with(case.edited, Obj(), path, None)))
    return smaller
