"""An upgrade deletes what its manifest no longer has, unless the live object says to keep it. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, STATEFUL_SET, VOLUME, VOLUME_CLAIM, WORKLOADS, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.consequences import consequences_of, is_made_by_its_owner
from kubectl_plugins.engines.api.uninstall import custom_resources
from kubectl_plugins.engines.api.volumes import (
    check_claims_are_seen,
    goes_with_its_claim,
    holds_volume_data,
    reclaim_policy,
    retain,
    retaining,
)
from kubectl_plugins.engines.helm.api import KEEP
from kubectl_plugins.engines.helm.data import (
    contents_of,
    data_holders,
    is_data,
    live_object,
    may_have_others_fields,
    may_own_data,
    unseen_data,
)
from kubectl_plugins.engines.helm.install.updates import Manifests
from kubectl_plugins.engines.helm.record import identity, objects_in
from kubectl_plugins.model.codes import CANNOT_PROTECT, RESOURCES_REMAIN, Refused, as_warning
from kubectl_plugins.model.plan import Deletion, Save, Step
from kubectl_plugins.model.removal import census
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.model.wording import listed


@dataclass
class Losses:
    """`steps` save what can be saved, and keep the volumes."""

    steps: list[Step] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


def dropped(before: Sequence[Obj], rendered: Obj, namespace: str) -> list[Obj]:
    """With the hooks that Helm deletes before it makes them again. It never does that to a CRD."""
    staying = {identity(item, namespace) for item in objects_in(rendered.text("manifest"), "the rendered chart")}
    events = {"pre-upgrade", "post-upgrade"} if before else {"pre-install", "post-install"}
    hooks = [hook for hook in rendered.parts("hooks") if events & set(hook.texts("events"))]
    replaced = [
        Obj(item, is_hook=True)
        for hook in hooks
        if hook.kind != CRD.name and hook.texts("delete_policies") != ["hook-failed"]
        for item in objects_in(hook.text("manifest"), "the rendered chart")
    ]
    return [*(item for item in before if identity(item, namespace) not in staying), *replaced]


def scaled_down(snapshot: Snapshot, manifests: Manifests) -> list[Obj]:
    """The claims that a StatefulSet deletes, by its retention policy, with the Pods that it no longer has."""
    claims: list[Obj] = []
    for update in manifests.updates(snapshot, lambda kind: kind.name == STATEFUL_SET.name):
        live = update.live
        if not (_deletes_claims(live) or _deletes_claims(update.new)):
            continue
        result = update.result(snapshot) or update.patched
        claims += (
            Obj(
                apiVersion="v1",
                kind=VOLUME_CLAIM.name,
                is_scaled_away=True,
                metadata={"name": f"{template.name}-{live.name}-{ordinal}", "namespace": live.namespace},
            )
            for template in live.parts("spec.volumeClaimTemplates")
            for ordinal in _ordinals(live)
            if _deletes_claims(result) and ordinal not in _ordinals(result)
        )
    return claims


def _deletes_claims(stateful_set: Obj) -> bool:
    return stateful_set.text("spec.persistentVolumeClaimRetentionPolicy.whenScaled") == "Delete"


def _ordinals(stateful_set: Obj) -> range:
    first = stateful_set.number("spec.ordinals.start")
    return range(first, first + stateful_set.number("spec.replicas", 1))


def guard(snapshot: Snapshot, release: Ref, objects: Sequence[Obj], rendered: Obj, *, force: bool) -> Losses:
    """Refuses to let data go, unless that is forced. What a backup brings back whole is only saved."""
    saved: list[Deletion] = []
    claims: list[Obj] = []
    volumes: list[Obj] = []
    losses = Losses(warnings=unseen_data(snapshot, objects, release.namespace))
    holders = [(item, *found) for item in objects for found in data_holders(snapshot, [item], release.namespace)]
    for item, kind, live in holders:
        can_be_kept = not (item.get("is_hook") or item.get("is_scaled_away"))
        if can_be_kept and live.annotations.get(KEEP) == "keep":
            continue
        going, lost = _what_goes(snapshot, kind, live, losses)
        owners = [
            gone for gone in going if gone.kind in WORKLOADS or may_own_data(snapshot, gone.object, release.namespace)
        ]
        check_claims_are_seen(snapshot, owners)
        found = consequences_of(snapshot, owners, keep_storage=False)
        storage = [gone.object for gone in going if holds_volume_data(gone.kind)]
        storage += (held.object for held in found.storage if held.going_owners or held.root.kind != STATEFUL_SET.name)
        if storage and not lost:
            lost = f"what is on the volume of {listed(held.name for held in storage)}"
        if lost and not force:
            raise Refused(_would_delete(snapshot.origin, kind, live, lost, can_be_kept))
        if lost:
            message = f"this upgrade deletes {kind.name} {live.name}, and {lost}"
            losses.warnings.append(as_warning(RESOURCES_REMAIN.at(live, message)))
        if lost and kind == VOLUME:
            volumes.append(live)
        claims += (held for held in storage if held.kind == VOLUME_CLAIM.name)
        saved += (gone for gone in (*going, *found.collected) if gone.is_data)
        losses.warnings += (warning for warning in found.warnings if warning not in losses.warnings)
    _check_policies_stay(snapshot, claims, rendered)
    if data := [*(gone.object for gone in saved), *claims]:
        protection = retain(snapshot, claims, to_give_up="delete the claims first")
        protection.before += map(retaining, volumes)
        losses.steps = [Save(data, f"{release.name}-{release.namespace}"), *protection.steps_before]
    return losses


def _check_policies_stay(snapshot: Snapshot, going_claims: Sequence[Obj], rendered: Obj) -> None:
    """Only its reclaim policy keeps a volume whose claim goes, or is gone, and Helm would set that back."""
    names = {claim.text("spec.volumeName") for claim in going_claims}
    for item in objects_in(rendered.text("manifest"), "the rendered chart"):
        if not (item.kind == VOLUME.name and reclaim_policy(item) and goes_with_its_claim(item)):
            continue
        if item.name in names or _is_kept_without_claim(snapshot, item):
            message = f"the chart sets the reclaim policy of {item.kind} {item.name} to {reclaim_policy(item)}"
            advice = "Have the chart set it to Retain. To give up that data instead, delete the volume and its claim."
            raise Refused(CANNOT_PROTECT.at(item, f"{message}, so its data would be deleted", advice=advice))


def _is_kept_without_claim(snapshot: Snapshot, volume: Obj) -> bool:
    found = live_object(snapshot, volume, "")
    live = found[1].first if found else Obj()
    return live.text("status.phase") == "Released" and not goes_with_its_claim(live)


def _what_goes(snapshot: Snapshot, kind: Kind, live: Obj, losses: Losses) -> tuple[list[Deletion], str]:
    """And, if that is more than its own manifest, what else in words."""
    if kind == CRD:
        resources = custom_resources(snapshot, live, to_delete=True)
        uids = {resource.uid for resource in resources}
        going = [
            Deletion(
                defined_kind(live),
                resource,
                is_data=not (resource.owner_uids & uids and is_made_by_its_owner(resource)),
            )
            for resource in resources
        ]
        return ([Deletion(CRD, live, is_data=True), *going], census(live.name, resources)) if resources else ([], "")
    if kind == NAMESPACE:
        contents, unseen = contents_of(snapshot, [live.name], lambda _: False)
        losses.warnings += unseen
        return contents, "all that is in it"
    if kind == VOLUME:
        return [Deletion(VOLUME, live, is_data=True)], "what is on it" if goes_with_its_claim(live) else ""
    is_saved = is_data(kind) and not holds_volume_data(kind) and may_have_others_fields(live)
    return [Deletion(kind, live, is_data=is_saved)], ""


def _would_delete(origin: Origin, kind: Kind, live: Obj, lost: str, can_be_kept: bool) -> Finding:
    if not can_be_kept:
        message = f"this upgrade would delete {kind.name} {live.name}, by a hook or a scale-down, and {lost}"
        return RESOURCES_REMAIN.at(live, message, advice="Add --force to go ahead. The volumes are then retained.")
    return RESOURCES_REMAIN.at(
        live,
        f"this upgrade no longer has {kind.name} {live.name}, so Helm would delete it, and {lost}",
        advice="Add --force to have that saved and deleted. Or have Helm keep it, and run this again:",
        fix=origin.kubectl("annotate", kind.resource, live.name, f"{KEEP}=keep", namespace=live.namespace),
    )
