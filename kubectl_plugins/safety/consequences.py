"""Follows effects to all that goes with them, by Kubernetes' own rules. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from kubectl_plugins.cluster.kinds import (
    CRD,
    ENDPOINT_SLICE,
    LEASE,
    NAMESPACE,
    SECRET,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
    VOLUME,
    VOLUME_CLAIM,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.restorable import KEPT_FROM
from kubectl_plugins.model.effects import Creation, Deletion, Effect, Update
from kubectl_plugins.model.report import Ref
from kubectl_plugins.ownership.dependents import is_claim_of
from kubectl_plugins.safety.data import RECLAIM_POLICY, goes_with_its_claim, is_in_every_namespace, is_storage
from kubectl_plugins.safety.sight import Found, Sight

RETENTION = "persistentVolumeClaimRetentionPolicy"
_TOKEN_OF = "kubernetes.io/service-account.name"
_MADE_AGAIN = (Kind("v1", "Endpoints", "endpoints"), ENDPOINT_SLICE, LEASE)


class Link(Enum):
    STATED = "the plan deletes it"
    OWNER = "its owners go"
    CONTENT = "its Namespace or its CRD goes"
    POLICY = "a retention or reclaim policy deletes it"


@dataclass(frozen=True, eq=False)
class Consequence:
    """An object that goes, and why."""

    deletion: Deletion
    link: Link
    position: int  # of the step that sets it off
    parent: Consequence | None = None
    cause: Update | None = None  # if that is what deletes it

    @property
    def kind(self) -> Kind:
        return self.deletion.kind

    @property
    def object(self) -> Obj:
        return self.deletion.object

    @property
    def ancestors(self) -> list[Consequence]:
        """The nearest first."""
        return [self.parent, *self.parent.ancestors] if self.parent else []


class Cascade:
    """`going` has each object after what takes it along. `spared` are those that stay once they are detached."""

    def __init__(self, sight: Sight, staying: Collection[str] = ()) -> None:
        self.going: dict[str, Consequence] = {}
        self.spared: dict[str, Consequence] = {}
        self.left_behind: dict[str, Consequence] = {}  # the claims that a StatefulSet doesn't take along
        self.handed_over: list[Obj] = []
        self._sight, self.staying = sight, staying
        self._stated: dict[str, Deletion] = {}
        self._updated: dict[str, Obj] = {}

    def follow(self, effects: Sequence[tuple[int, Effect]]) -> Cascade:
        """Each effect comes with the position of its step."""
        self._stated = {gone.object.uid: gone for _, gone in reversed(effects) if isinstance(gone, Deletion)}
        self._updated = {effect.object.uid: effect.after for _, effect in effects if isinstance(effect, Update)}
        for position, effect in effects:
            if isinstance(effect, Deletion):
                self._add([Consequence(effect, Link.STATED, position)])
            elif isinstance(effect, Update):
                self._add(self._deleted_by(effect, position))
            elif isinstance(effect, Creation) and is_storage(effect.kind):  # it may stand for data that exists
                self._add(self._deleted_by(_as_update(effect), position))
        # Contents come last, so that an object counts as such only if nothing else takes it.
        opened: set[str] = set()
        while closed := [
            gone for uid, gone in self.going.items() if gone.kind in (NAMESPACE, CRD) and uid not in opened
        ]:
            opened.update(container.object.uid for container in closed)
            for container in closed:
                self._add(self._below(container, found, Link.CONTENT) for found in self._contents(container))
        for others in (self.spared, self.left_behind):
            for uid in others.keys() & self.going.keys():
                del others[uid]
        return self

    def _add(self, consequences: Iterable[Consequence]) -> None:
        pending = list(consequences)
        while pending:
            fresh = [gone for gone in pending if self.going.setdefault(gone.object.uid, gone) is gone]
            pending = [child for gone in fresh for child in (*self._collected(gone), *self._by_policy(gone))]

    def _below(self, parent: Consequence, found: Found, link: Link) -> Consequence:
        deletion = self._stated.get(found.object.uid) or Deletion(*found)
        return Consequence(deletion, link, parent.position, parent)

    def _collected(self, owner: Consequence) -> Iterator[Consequence]:
        """The garbage collector leaves an object for as long as one of its owners exists."""
        for found in self._sight.owned_by(owner.object):
            item = found.object
            if Ref(item.kind, item.name) in owner.deletion.handed_over:
                self.handed_over.append(item)
                continue
            is_detached = KEPT_FROM in item.annotations and owner.object.uid not in item.owner_uids
            if is_detached or not self._has_an_owner_left(item):
                yield from self._unless_spared(self._below(owner, found, Link.OWNER), is_detached)

    def _unless_spared(self, dependent: Consequence, is_detached: bool = False) -> Iterator[Consequence]:
        if is_detached or dependent.object.uid in self.staying:
            self.spared.setdefault(dependent.object.uid, dependent)
        else:
            yield dependent

    def _has_an_owner_left(self, item: Obj) -> bool:
        others = (owner for owner in item.parts("metadata.ownerReferences") if owner.text("uid") not in self.going)
        return any(self._sight.exists(owner, item.namespace) for owner in others)

    def _by_policy(self, gone: Consequence) -> Iterator[Consequence]:
        if gone.kind == VOLUME_CLAIM:
            volume = volume_of(self._sight, gone.object)
            if goes_with_its_claim(self._updated.get(volume.uid, volume)):
                yield self._below(gone, Found(VOLUME, volume), Link.POLICY)
        elif gone.kind == SERVICE_ACCOUNT:  # the token controller deletes its tokens
            for found in self._sight.contents(gone.object.namespace, [SECRET]):
                if found.object.annotations.get(_TOKEN_OF) == gone.object.name:
                    yield self._below(gone, found, Link.OWNER)
        elif gone.kind == STATEFUL_SET:
            whole = self._sight.whole(STATEFUL_SET, gone.object)
            for found in self._sight.contents(gone.object.namespace, [VOLUME_CLAIM]):
                if not is_claim_of(whole, found.object) or found.object.owner_uids:
                    continue
                claim = self._below(gone, found, Link.OWNER)
                if whole.text(f"spec.{RETENTION}.whenDeleted") == "Delete":  # its controller is about to say so
                    yield from self._unless_spared(claim)
                else:
                    self.left_behind[found.object.uid] = claim

    def _contents(self, container: Consequence) -> list[Found]:
        if container.kind == CRD:
            return self._sight.resources_of(container.object)
        contents = (found for found in self._sight.contents(container.object.name) if found.kind not in _MADE_AGAIN)
        return [found for found in contents if not self._is_the_clusters(found)]

    def _is_the_clusters(self, found: Found) -> bool:
        is_named_so = is_in_every_namespace(Obj(kind=found.kind.name, metadata={"name": found.object.name}))
        return is_named_so and is_in_every_namespace(self._sight.whole(*found, with_managers=True))

    def _deleted_by(self, update: Update, position: int) -> Iterator[Consequence]:
        before, after = update.object, update.after
        itself = Consequence(Deletion(update.kind, before), Link.POLICY, position, cause=update)
        if before.deleting and before.texts("metadata.finalizers") and not after.texts("metadata.finalizers"):
            yield Consequence(Deletion(update.kind, before), Link.STATED, position, cause=update)
        elif after.owner_uids - before.owner_uids and not self._has_an_owner_left(after):
            yield itself  # as when a manifest was copied from another cluster
        elif update.kind == VOLUME and goes_with_its_claim(after):
            is_reclaimed_anyway = goes_with_its_claim(before) and before.text("status.phase") in ("Released", "Failed")
            yield from [itself] if self._is_released(before, after) and not is_reclaimed_anyway else ()
        elif update.kind == STATEFUL_SET:
            for claim in self._scaled_away(before, after):
                yield Consequence(Deletion(VOLUME_CLAIM, claim), Link.POLICY, position, cause=update)

    def _is_released(self, before: Obj, after: Obj) -> bool:
        """Whether the claim that a volume is bound to, by its uid, is gone."""
        claim = after.part("spec.claimRef")
        if claim == before.part("spec.claimRef") and before.text("status.phase"):
            return before.text("status.phase") in ("Released", "Failed")
        reference = Obj(claim, apiVersion=VOLUME_CLAIM.api_version, kind=VOLUME_CLAIM.name)
        return bool(claim.text("uid")) and not self._sight.exists(reference, claim.text("namespace"))

    def _scaled_away(self, before: Obj, after: Obj) -> list[Obj]:
        """A Pod that an earlier scale-down has yet to stop counts too."""
        lost = set(_ordinals(before, before.number("status.replicas"))) - set(_ordinals(after))
        if not (lost and after.text(f"spec.{RETENTION}.whenScaled") == "Delete"):
            return []
        claims = self._sight.snapshot.list(VOLUME_CLAIM, before.namespace, metadata_only=True)
        return [
            claim
            for claim in self._sight.need(VOLUME_CLAIM, before.namespace, claims)
            if is_claim_of(before, claim) and int(claim.name.rpartition("-")[2]) in lost
        ]


def _as_update(creation: Creation) -> Update:
    kind, item = creation.kind, creation.object
    identity = {"name": item.name, "namespace": item.namespace, "uid": f"new {Ref.to(item)}"}
    defaults = {"spec": {RECLAIM_POLICY: "Retain"}} if kind == VOLUME else {}
    before = Obj(apiVersion=kind.api_version, kind=kind.name, metadata=identity, **defaults)
    return Update(kind, before, Obj(apply_merge_patch(before, item)))


def _ordinals(stateful_set: Obj, at_least: int = 0) -> range:
    first = stateful_set.number("spec.ordinals.start")
    return range(first, first + max(stateful_set.number("spec.replicas", 1), at_least))


def volume_of(sight: Sight, claim: Obj) -> Obj:
    name = sight.whole(VOLUME_CLAIM, claim).text("spec.volumeName")
    return sight.named(VOLUME, "", name) if name else Obj()
