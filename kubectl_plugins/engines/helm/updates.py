"""The objects of a release that exist, and what an upgrade makes of each. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from kubectl_plugins.cluster.crds import crd_differs, is_built_in
from kubectl_plugins.cluster.field_sets import ABSENT, FieldPath, fields_of, value_at, with_stored_data, without
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, merge_patch
from kubectl_plugins.cluster.probes import DryRunApply, ReadObject
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import MANAGER
from kubectl_plugins.engines.helm.record import identity
from kubectl_plugins.model.effects import Unseen, unseen_in
from kubectl_plugins.support.yaml_writing import to_flow_yaml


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
    unseen = [gap for item, kind, live in found for gap in unseen_in(live, kind, item.namespace or namespace, "get")]
    return [(item, kind, live.first) for item, kind, live in found if live], unseen


@dataclass(frozen=True)
class ChartObject:
    """`old` is as the deployed revision has it, if it does, and `new` as the chart has it."""

    kind: Kind
    live: Obj
    old: Obj
    new: Obj
    is_server_side: bool
    is_rollback: bool = False
    is_crd_changing: bool = False

    def result(self, snapshot: Snapshot) -> Obj:
        """The object as a forced upgrade leaves it. Empty if that takes a dry run, and none can show it."""
        if not self.is_server_side:
            return self.patched
        if self.is_crd_changing:  # the new one may merge lists otherwise
            return Obj()
        place, manifest = self.live.namespace, to_flow_yaml(self.new)
        path = self.kind.path(place, self.live.name)
        applied = snapshot.probe(DryRunApply(namespace=place, path=path, manager=MANAGER, manifest=manifest)).first
        return applied and without(applied, self._left_by_client_side_helm)

    @property
    def _left_by_client_side_helm(self) -> list[FieldPath]:
        """Helm makes those fields its own first, and so removes the data that the chart lacks."""
        entries = self.live.parts("metadata.managedFields")
        earlier = (entry for entry in entries if (entry.get("manager"), entry.get("operation")) == (MANAGER, "Update"))
        paths = (path for entry in earlier for path in fields_of(entry) if path[0] not in ("f:metadata", "f:type"))
        wanted = with_stored_data(self.new)
        return [path for path in paths if value_at(wanted, path) is ABSENT]

    @property
    def at_worst(self) -> Obj:
        """With no dry run to go by: a server-side apply also resets what the chart has not changed."""
        return with_stored_data(Obj(apply_merge_patch(self.patched, self.new)))

    @cached_property
    def patched(self) -> Obj:
        """As a client-side upgrade leaves it, except that the server merges some lists of built-in kinds."""
        # If it is new to the release, an upgrade takes it to have been as the chart has it, and a rollback as it is.
        as_it_is = Obj(self.live, metadata=self.new.part("metadata"), status=None)
        old, new = _with_marks(self.old or (as_it_is if self.is_rollback else self.new)), _with_marks(self.new)
        patched = apply_merge_patch(self.live, merge_patch(old, new, keep_nulls=True))
        # In a custom resource, Helm leaves alone what the chart has not changed.
        return with_stored_data(Obj(apply_merge_patch(patched, new) if is_built_in(self.kind.group) else patched))


@dataclass(frozen=True)
class ReleaseObjects:
    """The objects of the deployed revision, and those of the next one."""

    old: Sequence[Obj]
    new: Sequence[Obj]
    namespace: str
    is_server_side: bool
    is_rollback: bool = False

    @property
    def dropped(self) -> list[Obj]:
        staying = {identity(item, self.namespace) for item in self.new}
        return [item for item in self.old if identity(item, self.namespace) not in staying]

    def existing(self, snapshot: Snapshot) -> tuple[list[ChartObject], list[Unseen]]:
        earlier = {identity(item, self.namespace): item for item in self.old}
        found, unseen = live_objects(snapshot, self.new, self.namespace)
        changing = {item.name for item, kind, live in found if kind == CRD and crd_differs(item, live)}
        return [
            ChartObject(
                kind,
                live,
                earlier.get(identity(item, self.namespace), Obj()),
                item,
                self.is_server_side,
                self.is_rollback,
                kind.resource in changing,
            )
            for item, kind, live in found
        ], unseen


def _with_marks(item: Obj) -> Obj:
    """Helm adds a label and annotations of its own to every object, so it never removes those maps whole."""
    return Obj(apply_merge_patch(item, {"metadata": {"labels": {}, "annotations": {}}}))
