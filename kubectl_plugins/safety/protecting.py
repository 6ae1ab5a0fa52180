"""The steps that keep what is to stay, and that keep finalizers from running. Pure."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, STATEFUL_SET, VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.restorable import KEPT_FROM, POLICY_BEFORE, RECLAIM_POLICY, UNINSTALLING
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.codes import CANNOT_PROTECT, VOLUMES_KEPT
from kubectl_plugins.model.effects import Deletion, FixEffects
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.plan import Await, Edit, RequireNothingNew, Step, TryOut
from kubectl_plugins.model.wording import listed
from kubectl_plugins.safety.consequences import RETENTION, Consequence, Link, volume_of
from kubectl_plugins.safety.data import goes_with_its_claim, is_custom, is_data, is_storage
from kubectl_plugins.safety.judgement import BY_A_CONTROLLER, Judgement
from kubectl_plugins.safety.sight import Found
from kubectl_plugins.support.quoting import in_turn

_SECONDS_FOR_COLLECTOR = 40.0  # it learns of a new kind within 30
_SECONDS_FOR_EACH = 0.1  # it makes 20 requests a second, and two for each object
_DETACH, _HOLD = "detach it from its owner", "protect it from deletion meanwhile"


class Protection:
    """Its steps go `before` and `after` the plan's own, by their positions."""

    def __init__(self, judgement: Judgement) -> None:
        self.before: dict[int, list[Step]] = defaultdict(list)
        self.after: dict[int, list[Step]] = defaultdict(list)
        self.skipped: dict[int, list[Deletion]] = defaultdict(list)  # to delete without their finalizers, in order
        self._judgement, self._sight, self._cascade = judgement, judgement.sight, judgement.cascade
        self._retained: dict[str, Obj] = {}
        self._retaining_sets: set[str] = set()
        if not judgement.consent.delete_volumes:
            for item in (*judgement.exposed.values(), *self._cascade.spared.values()):
                self._retain_volume(item)
        for item in self._cascade.spared.values():
            self._detach(item)
        if judgement.consent.skips_finalizers:
            self._skip_finalizers()
        self._let_the_collector_finish()
        self._look_again_before_crds()
        self._release_what_was_held()

    @property
    def edits(self) -> list[Edit]:
        return [
            step for steps in (*self.before.values(), *self.after.values()) for step in steps if isinstance(step, Edit)
        ]

    @property
    def retained(self) -> list[Obj]:
        return list(self._retained.values())

    @property
    def trials(self) -> list[Step]:
        """What cannot be protected has to stop the plan before anything has gone."""
        edits = [step for steps in self.before.values() for step in steps if isinstance(step, Edit)]
        return [TryOut(edit, _cannot_protect(edit)) for edit in edits]

    def _retain_volume(self, item: Consequence) -> None:
        """So that it outlives its claim, whoever deletes that."""
        volume = volume_of(self._sight, item.object) if item.kind == VOLUME_CLAIM else Obj()
        if item.kind == VOLUME:
            volume = self._sight.whole(VOLUME, item.object)
        if goes_with_its_claim(volume) and volume.uid not in self._retained:
            self._retained[volume.uid] = volume
            before = {POLICY_BEFORE: volume.text(f"spec.{RECLAIM_POLICY}")}
            retaining = {"metadata": {"annotations": before}, "spec": {RECLAIM_POLICY: "Retain"}}
            edit = Edit(VOLUME, volume, lambda _: retaining, "set its reclaim policy to Retain")
            self.before[item.position].append(edit)

    def _detach(self, item: Consequence) -> None:
        whole, parent = self._sight.whole(item.kind, item.object), item.parent
        if not (whole and parent) or whole.deleting:
            return
        going = self._cascade.going.keys()
        # A write in another version would prune it.
        release = Edit(*self._sight.as_stored(item.kind, whole), partial(released, going), _DETACH)
        volume = volume_of(self._sight, whole) if item.kind == VOLUME_CLAIM else Obj()
        is_watched = any(is_custom(above.kind) for above in item.ancestors)
        if is_watched and item.kind != VOLUME_CLAIM:
            self._hold(item, release)
            return
        if volume and is_watched and item.position != BY_A_CONTROLLER:
            # Its operator would adopt it again, or undo an edit of its StatefulSet.
            marks = {KEPT_FROM: item.ancestors[-1].object.uid, UNINSTALLING: self._judgement.plan.job or None}
            hold = partial(_held_by, VOLUME, volume, going, marks)
            self.before[item.position].append(Edit(item.kind, whole, hold, _HOLD))
            self._release_later(item.position, release)
            return
        if parent.kind == STATEFUL_SET and item.kind == VOLUME_CLAIM and parent.object.uid not in self._retaining_sets:
            self._retaining_sets.add(parent.object.uid)
            retaining = {"spec": {RETENTION: {"whenDeleted": "Retain"}}}
            edit = Edit(STATEFUL_SET, parent.object, lambda _: retaining, "have it retain its claims")
            self.before[item.position].append(edit)
        self.before[item.position].append(release)

    def _hold(self, item: Consequence, release: Edit) -> None:
        """Its operator would adopt it again. The collector leaves it while a Namespace owns it too."""
        place, going = item.object.namespace or "kube-system", self._cascade.going.keys()
        holder = self._sight.snapshot.list(NAMESPACE, name=place, metadata_only=True).first
        hold = replace(release, patch=partial(_held_by, NAMESPACE, holder, going, {}), note=_HOLD)
        self.before[item.position].append(hold if holder else release)
        if item.position != BY_A_CONTROLLER:  # of which we don't know when it will act
            patch = partial(released, {*going, holder.uid} - {""})
            self._release_later(item.position, replace(release, patch=patch, is_to_exist=is_data(item.kind)))

    def _release_later(self, position: int, release: Edit) -> None:
        """A StatefulSet outlives its owner for a moment, and would adopt its claims again."""
        if not self.after[position]:
            spared = self._cascade.spared.values()
            parents = {item.parent for item in spared if item.parent and item.position == position}
            self.after[position].append(_until_collected(parents))
        self.after[position].append(release)

    def _release_what_was_held(self) -> None:
        """An earlier run of the same job was interrupted after the owner of these claims had gone."""
        if not (job := self._judgement.plan.job):
            return
        for claim in self._sight.snapshot.list(VOLUME_CLAIM, metadata_only=True):
            if claim.annotations.get(UNINSTALLING) == job and claim.uid not in (
                self._cascade.spared | self._cascade.going
            ):
                edit = Edit(VOLUME_CLAIM, claim, partial(released, ()), "detach it from its volume")
                self.before[BY_A_CONTROLLER].append(edit)

    def _skip_finalizers(self) -> None:
        """Each goes after the resource that owns it, which would make it again, and not with it."""
        held = self._judgement.held
        chosen = {
            *held,
            *(above for gone in held for above in gone.ancestors if is_custom(above.kind) and not above.cause),
        }
        uids = {gone.object.uid for gone in chosen}
        for gone in _owners_first([gone for gone in self._judgement.going if gone in chosen]):
            kind, whole = self._sight.as_stored(gone.kind, self._sight.whole(gone.kind, gone.object))
            goes_earlier = bool(whole.owner_uids & uids) or any(above in chosen for above in gone.ancestors)
            if goes_earlier and whole.owner_uids and (crd := self._sight.named(CRD, "", gone.kind.resource)):
                note = "let its CRD own it, until its owner is gone"
                self.before[gone.position].append(Edit(kind, whole, partial(_owned_too, CRD, crd), note))
            elif goes_earlier and whole.owner_uids:
                self.before[gone.position].append(
                    Edit(kind, whole, partial(released, self._cascade.going.keys()), _DETACH)
                )
            self.skipped[gone.position] += [replace(gone.deletion, object=whole, finalizers="skip")] if whole else []

    def _let_the_collector_finish(self) -> None:
        """It never deletes an object whose owner's kind is no longer served."""
        going, dependents = self._judgement.going, defaultdict(list)
        crd_positions = {gone.object.name: gone.position for gone in going if gone.kind == CRD}
        for gone in going:
            owner = gone.parent if gone.link is Link.OWNER else None
            if owner and gone.position < crd_positions.get(owner.kind.resource, gone.position):
                dependents[gone.position].append(gone)
        for position, of_step in dependents.items():
            self.after[position].append(_until_collected(of_step))

    def _look_again_before_crds(self) -> None:
        kinds: dict[int, list[Kind]] = defaultdict(list)
        for gone in self._judgement.going:
            if gone.kind == CRD and not gone.cause and (crd := self._sight.whole(CRD, gone.object)):
                kinds[gone.position].append(defined_kind(crd))
        for position, of_step in kinds.items():
            if not self._judgement.consent.accept_data_loss:
                self.before[position].append(RequireNothingNew(of_step, self._cascade.going.keys()))

    def how_to_delete(self, storage: Sequence[Found]) -> Finding:
        """The policy goes back first, so that the disks are deleted as they would have been."""
        origin = self._sight.snapshot.origin
        by_policy, by_place = defaultdict(list), defaultdict(list)
        for volume in self._retained.values():
            by_policy[volume.text(f"spec.{RECLAIM_POLICY}")].append(volume.name)
        for kind, item in storage:
            by_place[kind.resource, item.namespace].append(item.name)
        commands = [
            origin.kubectl("patch", "pv", *names, "-p", json.dumps({"spec": {RECLAIM_POLICY: policy}}))
            for policy, names in by_policy.items()
        ]
        commands += [
            origin.kubectl("delete", resource, *names, "--ignore-not-found", namespace=namespace)
            for (resource, namespace), names in by_place.items()
        ]
        kept = [found.object for found in storage] or self.retained
        message = f"the data of {listed((item.name for item in kept), 4)} stays"
        advice = "A restore needs that data. Only if you will never want it again, delete it for good:"
        if not storage:
            message += ", even if an operator deletes the claims"
            advice = "To delete for good each of those volumes that has lost its claim, now or later:"
        fix, meant = in_turn(commands), FixEffects(effects=(), instead="")  # the loss is what this one is for
        return VOLUMES_KEPT.at(kept[0], message, advice=advice, fix=fix, facts=meant)


def _until_collected(going: Collection[Consequence]) -> Await:
    gone = RemovalChange(name="dependents", namespace="", engine="", deletions=[item.deletion for item in going])
    return Await(gone, seconds=_SECONDS_FOR_COLLECTOR + _SECONDS_FOR_EACH * len(going), is_optional=True)


def _owners_first(resources: Sequence[Consequence]) -> list[Consequence]:
    by_uid = {gone.object.uid: gone for gone in resources}

    def depth(gone: Consequence, seen: frozenset[str] = frozenset()) -> int:
        owners = (by_uid[uid] for uid in gone.object.owner_uids - seen if uid in by_uid)
        return max((1 + depth(owner, seen | {gone.object.uid}) for owner in owners), default=0)

    return sorted(resources, key=lambda gone: (depth(gone), gone.kind))


def released(going_owners: Collection[str], item: Obj) -> dict[str, Any]:
    is_held = KEPT_FROM in item.annotations
    owners = (owner for owner in item.parts("metadata.ownerReferences") if owner.get("uid") not in going_owners)
    staying = [owner for owner in owners if not (is_held and owner.kind == VOLUME.name)]
    return {"metadata": {"ownerReferences": staying or None, "annotations": {KEPT_FROM: None, UNINSTALLING: None}}}


def _held_by(
    kind: Kind, holder: Obj, going_owners: Collection[str], marks: dict[str, str | None], item: Obj
) -> dict[str, Any]:
    """The marks lead a second run to it."""
    others = released({*going_owners, holder.uid}, item)["metadata"]["ownerReferences"] or []
    return {"metadata": {"ownerReferences": [*others, _reference(kind, holder)], "annotations": marks}}


def _owned_too(kind: Kind, owner: Obj, item: Obj) -> dict[str, Any]:
    others = [reference for reference in item.parts("metadata.ownerReferences") if reference.get("uid") != owner.uid]
    return {"metadata": {"ownerReferences": [*others, _reference(kind, owner)]}}


def _reference(kind: Kind, owner: Obj) -> dict[str, str]:
    return {"apiVersion": kind.api_version, "kind": kind.name, "name": owner.name, "uid": owner.uid}


def _cannot_protect(edit: Edit) -> Finding:
    advice = f"Ask for permission to get and patch {edit.kind.resource}."
    if is_storage(edit.kind) or edit.kind == STATEFUL_SET:
        advice += " To give up what is on the volumes instead, add --delete-volumes."
    message = f"{edit.kind.name} {edit.object.name} has to be protected, and we cannot {edit.note}"
    return CANNOT_PROTECT.at(edit.object, message, advice=advice)
