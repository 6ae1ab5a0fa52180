"""What an upgrade does to the fields that others have set in a chart's objects. Pure.

Server-side, Helm fails halfway at most of those unless it is forced. Client-side, it overwrites them without a word.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.field_sets import ABSENT, FieldPath, fields_of, in_words, value_at
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import DryRunApply
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm import codes
from kubectl_plugins.engines.helm.api import MANAGER
from kubectl_plugins.engines.helm.data import is_data, live_object
from kubectl_plugins.engines.helm.record import identity
from kubectl_plugins.model.codes import CANNOT_PREVIEW, FIELD_TAKEN, as_warning
from kubectl_plugins.model.report import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.yaml_writing import to_yaml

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


@dataclass(frozen=True)
class _Update:
    """Of one object. `old` is as the deployed revision has it."""

    kind: Kind
    live: Obj
    old: Obj
    new: Obj

    @cached_property
    def others_fields(self) -> list[tuple[str, list[FieldPath]]]:
        """By manager, without the maps and items that only hold fields."""
        entries = self.live.parts("metadata.managedFields")
        holders = {path[:length] for entry in entries for path in fields_of(entry) for length in range(len(path))}
        return [
            (entry.text("manager"), sorted(fields_of(entry) - holders))
            for entry in entries
            if entry.get("manager") != MANAGER and entry.get("subresource") != "status"
        ]

    def is_patched_away(self, path: FieldPath) -> bool:
        """A client-side patch merges maps, and replaces or removes all else that differs between the revisions."""
        for length in range(1, len(path) + 1):
            old, new = value_at(self.old, path[:length]), value_at(self.new, path[:length])
            is_merged = length < len(path) and isinstance(new, dict) and (isinstance(old, dict) or old is ABSENT)
            if old != new and not is_merged:
                return bool(value_at(self.new, path) != value_at(self.live, path))
        return False


class _Loss(NamedTuple):
    manager: str
    fields: Sequence[FieldPath]
    conflicts: Sequence[FieldPath] = ()  # those of them at which Helm fails, unless it is forced
    is_sure: bool = True


def find_overwrites(
    snapshot: Snapshot, old: Sequence[Obj], new: Sequence[Obj], namespace: str, *, is_server_side: bool, is_forced: bool
) -> Overwrites:
    """A client-side upgrade resets workloads and the like as a matter of course, so there only data counts."""
    earlier = {identity(item, namespace): item for item in old}
    found = [(item, read) for item in new if (read := live_object(snapshot, item, namespace))]
    overwrites = Overwrites()
    for item, (kind, live) in found:
        update = _Update(kind, live.first, earlier.get(identity(item, namespace), Obj()), item)
        if not (is_server_side or is_data(kind)) or not update.others_fields:
            continue
        # Client-side, Helm leaves alone what the chart has not changed in a custom resource.
        applied = _dry_run(snapshot, update) if is_server_side or is_built_in(kind.group) else update.live
        losses = list(_losses(update, applied, is_server_side) if applied else _possible_losses(update))
        overwrites.findings += (_finding(update, loss, is_forced) for loss in losses)
        overwrites.may_conflict |= is_server_side and any(loss.conflicts or not loss.is_sure for loss in losses)
        if losses:
            overwrites.objects.append(item)
        if losses and is_data(kind):
            overwrites.to_save.append(update.live)
    return overwrites


def _dry_run(snapshot: Snapshot, update: _Update) -> Obj:
    """The object as a forced apply would leave it. Empty if the server doesn't say."""
    place = update.live.namespace
    manifest = to_yaml(update.new, quote_all=True)
    path = update.kind.path(place, update.live.name)
    return snapshot.probe(DryRunApply(namespace=place, path=path, manager=MANAGER, manifest=manifest)).first


def _losses(update: _Update, applied: Obj, is_server_side: bool) -> Iterator[_Loss]:
    entries = applied.parts("metadata.managedFields")
    helms = {path for entry in entries if entry.get("manager") == MANAGER for path in fields_of(entry)}
    taken = helms.difference(*(fields_of(entry) for entry in entries if entry.get("manager") != MANAGER))
    for manager, paths in update.others_fields:
        conflicts = [path for path in paths if is_server_side and path in taken]
        lost = [
            path
            for path in paths
            if path in conflicts
            or value_at(applied, path) != value_at(update.live, path)
            or (not is_server_side and update.is_patched_away(path))
        ]
        if lost:
            yield _Loss(manager, lost, conflicts)


def _possible_losses(update: _Update) -> Iterator[_Loss]:
    for manager, paths in update.others_fields:
        if content := [path for path in paths if path[0] != "f:metadata"]:
            yield _Loss(manager, content, is_sure=False)


def _finding(update: _Update, loss: _Loss, is_forced: bool) -> Finding:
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
