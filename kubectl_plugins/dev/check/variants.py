"""A sample with some fields left out, emptied, added or changed. Pure."""

from __future__ import annotations

import copy
import itertools
import json
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check.values import others, schema_for, smallest

Path = tuple[str | int, ...]
Parents = tuple[tuple[Path, Any], ...]  # those that the sample lacks, each with its value
OF_THE_SAMPLE, FIRST_VALUE, FURTHER_VALUE, LIKE_NONE = 0, 1, 3, 6  # ranks: the lowest is tried first
_DEEPEST = 8
_MOST_ITEMS = 2
_MOST_TOGETHER, _FEWEST_VARIANTS = 16, 24
# Operators pass Kubernetes' own types on whole. They are known by their usual names, or by fields that only they have.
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
    {"accessModes", "volumeMode", "dataSource"},
    {"emptyDir", "hostPath", "nfs"},
    {"key", "name", "optional"},
    {"matchLabels", "matchExpressions"},
    {"ingressClassName", "defaultBackend"},
    {"parentRefs", "hostnames", "rules"},
    {"scaleUp", "scaleDown"},
    {"containerResource", "external", "pods"},
)
_A_FEW_OF_THEIRS = ("containers", "image", "env", "resources", "nodeSelector", "type", "periodSeconds")
_SET_ONCE = re.compile(
    r"immutable|(cannot|can't|can not|not) be (updated|changed|modified)"
    r"|(only|just).{0,40}(creat|initial|first|bootstrap)",
    re.IGNORECASE,
)
_HOLDS_IT_BACK = re.compile("pause|suspend|unmanaged|hibernat|dryRun|^initial|^bootstrap|^skip", re.IGNORECASE)


_HIDES_OTHERS = re.compile("(?i)^enabled?$|^disabled?$")


class FieldEdit(NamedTuple):
    path: Path
    value: Any  # None leaves it out
    parents: Parents
    rank: int
    is_editable: bool  # nothing says that a change to it is meant to be ignored
    next_value: Any = None  # for an edit from one value to another

    @property
    def field(self) -> str:
        return field_name(self.path)


@dataclass(frozen=True)
class Variant:
    sample: Obj
    edits: tuple[FieldEdit, ...] = ()

    @cached_property
    def resource(self) -> Obj:
        resource = self.sample
        for edit in self.edits:
            resource = with_value(resource, edit.path, edit.value, edit.parents)
        return resource

    @property
    def fields(self) -> set[str]:
        return {edit.field for edit in self.edits}

    @property
    def is_editable(self) -> bool:
        return all(edit.is_editable for edit in self.edits)

    @property
    def edited_again(self) -> Obj:
        """Some edits show only where the field's parent, or another entry of its map, is there before and after."""
        again = (edit if edit.next_value is None else edit._replace(value=edit.next_value) for edit in self.edits)
        return Variant(self.sample, tuple(again)).resource

    def split(self, parts: int) -> list[Variant]:
        size = -(-len(self.edits) // parts)
        return [replace(self, edits=self.edits[start : start + size]) for start in range(0, len(self.edits), size)]


def edits_of(sample: Obj, schema: Obj, examples: Iterable[Obj] = ()) -> list[FieldEdit]:
    """`examples` are other resources of that kind, whose values are the first choice."""
    values: dict[str, list[Any]] = defaultdict(list)
    for path, value in (found for example in examples for found in _values_in(example.get("spec"), ("spec",))):
        values[field_name(path)].append(value)
    by_size = {name: sorted(found, key=lambda value: len(json.dumps(value))) for name, found in values.items()}
    return list(_Fields(by_size).edits(schema.part("properties.spec"), sample.part("spec"), ("spec",), (), True))


def variants_of(sample: Obj, edits: Sequence[FieldEdit], seed: int) -> list[Variant]:
    """Neighbours go together, so that a part which holds the operator up spoils few variants. The likeliest first."""
    most = min(max(1, len(edits) // _FEWEST_VARIANTS), _MOST_TOGETHER)
    groups: dict[tuple[int, bool], list[list[FieldEdit]]] = defaultdict(list)
    alone = []
    for edit in edits:
        if _HIDES_OTHERS.search(str(edit.path[-1])) or _HOLDS_IT_BACK.search(str(edit.path[-1])):
            alone.append([edit])
            continue
        alike = groups[edit.rank, edit.is_editable]
        fitting = (group for group in alike if len(group) < most and not any(_overlap(edit, other) for other in group))
        if (group := next(fitting, None)) is None:
            alike.append(group := [])
        group.append(edit)
    together = [*alone, *itertools.chain(*groups.values())]
    random.Random(seed).shuffle(together)
    together.sort(key=lambda group: (group[0].rank, -len(group), min(len(edit.path) for edit in group)))
    return [Variant(sample, tuple(group)) for group in together]


def field_name(path: Path) -> str:
    return "".join("[]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def with_value(resource: Obj, path: Path, value: Any, parents: Parents = ()) -> Obj:
    result, lacking = Obj(copy.deepcopy(dict(resource))), dict(parents)
    holder: Any = result
    for depth, step in enumerate(path[:-1], 1):
        if isinstance(step, str) and not holder.get(step):
            holder[step] = copy.deepcopy(lacking.get(path[:depth], {}))
        holder = holder[step]
    if value is None:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return result


def _overlap(one: FieldEdit, other: FieldEdit) -> bool:
    return all(step == others_step for step, others_step in zip(one.path, other.path, strict=False))


def _values_in(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    inner = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, item in inner:
        if item not in (None, "", [], {}):
            yield (*path, step), item
            yield from _values_in(item, (*path, step))


@dataclass(frozen=True)
class _Fields:
    examples: Mapping[str, Sequence[Any]]  # by field, the smallest first

    def edits(self, declared: Obj, value: Any, path: Path, parents: Parents, is_editable: bool) -> Iterator[FieldEdit]:
        """Of what is inside this value. It is not the sample's own if it has `parents`."""
        schema = schema_for(declared, value)
        if len(path) > _DEEPEST:
            return
        if isinstance(value, list):
            for index, item in enumerate(value[:_MOST_ITEMS] if not parents else value[:1]):
                yield from self.edits(schema.part("items"), item, (*path, index), parents, is_editable)
        elif isinstance(value, dict):
            properties = schema.part("properties")
            is_kubernetes = any(signs <= properties.keys() for signs in _SIGNS_OF_KUBERNETES)
            for name, definition in properties.items():
                if not is_kubernetes or name in _A_FEW_OF_THEIRS or (name in value and not parents):
                    is_required = name in schema.texts("required")
                    current = value.get(name)
                    child = schema_for(Obj(definition), current)
                    yield from self._of_field(child, current, (*path, name), parents, is_editable, is_required)

    def _of_field(
        self, schema: Obj, current: Any, path: Path, parents: Parents, is_editable: bool, is_required: bool
    ) -> Iterator[FieldEdit]:
        name = str(path[-1])
        is_editable &= not (_HOLDS_IT_BACK.search(name) or _SET_ONCE.search(schema.text("description")))
        is_own = current is not None and not parents
        choices = self._choices(schema, current, path)
        values = [*choices, *(least for least in [smallest(schema)] if least not in (None, current, *choices))]
        if current is not None and not is_required:
            values.append(None)
        for number, value in enumerate(values):
            # An empty text or list that is added mostly reads as absent.
            later = LIKE_NONE if current is None and value in ("", []) else FURTHER_VALUE
            rank = OF_THE_SAMPLE if is_own else later if number else FIRST_VALUE
            next_values = (other for other in self._choices(schema, value, path) if other != current)
            next_value = next(next_values, None) if value in choices and (parents or isinstance(value, dict)) else None
            yield FieldEdit(path, value, parents, rank, is_editable, next_value)
        if not _PASSED_ON.search(name):
            if not current and choices and isinstance(choices[0], dict | list):
                current, parents = choices[0], (*parents, (path, choices[0]))
            yield from self.edits(schema, current, path, parents, is_editable)

    def _choices(self, schema: Obj, current: Any, path: Path) -> list[Any]:
        """An object that is there has its fields changed one by one."""
        is_whole = current is None or not isinstance(current, dict | list)
        used = [value for value in self.examples.get(field_name(path), ()) if is_whole and value != current][:1]
        made_up = others(str(path[-1]), schema, current)
        return [*used, *(value for value in made_up if value not in used)] if schema.get("enum") else used or made_up
