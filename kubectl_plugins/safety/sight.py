"""Reads the cluster for the gate, and remembers what it needed and could not see. Pure."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from kubectl_plugins.cluster.crds import (
    converts_by_webhook,
    defined_kind,
    has_status_subresource,
    is_built_in,
    served_versions,
)
from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import BLINDING, Gap, Listing, Query
from kubectl_plugins.cluster.resource_types import ListTypes, listable_kinds
from kubectl_plugins.cluster.restorable import KEPT_FROM, OTHER_VERSIONS, annotated, restorable
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.effects import Unseen, unseen_in
from kubectl_plugins.safety.data import may_hold_data, survives_in
from kubectl_plugins.upgrades.resources import unserved_fields


class Found(NamedTuple):
    kind: Kind
    object: Obj


class Sight:
    """Anyone can name any object as an owner, so it looks at every kind: in a namespace, or else `everywhere`."""

    def __init__(self, snapshot: Snapshot, *, everywhere: bool, only: Sequence[Kind] = ()) -> None:
        self._only = only
        self.snapshot = snapshot
        self.unseen: dict[Unseen, None] = {}
        self._everywhere = everywhere
        self._places: dict[str, _Contents] = {}
        self._looked_at: set[str] = set()

    def start_over(self) -> None:
        """What only mattered for an object that now stays is no gap any more."""
        self.unseen, self._looked_at = {}, set()

    def need(self, kind: Kind, namespace: str, listing: Listing, verb: str = "list") -> Listing:
        self.unseen |= dict.fromkeys(unseen_in(listing, kind, namespace, verb))
        return listing

    def heads(self, kind: Kind, namespace: str = "") -> Listing:
        """The metadata of all of that kind."""
        return self.need(kind, namespace, self.snapshot.list(kind, namespace, metadata_only=True))

    def glance(self, kind: Kind) -> Listing:
        """The same in all namespaces, for a write that is allowed to someone who may see only their own."""
        found = self.snapshot.list(kind, metadata_only=True)
        return found if found.gap is Gap.FORBIDDEN else self.need(kind, "", found)

    def whole(self, kind: Kind, item: Obj, *, with_managers: bool = False) -> Obj:
        """Empty if it is gone, or cannot be read."""
        if item.is_whole and not (with_managers and item.left_out):
            return item
        found = self.named(kind, item.namespace, item.name)
        return found if found.uid == item.uid else Obj()

    def named(self, kind: Kind, namespace: str, name: str) -> Obj:
        return self.need(kind, namespace, self.snapshot.list(kind, namespace, name=name, with_managers=True)).first

    def as_stored(self, kind: Kind, item: Obj) -> Found:
        """A resource may have values that only the version it is stored in shows, and any write stores it anew."""
        crd = self._crd_of(kind) if item else Obj()
        versions = sorted(crd.texts("status.storedVersions")) if crd else []
        kinds = (kind._replace(api_version=f"{kind.group}/{version}") for version in versions)
        views = [
            Found(other, self._read_as(other, crd, item))
            for other in kinds
            if other.api_version != item.text("apiVersion")
        ]
        fullest = Found(kind, item)
        views = [view for view in views if view.object.uid == item.uid and not self.survives_in(*view, item)]
        if views and converts_by_webhook(crd):  # then each has another shape, and nothing says which is the stored one
            others = json.dumps([restorable(view.object) for view in views])
            return Found(kind, annotated(item, {OTHER_VERSIONS: others}))
        for view in views:
            fullest = fullest if self.survives_in(*view, fullest.object) else view
        return fullest

    def _read_as(self, kind: Kind, crd: Obj, item: Obj) -> Obj:
        version = kind.api_version.rpartition("/")[2]
        if version not in served_versions(crd):
            if not converts_by_webhook(crd) and unserved_fields(crd, version):
                self.unseen[Unseen(kind, "", Gap.NOT_SERVED)] = None
            return Obj()
        found = self.snapshot.list(kind, item.namespace, name=item.name, with_managers=True)
        is_stored_otherwise = classify(found.error).reason is Reason.CONVERSION_FAILED
        return Obj() if is_stored_otherwise else self.need(kind, item.namespace, found).first

    def survives_in(self, kind: Kind, item: Obj, *copies: Obj) -> bool:
        has_own_status = (
            item.is_whole and "status" in item and (crd := self._crd_of(kind)) and not has_status_subresource(crd)
        )
        return survives_in(item, *copies, with_status=bool(has_own_status))

    def _crd_of(self, kind: Kind) -> Obj:
        return Obj() if is_built_in(kind.group) else self.snapshot.list(CRD, name=kind.resource).first

    def owned_by(self, owner: Obj) -> list[Found]:
        return self._around(owner.namespace).by_owner.get(owner.uid, [])

    def contents(self, namespace: str, kinds: Collection[Kind] | None = None) -> Iterator[Found]:
        """Of that namespace, or of the whole cluster."""
        for kind, listing in self._around(namespace).listings.items():
            if kinds is None or kind in kinds:
                yield from (Found(kind, item) for item in listing.narrowed(Query(kind, namespace or None)))

    def sees_all_of(self, namespace: str) -> bool:
        listings = self._around(namespace).listings.items()
        return not any(kind.namespaced and listing.gap in BLINDING for kind, listing in listings)

    def resources_of(self, crd: Obj) -> list[Found]:
        if not (whole := self.whole(CRD, crd)):
            return []
        kind = defined_kind(whole)
        if not served_versions(whole):  # its resources are stored all the same
            self.unseen[Unseen(kind, "", Gap.NOT_SERVED)] = None
        return [Found(kind, item) for item in self.heads(kind)]

    def exists(self, reference: Obj, namespace: str) -> bool:
        """Whether an owner is there to keep what it owns. One that we may not see is taken not to be."""
        group = reference.text("apiVersion").rpartition("/")[0]
        for kind in (kind for kind in self.kinds if (kind.group, kind.name) == (group, reference.kind)):
            found = self.snapshot.list(kind, namespace, name=reference.text("name"), metadata_only=True)
            owner = self.need(kind, namespace, found).first
            return owner.uid == reference.text("uid") and not owner.deleting
        return False

    @cached_property
    def kinds(self) -> list[Kind]:
        return list(self._only) or listable_kinds(self.snapshot)

    def _around(self, namespace: str) -> _Contents:
        name = "" if self._everywhere else namespace
        if name not in self._places:
            kinds = [kind for kind in self.kinds if kind.namespaced or not name]
            self._places[name] = _Contents(dict(self._list(kind, name) for kind in kinds))
        if name not in self._looked_at:
            self._looked_at.add(name)
            self._note_gaps(name, self._places[name])
        return self._places[name]

    def _list(self, kind: Kind, namespace: str) -> tuple[Kind, Listing]:
        """With its conversion webhook down, a kind can still be listed in the version that it is stored in."""
        listing = self.snapshot.list(kind, namespace, metadata_only=True)
        if listing.gap is Gap.UNAVAILABLE and not is_built_in(kind.group):
            for version in self.snapshot.list(CRD, name=kind.resource).first.texts("status.storedVersions"):
                stored = kind._replace(api_version=f"{kind.group}/{version}")
                if (found := self.snapshot.list(stored, namespace, metadata_only=True)).seen:
                    return stored, found
        return kind, listing

    def _note_gaps(self, namespace: str, place: _Contents) -> None:
        for root in ("/api", "/apis"):
            answer = self.need(ListTypes.kind, "", self.snapshot.probe(ListTypes(root=root)), "get")
            if answer.gap is Gap.NOT_SERVED:  # a server too old to list all its kinds at once
                self.need(CRD, "", self.snapshot.list(CRD))
        for kind, listing in place.listings.items():
            if listing.gap and (may_hold_data(kind) or (kind.group, kind.name) in place.kinds_above_data):
                self.need(kind, namespace, listing)


class _Contents:
    """The metadata of all that is in a namespace, or in the cluster."""

    def __init__(self, listings: Mapping[Kind, Listing]) -> None:
        self.listings = listings

    @cached_property
    def by_owner(self) -> dict[str, list[Found]]:
        """A claim that an earlier run has detached for the time being still counts as its old owner's."""
        index = defaultdict(list)
        for kind, listing in self.listings.items():
            for item in listing:
                for uid in {*item.owner_uids, *item.annotations.get(KEPT_FROM, "").split()}:
                    index[uid].append(Found(kind, item))
        return index

    @cached_property
    def kinds_above_data(self) -> set[tuple[str, str]]:
        """Those of whatever owns data, however indirectly. Not seeing them hides who takes it along."""
        everything = {item.uid: item for listing in self.listings.values() for item in listing}
        pending = [item for kind, listing in self.listings.items() if may_hold_data(kind) for item in listing]
        kinds = set()
        while pending:
            for owner in pending.pop().parts("metadata.ownerReferences"):
                kinds.add((owner.text("apiVersion").rpartition("/")[0], owner.kind))
                pending += filter(None, [everything.pop(owner.text("uid"), None)])
        return kinds
