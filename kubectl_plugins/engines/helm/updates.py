"""The objects of a release that exist, and what an upgrade makes of each. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.field_sets import with_stored_data
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, merge_patch
from kubectl_plugins.cluster.probes import DryRunApply, ReadObject
from kubectl_plugins.cluster.queries import BLINDING, Gap, Listing
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import MANAGER
from kubectl_plugins.engines.helm.record import identity
from kubectl_plugins.model.effects import Unseen
from kubectl_plugins.support.yaml_writing import to_yaml


def live_object(snapshot: Snapshot, item: Obj, namespace: str) -> tuple[Kind, Listing] | None:
    """Of any kind, read as Helm reads it. None if its kind isn't served."""
    if not (kind := served_kind(snapshot, item)):
        return None
    place = (item.namespace or namespace) if kind.namespaced else ""
    found = snapshot.probe(ReadObject(namespace=place, path=kind.path(place, item.name)))
    return kind, snapshot.list(kind, place, name=item.name) if found.gap in (Gap.NOT_IN_DUMP, Gap.SKIPPED) else found


def live_objects(
    snapshot: Snapshot, items: Iterable[Obj], namespace: str
) -> tuple[list[tuple[Obj, Kind, Obj]], list[Unseen]]:
    """Each item that exists, with its kind and the live object. And what could not be read."""
    found = [(item, *read) for item in items if (read := live_object(snapshot, item, namespace))]
    unseen = [
        Unseen(kind, (item.namespace or namespace) if kind.namespaced else "", live.gap, "get")
        for item, kind, live in found
        if live.gap in BLINDING
    ]
    return [(item, kind, live.first) for item, kind, live in found if live], unseen


@dataclass(frozen=True)
class ChartObject:
    """`old` is as the deployed revision has it, if it does, and `new` as the chart has it."""

    kind: Kind
    live: Obj
    old: Obj
    new: Obj
    is_server_side: bool

    def result(self, snapshot: Snapshot) -> Obj:
        """The object as a forced upgrade leaves it. Empty if that takes a dry run, and the server refuses one."""
        if not self.is_server_side:
            return self.patched
        place, manifest = self.live.namespace, to_yaml(self.new, quote_all=True)
        path = self.kind.path(place, self.live.name)
        return snapshot.probe(DryRunApply(namespace=place, path=path, manager=MANAGER, manifest=manifest)).first

    @property
    def at_worst(self) -> Obj:
        """With no dry run to go by: a server-side apply also resets what the chart has not changed."""
        return with_stored_data(Obj(apply_merge_patch(self.patched, self.new)))

    @cached_property
    def patched(self) -> Obj:
        """As a client-side upgrade leaves it, except that the server merges some lists of built-in kinds."""
        # Helm takes an object that is new to the release to have been as the chart has it.
        old, new = _with_marks(self.old or self.new), _with_marks(self.new)
        patched = apply_merge_patch(self.live, merge_patch(old, new, keep_nulls=True))
        # In a custom resource, Helm leaves alone what the chart has not changed.
        return with_stored_data(Obj(apply_merge_patch(patched, new) if is_built_in(self.kind.group) else patched))


@dataclass(frozen=True)
class Manifests:
    """The objects of the deployed revision, and those of the next one."""

    old: Sequence[Obj]
    new: Sequence[Obj]
    namespace: str
    is_server_side: bool

    @property
    def dropped(self) -> list[Obj]:
        staying = {identity(item, self.namespace) for item in self.new}
        return [item for item in self.old if identity(item, self.namespace) not in staying]

    def existing(self, snapshot: Snapshot) -> tuple[list[ChartObject], list[Unseen]]:
        earlier = {identity(item, self.namespace): item for item in self.old}
        found, unseen = live_objects(snapshot, self.new, self.namespace)
        return [
            ChartObject(kind, live, earlier.get(identity(item, self.namespace), Obj()), item, self.is_server_side)
            for item, kind, live in found
        ], unseen


def _with_marks(item: Obj) -> Obj:
    """Helm adds a label and annotations of its own to every object, so it never removes those maps whole."""
    return Obj(apply_merge_patch(item, {"metadata": {"labels": {}, "annotations": {}}}))
