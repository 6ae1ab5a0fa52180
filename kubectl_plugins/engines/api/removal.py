"""Completes an engine's plan with what the garbage collector would take. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT, NAMESPACE, VOLUME_CLAIM, WORKLOADS
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.consequences import cannot_see, consequences_of
from kubectl_plugins.engines.api.volumes import (
    check_claims_are_seen,
    detach,
    holds_volume_data,
    how_to_delete,
    retain,
    volumes_lost,
)
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.codes import RESOURCES_REMAIN, Refused
from kubectl_plugins.model.plan import Await, Deletion, deletions_in
from kubectl_plugins.model.removal import Kept, Removal, Storage, UninstallOptions, census
from kubectl_plugins.model.report import Finding
from kubectl_plugins.ownership.controllers import unseen_in

_SECONDS_FOR_OWNERS = 30.0


def with_consequences(snapshot: Snapshot, options: UninstallOptions, removal: Removal) -> Removal:
    workloads = [gone for gone in removal.follows if gone.kind in WORKLOADS]
    owners = list({gone.object.uid: gone for gone in (*removal.owners, *workloads)}.values())
    found = consequences_of(snapshot, owners, keep_storage=not options.delete_volumes)
    listed_already = {deletion.object.uid for deletion in removal.deletions}
    collected = [gone for gone in found.collected if gone.object.uid not in listed_already]
    removal = replace(
        removal,
        follows=[*removal.follows, *(_with_contents(options, gone) for gone in collected)],
        at_risk=[*removal.at_risk, *found.at_risk],
        warnings=[*removal.warnings, *(found.warnings or _unseen_workloads(snapshot, removal))],
        is_partly_saved=bool(removal.owners) and not found.is_complete,
    )
    removal = _guard_the_endangered(snapshot, options, removal)
    storage = list({item.object.uid: item for item in (*removal.storage, *found.storage)}.values())
    if options.delete_volumes:
        return _giving_up_storage(snapshot, removal, storage)
    check_claims_are_seen(snapshot, owners)
    return _keeping_storage(snapshot, removal, storage) if storage else removal


def _with_contents(options: UninstallOptions, gone: Deletion) -> Deletion:
    """A Namespace or a CRD that has an owner takes along all that is in it, whoever put it there."""
    if gone.kind not in (NAMESPACE, CRD):
        return gone
    contents = "all that is in it" if gone.kind == NAMESPACE else "all of its resources"
    if not (options.force and options.delete_volumes):
        message = f"what is to go owns {gone.kind.name} {gone.object.name}, so that would go too, with {contents}"
        advice = (
            "Delete it first, or remove its owner reference. To give it up unsaved, add --force and --delete-volumes."
        )
        raise Refused(RESOURCES_REMAIN.at(gone.object, message, advice=advice))
    return replace(
        gone, note=f"not saved, nor is {contents}" if gone.kind == NAMESPACE else "not saved, nor are its resources"
    )


def _unseen_workloads(snapshot: Snapshot, removal: Removal) -> list[Finding]:
    view = snapshot.branch()
    if removal.engine:
        view.list(DEPLOYMENT, removal.namespace, metadata_only=True)
    return cannot_see(unseen_in(view))


def _giving_up_storage(snapshot: Snapshot, removal: Removal, storage: Sequence[Storage]) -> Removal:
    going = {gone.object.uid: gone.object for gone in removal.deletions if holds_volume_data(gone.kind)}
    owned = [item for item in storage if item.going_owners]
    unlisted = [Deletion(item.kind, item.object, note="not saved") for item in owned if item.object.uid not in going]
    going |= {item.object.uid: item.object for item in owned}
    volumes, warnings = volumes_lost(snapshot, list(going.values()))
    unowned = [item for item in storage if not item.going_owners]
    kept = _as_kept(unowned, "no owner takes them along, but the operator may delete them")
    return replace(
        removal,
        follows=[*removal.follows, *unlisted, *volumes],
        kept=[*removal.kept, *kept],
        warnings=[*removal.warnings, *warnings],
    )


def _keeping_storage(snapshot: Snapshot, removal: Removal, storage: Sequence[Storage]) -> Removal:
    waits = [index for index, step in enumerate(removal.steps) if isinstance(step, Await)]
    first = {gone.object.uid for gone in deletions_in(removal.steps[: waits[0]])} if waits else set()
    # An operator may delete a claim as it finalizes. Nothing runs for the other objects that go.
    early = [item for item in storage if item.root.uid in first]
    late = [item for item in storage if item.root.uid not in first and item.going_owners]
    protections = detach(snapshot, early, can_finish=True), detach(snapshot, late, can_finish=False)
    steps = list(removal.steps)
    if protections[0].after:
        steps[waits[0] + 1 : waits[0] + 1] = [_await_parents(removal, early), *protections[0].after]
    retained = [volume for protection in protections for volume in protection.retained]
    claims = [item.object for item in (*early, *late) if item.kind == VOLUME_CLAIM]
    return replace(
        removal,
        steps=[*protections[0].steps_before, *protections[1].steps_before, *steps],
        at_risk=[*removal.at_risk, *claims],
        kept=[*removal.kept, *_as_kept(storage, "your data")],
        warnings=[*removal.warnings, how_to_delete(snapshot.origin, storage, retained)],
    )


def _await_parents(removal: Removal, storage: Sequence[Storage]) -> Await:
    """A StatefulSet outlives its owner for a moment, and would adopt its claims again."""
    parents = {item.parent.uid for item in storage}
    deletions = [gone for gone in removal.follows if gone.object.uid in parents]
    gone = RemovalChange(name=removal.name, namespace=removal.namespace, engine=removal.engine, deletions=deletions)
    return Await(gone, seconds=_SECONDS_FOR_OWNERS, is_optional=True)


def _as_kept(storage: Sequence[Storage], why: str) -> list[Kept]:
    kinds = dict.fromkeys(item.kind for item in storage)
    return [Kept(census(kind.resource, [item.object for item in storage if item.kind == kind]), why) for kind in kinds]


def _guard_the_endangered(snapshot: Snapshot, options: UninstallOptions, removal: Removal) -> Removal:
    """Resources that are meant to stay, and that a hook may delete all the same."""
    found = consequences_of(snapshot, removal.endangered, keep_storage=False)
    claims = [item.object for item in found.storage if item.kind == VOLUME_CLAIM and not options.delete_volumes]
    saved = [gone.object for gone in (*removal.endangered, *found.collected) if gone.is_data]
    return replace(
        removal,
        steps=[*retain(snapshot, claims).steps_before, *removal.steps],
        at_risk=[*removal.at_risk, *saved, *found.at_risk, *claims],
        warnings=[*removal.warnings, *found.warnings],
    )
