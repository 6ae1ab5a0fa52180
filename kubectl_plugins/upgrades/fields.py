"""Each field that differs between two versions of an object, with no credential among the values. Pure."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from kubectl_plugins.cluster.kinds import SECRET
from kubectl_plugins.cluster.objects import LAST_APPLIED, Obj
from kubectl_plugins.model.diff import FieldChange
from kubectl_plugins.support.masking import masked, masked_object
from kubectl_plugins.support.masking.names import credential_at

# By which Kubernetes' own lists, and most others, tell their items apart.
_LIST_KEYS = ("mountPath", "name", "containerPort", "port", "topologyKey", "key", "type", "ip")
_EMPTY: tuple[object, ...] = (None, {}, [])


class _Place(NamedTuple):
    path: str = ""
    credential: str = ""

    def field(self, name: str, holder: dict[str, Any]) -> _Place:
        step = f"[{name}]" if "." in name else f".{name}"
        return _Place(f"{self.path}{step}".removeprefix("."), credential_at(name, holder, self.credential))

    def item(self, key: object) -> _Place:
        return self._replace(path=f"{self.path}[{key}]")


def changed_fields(old: Obj, new: Obj, asked: Obj | None = None) -> list[FieldChange]:
    """With `asked`, the other two are the server's. What it adds and nobody asked for is a default, and left out."""
    versions = [_content(item) for item in (old, new, new if asked is None else asked)]
    changes: list[FieldChange] = []
    for name in dict.fromkeys([*versions[1], *versions[0]]):
        place = _Place().field(name, new)
        before, after, wanted = (version.get(name) for version in versions)
        if (
            new.kind == SECRET.name and place.credential
        ):  # key by key, and whichever of the two fields it was asked for in
            before, after, wanted = before or {}, after or {}, after
        changes += _compare(place, before, after, wanted)
    return changes


def _content(item: Obj) -> dict[str, Any]:
    annotations = {key: value for key, value in item.annotations.items() if key != LAST_APPLIED}
    metadata = {"labels": item.labels, "annotations": annotations, "finalizers": item.texts("metadata.finalizers")}
    rest = {str(key): value for key, value in item.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    return {"metadata": metadata, **rest}


def _compare(place: _Place, old: Any, new: Any, asked: Any) -> Iterator[FieldChange]:
    if old == new or (old in _EMPTY and new in _EMPTY and not place.path.endswith(("emptyDir", "elector"))):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in dict.fromkeys([*new, *old]):
            inner = place.field(str(name), {str(key): value for key, value in {**old, **new}.items()})
            yield from _compare(
                inner, old.get(name), new.get(name), asked.get(name) if isinstance(asked, dict) else None
            )
    elif _are_maps(old or []) and _are_maps(new or []) and (old or new):
        yield from _compare_lists(place, old or [], new or [], asked if _are_maps(asked) else [])
    elif old is None:
        if asked is not None:
            yield FieldChange(place.path, None, _shown(place, asked))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _compare_words(place, old, new)
    elif isinstance(old, str) and isinstance(new, str) and "\n" in old + new and not place.credential:
        yield from _compare_lines(place, old, new)
    else:
        yield FieldChange(place.path, _shown(place, old), _shown(place, new))


def _are_maps(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _compare_lists(place: _Place, old: list[Any], new: list[Any], asked: list[Any]) -> Iterator[FieldChange]:
    keys = (key for key in _LIST_KEYS if key == "name" or not place.credential)  # its value becomes a part of the path
    if key := next((key for key in keys if _tells_apart(key, old) and _tells_apart(key, new)), None):
        before, after, wanted = ({str(item.get(key)): item for item in items} for items in (old, new, asked))
        for name in dict.fromkeys([*after, *before]):
            yield from _compare(place.item(name), before.get(name), after.get(name), wanted.get(name))
        if list(before) != list(after) and before.keys() == after.keys():
            yield FieldChange(f"{place.path}[*].{key}", list(before), list(after))
        return
    going = [(index, item) for index, item in enumerate(old) if item not in new]
    coming = [(index, item) for index, item in enumerate(new) if item not in old]
    wanted_items = asked if len(asked) == len(new) else new
    for gone, come in itertools.zip_longest(going, coming):
        if come:
            yield from _compare(place.item(come[0]), gone and gone[1], come[1], wanted_items[come[0]])
        else:
            yield from _compare(place.item(gone[0]), gone[1], None, None)
    if not (going or coming):
        yield FieldChange(place.path, _shown(place, old), _shown(place, new))  # only their order differs


def _tells_apart(key: str, items: list[dict[str, Any]]) -> bool:
    return all(key in item for item in items) and len({str(item[key]) for item in items}) == len(items)


def _compare_words(place: _Place, old: list[Any], new: list[Any]) -> Iterator[FieldChange]:
    """Such as a container's args, among which one change would get lost."""
    before, after = _shown(place, old), _shown(place, new)
    matcher = difflib.SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)))
    for operation, start, end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            pairs = itertools.zip_longest(before[start:end], after[new_start:new_end])
            for offset, (gone, come) in enumerate(pairs):
                yield FieldChange(place.item((start if come is None else new_start) + offset).path, gone, come)


def _compare_lines(place: _Place, old: str, new: str) -> Iterator[FieldChange]:
    """Such as a file in a ConfigMap. Its lines are masked together, since a key takes many."""
    before, after = old.split("\n"), new.split("\n")
    shown_before, shown_after = masked(old).split("\n"), masked(new).split("\n")
    for operation, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if operation != "equal":
            sides = (shown_before[start:end], shown_after[new_start:new_end])
            yield FieldChange(
                f"{place.path}, line {new_start + 1}", *("\n".join(lines) if lines else None for lines in sides)
            )


def _shown(place: _Place, value: Any) -> Any:
    return masked_object(value, place.credential)
