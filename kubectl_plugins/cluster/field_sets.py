"""The fields that an entry of managedFields names, and their places in an object. Pure."""

from __future__ import annotations

import base64
import copy
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from kubectl_plugins.cluster.kinds import SECRET
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch

# As in fieldsV1: `f:NAME` is a field, `k:KEYS` a list's item with those keys, and `v:VALUE` a member of a set.
FieldPath = tuple[str, ...]
ABSENT = object()


def fields_of(entry: Obj) -> set[FieldPath]:
    return set(_paths(entry.part("fieldsV1"), ()))


def _paths(fields: Mapping[str, Any], above: FieldPath) -> Iterator[FieldPath]:
    for key, inner in fields.items():
        if key == ".":
            yield above
        elif inner:
            yield from _paths(inner, (*above, key))
        else:
            yield (*above, key)


def value_at(item: Any, path: FieldPath) -> Any:
    """ABSENT if there is none."""
    for step in path:
        if (place := _place(item, step)) is None:
            return ABSENT
        item = item[place]
    return item


def stored_path(item: Obj, path: FieldPath) -> FieldPath:
    """Whoever applies a Secret's stringData is recorded as the manager of that, although it is stored as data."""
    return ("f:data", *path[1:]) if item.kind == SECRET.name and path[0] == "f:stringData" else path


def without(item: Obj, paths: Iterable[FieldPath]) -> Obj:
    result = Obj(copy.deepcopy(dict(item)))
    for path in sorted(paths, key=len):  # an item goes whole, while it still has its keys
        holder = value_at(result, path[:-1])
        if (place := _place(holder, path[-1])) is not None:
            del holder[place]
    return result


def _place(holder: Any, step: str) -> Any:
    marker, _, rest = step.partition(":")
    if marker == "f":
        return rest if isinstance(holder, dict) and rest in holder else None
    wanted = json.loads(rest)
    for index, element in enumerate(holder if isinstance(holder, list) else ()):
        if element == wanted or (marker == "k" and _has_keys(element, wanted)):
            return index
    return None


def _has_keys(element: Any, keys: Mapping[str, Any]) -> bool:
    """A manifest may leave out a key that has a default, such as a port's protocol."""
    present = keys.keys() & element.keys() if isinstance(element, dict) else set()
    return bool(present) and all(element[key] == keys[key] for key in present)


def in_words(path: FieldPath) -> str:
    """Such as spec.template.spec.containers[manager].image."""
    parts = []
    for step in path:
        marker, _, rest = step.partition(":")
        if marker == "f":
            parts.append(f".{rest}")
        else:
            keys = json.loads(rest)
            parts.append(f"[{'/'.join(map(str, keys.values())) if isinstance(keys, dict) else keys}]")
    return "".join(parts).removeprefix(".")


def with_stored_data(item: Obj) -> Obj:
    """The server moves a Secret's stringData into its data. What isn't text is left for it to refuse."""
    texts = item.get("stringData") if (item.text("apiVersion"), item.kind) == SECRET[:2] else None
    if not (texts and isinstance(texts, dict) and all(isinstance(text, str | None) for text in texts.values())):
        return item
    data = {key: base64.b64encode((text or "").encode(errors="replace")).decode() for key, text in texts.items()}
    return Obj(apply_merge_patch(item, {"data": data, "stringData": None}))
