"""The chart's objects that exist already, and what an upgrade makes of each. Pure."""

from __future__ import annotations

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import SECRET, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, merge_patch
from kubectl_plugins.cluster.probes import DryRunApply
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import MANAGER
from kubectl_plugins.engines.helm.data import live_object
from kubectl_plugins.engines.helm.record import identity
from kubectl_plugins.model.codes import CANNOT_CHECK, Refused
from kubectl_plugins.support.yaml_writing import to_yaml


@dataclass(frozen=True)
class Update:
    """Of one object. `old` is as the deployed revision has it, and `new` as the chart has it."""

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

    @cached_property
    def patched(self) -> Obj:
        """As a client-side upgrade leaves it, except that the server merges some lists of built-in kinds."""
        old, new = _with_helms_marks(self.old), _with_helms_marks(self.new)
        patched = apply_merge_patch(self.live, merge_patch(old, new, keep_nulls=True))
        # In a custom resource, Helm leaves alone what the chart has not changed.
        return as_stored(Obj(apply_merge_patch(patched, new) if is_built_in(self.kind.group) else patched))


@dataclass(frozen=True)
class Manifests:
    """The objects of the deployed revision, and those of the next one."""

    old: Sequence[Obj]
    new: Sequence[Obj]
    namespace: str
    is_server_side: bool

    def updates(self, snapshot: Snapshot, is_of_interest: Callable[[Kind], bool]) -> list[Update]:
        earlier = {identity(item, self.namespace): item for item in self.old}
        wanted = (item for item in self.new if (kind := served_kind(snapshot, item)) and is_of_interest(kind))
        found = [(item, read) for item in wanted if (read := live_object(snapshot, item, self.namespace))]
        updates = []
        for item, (kind, live) in found:
            if live.gap is Gap.UNAVAILABLE:
                message = f"{kind.name} {item.name} cannot be read just now, so we can't tell what it would lose"
                raise Refused(CANNOT_CHECK.at(item, message, advice="Try again."))
            if live:
                # Helm takes an object that is new to the release to have been as the chart has it.
                old = earlier.get(identity(item, self.namespace), item)
                updates.append(Update(kind, live.first, old, item, self.is_server_side))
        return updates


def as_stored(item: Obj) -> Obj:
    """The server moves a Secret's stringData into its data."""
    if item.kind != SECRET.name or not item.get("stringData"):
        return item
    data = {key: base64.b64encode(text.encode()).decode() for key, text in item.table("stringData").items()}
    return Obj(apply_merge_patch(item, {"data": data, "stringData": None}))


def _with_helms_marks(item: Obj) -> Obj:
    """Helm adds a label and annotations of its own to every object, so it never removes those maps whole."""
    return Obj(apply_merge_patch(item, {"metadata": {"labels": {}, "annotations": {}}}))
