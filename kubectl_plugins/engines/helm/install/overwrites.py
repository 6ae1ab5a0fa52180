"""What an upgrade does to the fields that others have set in a chart's objects. Pure.

Server-side, Helm fails halfway at most of those unless it is forced. Client-side, it overwrites them without a word.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.field_sets import ABSENT, FieldPath, fields_of, in_words, stored_path, value_at
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import restorable
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import MANAGER
from kubectl_plugins.engines.helm.data import is_data, others_entries
from kubectl_plugins.engines.helm.install.updates import Manifests, Update, as_stored
from kubectl_plugins.model.codes import CANNOT_PREVIEW, FIELD_TAKEN, as_warning
from kubectl_plugins.model.report import Finding
from kubectl_plugins.model.wording import listed

_UNRECORDED = "an unrecorded manager"
_ADVICE = (
    "Have the chart's values agree with the cluster, or leave that field out. Or add --force to overwrite it, "
    "which first saves any Secret, ConfigMap or custom resource."
)


@dataclass
class Overwrites:
    findings: list[Finding] = field(default_factory=list)
    objects: list[Obj] = field(default_factory=list)  # as the chart has them
    to_save: list[Obj] = field(default_factory=list)  # as they are now
    may_conflict: bool = False


class _Loss(NamedTuple):
    manager: str
    fields: Sequence[FieldPath]
    conflicts: Sequence[FieldPath] = ()  # those of them at which Helm fails, unless it is forced
    is_sure: bool = True


def find_overwrites(snapshot: Snapshot, manifests: Manifests, *, is_forced: bool) -> Overwrites:
    """A client-side upgrade resets workloads and the like as a matter of course, so there only data counts."""
    overwrites = Overwrites()
    for update in manifests.updates(snapshot, lambda kind: manifests.is_server_side or is_data(kind)):
        losses = [
            loss for manager, paths in _others_fields(update) for loss in _losses(snapshot, update, manager, paths)
        ]
        overwrites.findings += (_finding(update, loss, is_forced) for loss in losses)
        overwrites.may_conflict |= any(loss.conflicts or not loss.is_sure for loss in losses)
        if losses:
            overwrites.objects.append(update.new)
        if losses and is_data(update.kind):
            overwrites.to_save.append(update.live)
    return overwrites


def _others_fields(update: Update) -> list[tuple[str, list[FieldPath]]]:
    """By manager, without the maps and items that only hold fields."""
    live = update.live
    if entries := live.parts("metadata.managedFields"):
        holders = {path[:length] for entry in entries for path in fields_of(entry) for length in range(len(path))}
        return [(entry.text("manager"), sorted(fields_of(entry) - holders)) for entry in others_entries(live)]
    # Where no managers are recorded, the server takes every field for someone else's.
    paths = list(_leaves(restorable(live)))
    if not update.is_server_side:
        paths = [path for path in paths if value_at(live, path) != value_at(as_stored(update.old), path)]
    return [(_UNRECORDED, paths)]


def _leaves(fields: Mapping[str, Any], above: FieldPath = ()) -> Iterator[FieldPath]:
    for name, value in fields.items():
        path = (*above, f"f:{name}")
        yield from _leaves(value, path) if isinstance(value, dict) else [path]


def _losses(snapshot: Snapshot, update: Update, manager: str, paths: Sequence[FieldPath]) -> Iterator[_Loss]:
    if not (result := update.result(snapshot)):
        yield from _estimated_losses(update, manager, paths)
        return
    changed = _changed(update, result, paths)
    conflicts: list[FieldPath] = []
    if update.is_server_side:
        conflicts = changed if manager == _UNRECORDED else _taken_by_helm(result, paths)
    if lost := sorted({*conflicts, *changed}):
        yield _Loss(manager, lost, conflicts)


def _changed(update: Update, result: Obj, paths: Sequence[FieldPath]) -> list[FieldPath]:
    places = {path: stored_path(update.live, path) for path in paths}
    return [path for path, place in places.items() if value_at(result, place) != value_at(update.live, place)]


def _taken_by_helm(applied: Obj, paths: Sequence[FieldPath]) -> list[FieldPath]:
    entries = applied.parts("metadata.managedFields")
    helms = {path for entry in entries if entry.get("manager") == MANAGER for path in fields_of(entry)}
    taken = helms.difference(*(fields_of(entry) for entry in entries if entry.get("manager") != MANAGER))
    return [path for path in paths if path in taken]


def _estimated_losses(update: Update, manager: str, paths: Sequence[FieldPath]) -> Iterator[_Loss]:
    """With no dry run, as for a resource with a field that its CRD is only about to get."""
    wanted = {path: value for path in paths if (value := value_at(update.new, path)) is not ABSENT}
    differing = [path for path, value in wanted.items() if value != value_at(update.live, path)]
    # The server compares a custom resource's values as they are written. Whether it merges a map is up to the CRD.
    conflicts = [path for path in differing if not (is_built_in(update.kind.group) or isinstance(wanted[path], dict))]
    if conflicts:
        yield _Loss(manager, conflicts, conflicts)
    if at_risk := sorted({*differing, *_changed(update, update.patched, paths)}.difference(conflicts)):
        yield _Loss(manager, at_risk, is_sure=False)


def _finding(update: Update, loss: _Loss, is_forced: bool) -> Finding:
    live = update.live
    whose = f"of {live.kind} {live.name}, which {loss.manager} has set"
    if not loss.is_sure:
        message = f"it may overwrite {_named(loss.fields)} {whose}: the server refuses a dry run of that"
        return as_warning(CANNOT_PREVIEW.at(live, message))
    if loss.conflicts and not is_forced:
        message = f"Helm would fail at {_named(loss.conflicts)} {whose} to something else than the chart has"
        return codes.FIELD_CONFLICT.at(live, message, advice=_ADVICE)
    return FIELD_TAKEN.at(live, f"it overwrites {_named(loss.fields)} {whose}")


def _named(paths: Sequence[FieldPath]) -> str:
    return listed(map(in_words, paths), 3)
