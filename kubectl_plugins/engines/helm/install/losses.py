"""An upgrade deletes what its manifest no longer has, unless the live object says to keep it. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from kubectl_plugins.cluster.crds import defined_kind, is_built_in
from kubectl_plugins.cluster.kinds import CRD, NAMESPACE, STATEFUL_SET, VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.consequences import consequences_of, is_made_by_its_owner
from kubectl_plugins.engines.api.uninstall import custom_resources
from kubectl_plugins.engines.api.volumes import goes_with_its_claim, holds_volume_data, retain
from kubectl_plugins.engines.helm.api import KEEP
from kubectl_plugins.engines.helm.data import contents_of, data_holders
from kubectl_plugins.engines.helm.record import objects_in
from kubectl_plugins.model.codes import RESOURCES_REMAIN, Refused, as_warning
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

    def identity(item: Obj) -> tuple[str, ...]:
        place = "" if item.kind in (CRD.name, NAMESPACE.name, VOLUME.name) else item.namespace or namespace
        return item.text("apiVersion").rpartition("/")[0], item.kind, place, item.name

    staying = set(map(identity, objects_in(rendered.text("manifest"), "the rendered chart")))
    hooks = [hook for hook in rendered.parts("hooks") if {"pre-upgrade", "post-upgrade"} & set(hook.texts("events"))]
    replaced = [
        item
        for hook in hooks
        if hook.kind in (VOLUME_CLAIM.name, NAMESPACE.name) and hook.texts("delete_policies") != ["hook-failed"]
        for item in objects_in(hook.text("manifest"), "the rendered chart")
    ]
    return [*(item for item in before if identity(item) not in staying), *replaced]


def guard(snapshot: Snapshot, release: Ref, objects: Sequence[Obj], *, force: bool) -> Losses:
    """Refuses to let data go, unless that is forced. What a backup brings back whole is only saved."""
    saved: list[Deletion] = []
    claims: list[Obj] = []
    losses = Losses()
    for kind, live in data_holders(snapshot, objects, release.namespace):
        if live.annotations.get(KEEP) == "keep":
            continue
        going, lost = _what_goes(snapshot, kind, live, losses)
        owners = [gone for gone in going if gone.kind == STATEFUL_SET or not is_built_in(gone.kind.group)]
        found = consequences_of(snapshot, owners, keep_storage=False)
        storage = [gone.object for gone in going if holds_volume_data(gone.kind)]
        storage += (item.object for item in found.storage if item.going_owners or item.root.kind != STATEFUL_SET.name)
        if storage and not lost:
            lost = f"what is on the volume of {listed(item.name for item in storage)}"
        if lost and not force:
            raise Refused(_would_delete(snapshot.origin, kind, live, lost))
        if lost:
            losses.warnings.append(
                as_warning(RESOURCES_REMAIN.at(live, f"Helm deletes {kind.name} {live.name}, and {lost}"))
            )
        claims += (item for item in storage if item.kind == VOLUME_CLAIM.name)
        saved += (gone for gone in (*going, *found.collected) if gone.is_data)
        losses.warnings += found.warnings
    if data := [*(gone.object for gone in saved), *claims]:
        losses.steps = [Save(data, f"{release.name}-{release.namespace}"), *retain(snapshot, claims).steps_before]
    return losses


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
        return [], "what is on it" if goes_with_its_claim(live) else ""
    is_in_the_record = kind == STATEFUL_SET or holds_volume_data(kind) or _is_only_helms(live)
    return [Deletion(kind, live, is_data=not is_in_the_record)], ""


def _is_only_helms(live: Obj) -> bool:
    entries = (entry for entry in live.parts("metadata.managedFields") if entry.get("subresource") != "status")
    return all(entry.text("manager") == "helm" for entry in entries if entry.part("fieldsV1").keys() - {"f:metadata"})


def _would_delete(origin: Origin, kind: Kind, live: Obj, lost: str) -> Finding:
    return RESOURCES_REMAIN.at(
        live,
        f"this upgrade no longer has {kind.name} {live.name}, so Helm would delete it, and {lost}",
        advice="Add --force to have that saved and deleted. Or have Helm keep it, and run this again:",
        fix=origin.kubectl("annotate", kind.resource, live.name, f"{KEEP}=keep", namespace=live.namespace),
    )
