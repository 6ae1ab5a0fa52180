"""What else is lost with objects that are deleted, and how much of that a backup can bring back. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import CONFIG_MAP, JOB, POD, REPLICA_SET, SECRET, VOLUME, VOLUME_CLAIM, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import FIELD_MANAGER
from kubectl_plugins.engines.api.volumes import holds_volume_data
from kubectl_plugins.model.codes import CANNOT_CHECK, NOT_SAVED, Refused
from kubectl_plugins.model.plan import Deletion
from kubectl_plugins.model.removal import Storage
from kubectl_plugins.model.report import Finding, NotChecked, Ref
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.ownership.controllers import unseen_in
from kubectl_plugins.ownership.dependents import Dependent, Link, dependents_of

_SAVED_KINDS = (SECRET, CONFIG_MAP)
_RECORDS_OF_DATA = ("Backup", "Snapshot")  # a schedule makes new ones, and never the past ones again
REMADE = "not saved; its owner makes it again"


@dataclass
class Consequences:
    collected: list[Deletion] = field(default_factory=list)  # by the garbage collector
    at_risk: list[Obj] = field(default_factory=list)  # whole. They stay, unless their operator deletes them
    storage: list[Storage] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    is_complete: bool = True


def consequences_of(snapshot: Snapshot, deleted: Sequence[Deletion], *, keep_storage: bool) -> Consequences:
    """With `keep_storage`, the claims and snapshots are taken to be detached first."""
    if not deleted:
        return Consequences()
    view, roots = snapshot.branch(), [deletion.object for deletion in deleted]
    owners = [(deletion.kind, deletion.object) for deletion in deleted]
    found = dependents_of(view, owners, also=(*_SAVED_KINDS, VOLUME_CLAIM), of_any_kind=True)
    holders = [item for item in found.items if holds_volume_data(item.kind)]
    unprotected = {item.object.uid for item in found.collected_with(roots)}
    going = unprotected | {root.uid for root in roots}
    result = Consequences()
    for item in found.collected_with(roots, sparing={item.object.uid for item in holders if keep_storage}):
        result.collected.append(_as_deletion(view, item))
    for item in found.items:
        if item.kind in _SAVED_KINDS and item.link is Link.LABEL:
            result.at_risk += _whole(view, item)
    parents = {item.object.uid: item.owner for item in found.items}
    for item in holders:
        for whole in _whole(view, item):
            going_owners = going & whole.owner_uids if whole.uid in unprotected else set()
            result.storage.append(
                Storage(item.kind, whole, frozenset(going_owners), _root_of(whole, parents), item.owner)
            )
    unseen = [gap for gap in unseen_in(view) if gap.kind != VOLUME.name and gap in {*found.unseen, *_of_data(view)}]
    if all(deletion.kind in WORKLOADS for deletion in deleted):  # these seldom own anything but claims
        unseen = [gap for gap in unseen if gap.kind == VOLUME_CLAIM.name or gap.reason != Gap.FORBIDDEN]
    result.is_complete = not unseen
    result.warnings += cannot_see(unseen)
    return result


def _of_data(view: Snapshot) -> list[NotChecked]:
    """What we saw by its metadata, and then could not read whole."""
    return [
        NotChecked(query.kind.name, query.namespace or "", listing.gap.value)
        for query, listing in view.asked.items()
        if query.name and listing.gap
    ]


def _root_of(item: Obj, parents: Mapping[str, Obj]) -> Obj:
    while item.uid in parents:
        item = parents[item.uid]
    return item


def _whole(snapshot: Snapshot, item: Dependent) -> list[Obj]:
    found = snapshot.list(item.kind, item.object.namespace, name=item.object.name, with_managers=True)
    return [whole for whole in found if whole.uid == item.object.uid]


def _as_deletion(snapshot: Snapshot, item: Dependent) -> Deletion:
    is_custom = not (is_built_in(item.kind.group) or holds_volume_data(item.kind))
    for whole in _whole(snapshot, item) if is_custom or item.kind in _SAVED_KINDS else ():
        if is_custom and is_made_by_its_owner(whole):
            return Deletion(item.kind, whole, note=REMADE)
        return Deletion(item.kind, whole, is_data=True)
    return Deletion(item.kind, item.object, note="not saved")


def is_made_by_its_owner(resource: Obj) -> bool:
    """Its spec has no other author than whoever gave it a controller. One that was adopted or edited is a person's."""
    entries = [entry for entry in resource.parts("metadata.managedFields") if entry.get("subresource") != "status"]
    authors = {entry.text("manager") for entry in entries if entry.part("fieldsV1").keys() - {"f:metadata", "f:status"}}
    adopters = {entry.text("manager") for entry in entries if "f:ownerReferences" in entry.part("fieldsV1.f:metadata")}
    has_controller = any(owner.get("controller") is True for owner in resource.parts("metadata.ownerReferences"))
    adopters.discard(FIELD_MANAGER)  # a restore of ours links it to its owner again
    is_a_record = resource.kind.endswith(_RECORDS_OF_DATA)
    return has_controller and bool(adopters) and authors <= adopters and not is_a_record


def cannot_see(unseen: Sequence[NotChecked]) -> list[Finding]:
    if not unseen:
        return []
    first = [kind.name for kind in (VOLUME_CLAIM, *_SAVED_KINDS, *WORKLOADS, REPLICA_SET, POD, JOB)]
    gaps = sorted(unseen, key=lambda gap: first.index(gap.kind) if gap.kind in first else len(first))
    kinds, subject = (
        listed(dict.fromkeys(plural(gap.kind) for gap in gaps), 4),
        Ref(gaps[0].kind, "", gaps[0].namespace),
    )
    if any(gap.reason != Gap.FORBIDDEN and gap.kind in first for gap in gaps):
        message = f"{kinds} cannot be listed just now, so we can't tell what would be lost"
        raise Refused(CANNOT_CHECK.at(subject, message, advice="Try again once the server has recovered."))
    message = f"{kinds} cannot be listed. Any that these resources own go with them, unprotected and with no backup"
    return [NOT_SAVED.at(subject, message, advice="To have them kept or backed up, ask for permission to list them.")]
