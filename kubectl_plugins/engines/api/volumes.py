"""Keeps claims and their volumes when their owners go. No backup of ours has what is on a volume. Pure."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from kubectl_plugins.cluster.kinds import STATEFUL_SET, VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.restorable import KEPT_FROM
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.codes import CANNOT_PROTECT, VOLUME_NOT_SAVED, VOLUMES_KEPT, Refused
from kubectl_plugins.model.plan import Deletion, Edit, Step, TryOut
from kubectl_plugins.model.removal import Storage
from kubectl_plugins.model.report import Finding
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import in_turn

_SNAPSHOT_GROUPS = ("snapshot.storage.k8s.io", "groupsnapshot.storage.k8s.io")
_POLICY = "persistentVolumeReclaimPolicy"
_RETAINING_CLAIMS = {"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}}}
_BY_FLAG = "add --delete-volumes"


def holds_volume_data(kind: Kind) -> bool:
    return kind == VOLUME_CLAIM or (kind.group in _SNAPSHOT_GROUPS and not kind.name.endswith("Class"))


@dataclass
class Protection:
    to_give_up: str  # what a user does who wants no protection
    before: list[Edit] = field(default_factory=list)
    after: list[Edit] = field(default_factory=list)  # once the owners are gone
    retained: list[Obj] = field(default_factory=list)  # the volumes whose reclaim policy we change

    @property
    def steps_before(self) -> list[Step]:
        trials = [TryOut(edit, _cannot_protect(edit.object, self.to_give_up)) for edit in self.before]
        return [*trials, *self.before]


def volume_of(snapshot: Snapshot, claim: Obj) -> Listing:
    name = claim.text("spec.volumeName")
    return snapshot.list(VOLUME, name=name) if name else Listing()


def reclaim_policy(volume: Obj) -> str:
    return volume.text(f"spec.{_POLICY}")


def goes_with_its_claim(volume: Obj) -> bool:
    return bool(volume) and reclaim_policy(volume) != "Retain"


def retaining(volume: Obj) -> Edit:
    return Edit(VOLUME, volume, lambda _: {"spec": {_POLICY: "Retain"}}, "set its reclaim policy to Retain")


def retain(snapshot: Snapshot, claims: Iterable[Obj], to_give_up: str = _BY_FLAG) -> Protection:
    """So that the volume outlives its claim, whoever deletes that."""
    protection = Protection(to_give_up)
    for claim in claims:
        found = volume_of(snapshot, claim)
        if found.gap:
            evidence = found.error or f"PersistentVolumes cannot be listed ({found.gap.value})"
            raise Refused(replace(_cannot_protect(claim, to_give_up), evidence=evidence))
        if goes_with_its_claim(found.first):
            protection.before.append(retaining(found.first))
            protection.retained.append(found.first)
    return protection


def detach(snapshot: Snapshot, storage: Sequence[Storage], *, can_finish: bool) -> Protection:
    """A controller may adopt a claim again. So its volume owns it for the time being, if we `can_finish`."""
    protection = retain(snapshot, (item.object for item in storage if item.kind == VOLUME_CLAIM))
    for item in storage:
        volume = volume_of(snapshot, item.object).first if item.kind == VOLUME_CLAIM else Obj()
        if item.object.deleting or not (item.going_owners or KEPT_FROM in item.object.annotations):
            continue
        release = Edit(item.kind, item.object, partial(released, item.going_owners), "detach it from its owner")
        if volume and can_finish:
            note = "let its volume own it, until its owner is gone"
            protection.before.append(Edit(item.kind, item.object, partial(_held_by, volume, item), note))
            protection.after.append(release)
        else:
            protection.before.append(release)
    if not can_finish:  # or else their controller would give them their owner back
        parents = {item.parent.uid: item.parent for item in storage if item.parent.kind == STATEFUL_SET.name}
        note = "have it retain its claims"
        protection.before[:0] = [
            Edit(STATEFUL_SET, parent, lambda _: _RETAINING_CLAIMS, note) for parent in parents.values()
        ]
    return protection


def released(going_owners: Collection[str], item: Obj) -> dict[str, Any]:
    owners = item.parts("metadata.ownerReferences")
    staying = [owner for owner in owners if owner.get("uid") not in going_owners and owner.kind != VOLUME.name]
    return {"metadata": {"ownerReferences": staying or None, "annotations": {KEPT_FROM: None}}}


def _held_by(volume: Obj, storage: Storage, claim: Obj) -> dict[str, Any]:
    """The annotation leads a second run to it."""
    others = released(storage.going_owners, claim)["metadata"]["ownerReferences"] or []
    owner = {"apiVersion": VOLUME.api_version, "kind": VOLUME.name, "name": volume.name, "uid": volume.uid}
    return {"metadata": {"ownerReferences": [*others, owner], "annotations": {KEPT_FROM: storage.root.uid}}}


def check_claims_are_seen(snapshot: Snapshot, going: Iterable[Deletion]) -> None:
    """A StatefulSet's own spec can show that data is at stake, even where its claims cannot be listed."""
    for item in (gone.object for gone in going if gone.kind == STATEFUL_SET):
        if not (gap := snapshot.list(VOLUME_CLAIM, item.namespace, metadata_only=True).gap):
            continue
        spec = snapshot.list(STATEFUL_SET, item.namespace, name=item.name).first.part("spec")
        policy = spec.text("persistentVolumeClaimRetentionPolicy.whenDeleted")
        if spec.parts("volumeClaimTemplates") and policy == "Delete":
            message = f"StatefulSet {item.name} takes its claims along, and they cannot be listed ({gap.value})"
            advice = f"Ask for permission to list PersistentVolumeClaims in {item.namespace}, or have it retain them:"
            patch = json.dumps(_RETAINING_CLAIMS)
            fix = snapshot.origin.kubectl("patch", "statefulset", item.name, "-p", patch, namespace=item.namespace)
            raise Refused(CANNOT_PROTECT.at(item, message, advice=advice, fix=fix))


def _cannot_protect(item: Obj, to_give_up: str) -> Finding:
    advice = (
        "Ask for permission to list and patch PersistentVolumes and their claims. "
        f"To give up what is on the volumes instead, {to_give_up}."
    )
    return CANNOT_PROTECT.at(item, f"{item.kind} {item.name} holds data, and cannot be protected", advice=advice)


def how_to_delete(origin: Origin, storage: Sequence[Storage], retained: Sequence[Obj]) -> Finding:
    """The policy goes back first, so that the disks are deleted as they would have been."""
    by_policy, by_place = defaultdict(list), defaultdict(list)
    for volume in retained:
        by_policy[reclaim_policy(volume)].append(volume.name)
    for item in storage:
        by_place[item.kind.resource, item.object.namespace].append(item.object.name)
    commands = [
        origin.kubectl("patch", "pv", *names, "-p", json.dumps({"spec": {_POLICY: policy}}))
        for policy, names in by_policy.items()
    ]
    commands += [
        origin.kubectl("delete", resource, *names, "--ignore-not-found", namespace=namespace)
        for (resource, namespace), names in by_place.items()
    ]
    names = listed((item.object.name for item in storage), 4)
    advice = "To delete that data for good:"
    return VOLUMES_KEPT.at(storage[0].object, f"the data of {names} stays", advice=advice, fix=in_turn(commands))


def volumes_lost(snapshot: Snapshot, holders: Sequence[Obj]) -> tuple[list[Deletion], list[Finding]]:
    """The volumes that go with these claims, and the warning that their data has no backup."""
    volumes = [volume_of(snapshot, claim).first for claim in holders if claim.kind == VOLUME_CLAIM.name]
    deletions = [Deletion(VOLUME, volume, note="not saved") for volume in volumes if goes_with_its_claim(volume)]
    message = f"what is on the volume of {listed(holder.name for holder in holders)} is not saved"
    return deletions, [VOLUME_NOT_SAVED.at(holders[0], message)] if holders else []
