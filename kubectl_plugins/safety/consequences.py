"""Follows effects to all that goes with them, by Kubernetes' own rules. Pure."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

from kubectl_plugins.cluster.kinds import (
    AUTOSCALER,
    CRD,
    CRON_JOB,
    DEPLOYMENT,
    ENDPOINT_SLICE,
    LEASE,
    NAMESPACE,
    POD,
    REPLICA_SET,
    SECRET,
    SERVICE_ACCOUNT,
    STATEFUL_SET,
    VOLUME,
    VOLUME_CLAIM,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.restorable import KEPT_FROM, RECLAIM_POLICY
from kubectl_plugins.model.effects import Creation, Deletion, Effect, Update
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.dependents import is_claim_of
from kubectl_plugins.ownership.marks import REVISION
from kubectl_plugins.safety.data import goes_with_its_claim, is_in_every_namespace, is_storage, may_hold_data
from kubectl_plugins.safety.sight import Found, Sight

RETENTION = "persistentVolumeClaimRetentionPolicy"
_TOKEN_OF = "kubernetes.io/service-account.name"
_DEFAULT_LIMITS = {
    "spec.successfulJobsHistoryLimit": 3,
    "spec.failedJobsHistoryLimit": 1,
    "spec.revisionHistoryLimit": 10,
}
_HISTORY_LIMITS = ("spec.successfulJobsHistoryLimit", "spec.failedJobsHistoryLimit")
_NEW = "new: "  # in place of a uid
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
        self._planned: dict[Ref, Obj] = {}  # each object as it is going to be

    def follow(self, effects: Sequence[tuple[int, Effect]]) -> Cascade:
        """Each effect comes with the position of its step."""
        self._stated = {gone.object.uid: gone for _, gone in reversed(effects) if isinstance(gone, Deletion)}
        for _, effect in effects:
            if isinstance(effect, Creation | Update):
                self._planned[Ref.to(effect.object)] = effect.after if isinstance(effect, Update) else effect.object
        for position, effect in effects:
            if isinstance(effect, Deletion):
                self._add([Consequence(effect, Link.STATED, position)])
            elif isinstance(effect, Update):
                self._add(self._deleted_by(effect, position))
            elif isinstance(effect, Creation):  # it may take over Pods, a claim or a disk that exists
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

    def would_be_missed(self, content: Consequence) -> bool:
        """Of what is in a Namespace. What has an owner is that one's part, and goes or stays with it."""
        return may_hold_data(content.kind) or not content.object.owner_uids or self._has_an_owner_left(content.object)

    def _has_an_owner_left(self, item: Obj) -> bool:
        others = (owner for owner in item.parts("metadata.ownerReferences") if owner.text("uid") not in self.going)
        return any(self._sight.exists(owner, item.namespace) for owner in others)

    def _by_policy(self, gone: Consequence) -> Iterator[Consequence]:
        if gone.kind == VOLUME_CLAIM:
            volume = volume_of(self._sight, gone.object)
            if goes_with_its_claim(self._planned.get(Ref.to(volume), volume)):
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
        elif _gains_an_owner(update) and not self._has_an_owner_left(after):
            yield itself  # as when a manifest was copied from another cluster
        elif update.kind == VOLUME and goes_with_its_claim(after):
            is_reclaimed_anyway = goes_with_its_claim(before) and before.text("status.phase") in ("Released", "Failed")
            yield from [itself] if self._is_released(before, after) and not is_reclaimed_anyway else ()
        elif _exists(before) and before.is_whole and _is_lowered(update, "spec.ttlSecondsAfterFinished"):
            yield Consequence(Deletion(update.kind, before), Link.STATED, position, cause=update)
        elif update.kind == CRON_JOB and _exists(before) and any(_is_lowered(update, each) for each in _HISTORY_LIMITS):
            jobs = self._sight.owned_by(before)
            yield from (Consequence(Deletion(*job), Link.STATED, position, cause=update) for job in jobs)
        elif update.kind == DEPLOYMENT and _exists(before) and _is_lowered(update, "spec.revisionHistoryLimit"):
            yield from (
                Consequence(Deletion(*old), Link.STATED, position, cause=update) for old in self._pruned(update)
            )
        elif update.kind == STATEFUL_SET:
            for claim in (*self._scaled_away(before, after), *self._left_to_autoscalers(before, after)):
                yield Consequence(Deletion(VOLUME_CLAIM, claim), Link.POLICY, position, cause=update)
        elif update.kind.resource == AUTOSCALER.resource:
            for claim in self._autoscaled_away(update):
                yield Consequence(Deletion(VOLUME_CLAIM, claim), Link.POLICY, position, cause=update)

    def _pruned(self, deployment: Update) -> list[Found]:
        """The ReplicaSets beyond its history. The current one counts only if a rollout makes it old."""
        before, after = deployment.object, deployment.after
        owned = (found for found in self._sight.owned_by(before) if found.kind == REPLICA_SET)
        newest_first = sorted(owned, key=lambda found: found.object.text("metadata.creationTimestamp"), reverse=True)
        is_current = before.part("spec.template") == after.part("spec.template")
        newest_first.sort(key=lambda found: found.object.annotations.get(REVISION) != before.annotations.get(REVISION))
        return newest_first[after.number("spec.revisionHistoryLimit", 10) + is_current :]

    def _autoscaled_away(self, update: Update) -> list[Obj]:
        """An autoscaler that is new, or whose bounds are lowered, may take its StatefulSet down to the lower one."""
        before, after = update.object.part("spec"), update.after.part("spec")
        target, place = after.part("scaleTargetRef"), update.object.namespace
        is_lowered = after.number("minReplicas", 1) < before.number("minReplicas", 1) or _is_lowered(
            update, "spec.maxReplicas"
        )
        if target.kind != STATEFUL_SET.name or (target == before.part("scaleTargetRef") and not is_lowered):
            return []
        live = self._sight.named(STATEFUL_SET, place, target.text("name"))
        planned = self._planned.get(Ref(STATEFUL_SET.name, target.text("name"), place), live)
        smallest = _at_its_smallest(planned, update.after)
        return [claim for state in (live, planned) if state for claim in self._scaled_away(state, smallest)]

    def _left_to_autoscalers(self, before: Obj, after: Obj) -> Iterator[Obj]:
        """The claims that an autoscaler which is there already could not delete before, and then can."""

        def within_reach(state: Obj, autoscaler: Obj) -> list[Obj]:
            return self._scaled_away(Obj(state, metadata=identity), _at_its_smallest(state, autoscaler))

        def gained(autoscaler: Obj) -> list[Obj]:
            claims = within_reach(after, autoscaler)
            already = {claim.uid for claim in within_reach(before, autoscaler)} if claims else set()
            return [claim for claim in claims if claim.uid not in already]

        identity, place = {"name": after.name, "namespace": before.namespace}, before.namespace
        if gained(Obj()):
            for live in self._sight.need(AUTOSCALER, place, self._sight.snapshot.list(AUTOSCALER, place)):
                target = (planned := self._planned.get(Ref.to(live), live)).part("spec.scaleTargetRef")
                if (target.kind, target.text("name")) == (STATEFUL_SET.name, after.name):
                    yield from gained(planned)

    def _is_released(self, before: Obj, after: Obj) -> bool:
        """Whether the claim that a volume is bound to, by its uid, is gone."""
        claim = after.part("spec.claimRef")
        if claim == before.part("spec.claimRef") and before.text("status.phase"):
            return before.text("status.phase") in ("Released", "Failed")
        reference = Obj(claim, apiVersion=VOLUME_CLAIM.api_version, kind=VOLUME_CLAIM.name)
        return bool(claim.text("uid")) and not self._sight.exists(reference, claim.text("namespace"))

    def _scaled_away(self, before: Obj, after: Obj) -> list[Obj]:
        if after.text(f"spec.{RETENTION}.whenScaled") != "Delete":
            return []
        place = before.namespace
        if _exists(before):  # a Pod that an earlier scale-down has yet to stop counts too
            running = set(_ordinals(before, before.number("status.replicas")))
        else:  # it adopts the Pods that were orphaned
            names = (pod.name.rpartition("-") for pod in self._sight.heads(POD, place))
            running = {int(ordinal) for name, _, ordinal in names if name == after.name and ordinal.isdecimal()}
        if not (lost := running - set(_ordinals(after))):
            return []
        return [
            claim
            for claim in self._sight.heads(VOLUME_CLAIM, place)
            if is_claim_of(after, claim) and int(claim.name.rpartition("-")[2]) in lost
        ]


def _at_its_smallest(stateful_set: Obj, autoscaler: Obj) -> Obj:
    return Obj(apply_merge_patch(stateful_set, {"spec": {"replicas": autoscaler.number("spec.minReplicas", 1)}}))


def _exists(before: Obj) -> bool:
    return not before.uid.startswith(_NEW)


def _is_lowered(update: Update, limit: str) -> bool:
    default = _DEFAULT_LIMITS.get(limit, sys.maxsize)
    return update.after.number(limit, default) < update.object.number(limit, default)


def _gains_an_owner(update: Update) -> bool:
    """An object that is new holds nothing yet, unless it stands for a disk."""
    return bool(update.after.owner_uids - update.object.owner_uids) and (
        _exists(update.object) or is_storage(update.kind)
    )


def _as_update(creation: Creation) -> Update:
    kind, item = creation.kind, creation.object
    identity = {"name": item.name, "namespace": item.namespace, "uid": f"{_NEW}{Ref.to(item)}"}
    defaults = {"spec": {RECLAIM_POLICY: "Retain"}} if kind == VOLUME else {}
    before = Obj(apiVersion=kind.api_version, kind=kind.name, metadata=identity, **defaults)
    return Update(kind, before, Obj(apply_merge_patch(before, item | {"metadata": item.part("metadata") | identity})))


def _ordinals(stateful_set: Obj, at_least: int = 0) -> range:
    first = stateful_set.number("spec.ordinals.start")
    return range(first, first + max(stateful_set.number("spec.replicas", 1), at_least))


def volume_of(sight: Sight, claim: Obj) -> Obj:
    name = sight.whole(VOLUME_CLAIM, claim).text("spec.volumeName")
    return sight.named(VOLUME, "", name) if name else Obj()
