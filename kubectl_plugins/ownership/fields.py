"""Whose fields a write would overwrite. Pure."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from kubectl_plugins.cluster.field_sets import FieldPath, fields_of, stored_path, value_at
from kubectl_plugins.cluster.objects import Obj

IsOwn = Callable[[Obj], bool]  # of an entry of managedFields: whether it is the writer's


class Field(NamedTuple):
    """One that another manager has set."""

    path: FieldPath
    manager: str
    is_by_scale: bool = False
    is_conflict: bool = False  # a server-side apply fails at it, unless it is forced


def fields_of_others(live: Obj, is_own: IsOwn) -> list[Field]:
    """Without a status, and without the maps and items that only hold fields."""
    entries = live.parts("metadata.managedFields")
    holders = {path[:length] for entry in entries for path in fields_of(entry) for length in range(len(path))}
    return [
        Field(path, entry.text("manager"), entry.get("subresource") == "scale")
        for entry in entries
        if not is_own(entry) and entry.get("subresource") != "status"
        for path in sorted(fields_of(entry) - holders)
    ]


def overwritten(fields: Iterable[Field], live: Obj, result: Obj, is_own: IsOwn) -> list[Field]:
    """Those that differ in the `result`, or that a dry run has moved to the writer. A Secret's keys are under data."""
    entries = result.parts("metadata.managedFields")
    own = {path for entry in entries if is_own(entry) for path in fields_of(entry)}
    taken = own.difference(*(fields_of(entry) for entry in entries if not is_own(entry)))
    found = (field._replace(path=stored_path(live, field.path), is_conflict=field.path in taken) for field in fields)
    return [field for field in found if field.is_conflict or value_at(result, field.path) != value_at(live, field.path)]


def by_manager(fields: Iterable[Field]) -> dict[str, list[Field]]:
    groups: dict[str, list[Field]] = {}
    for field in fields:
        groups.setdefault(field.manager, []).append(field)
    return groups
