"""What Flux or Argo CD has applied, which is at risk whenever it applies something else. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE, KUSTOMIZATION, applying_kind
from kubectl_plugins.cluster.kinds import CRD, SECRET, STATEFUL_SET
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import KEEP, history, upgraded_from
from kubectl_plugins.engines.helm.effects import records
from kubectl_plugins.engines.helm.record import is_marked_to_keep, read_record
from kubectl_plugins.engines.helm.updates import live_objects
from kubectl_plugins.model.effects import AtRisk, Deletion, Effect, unseen_in
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.gitops import (
    inventory_of,
    is_for_this_cluster,
    release_name,
    storage_namespace,
)
from kubectl_plugins.ownership.marks import claimed_by, is_hook, release_of
from kubectl_plugins.safety.data import (
    is_at_stake,
    is_custom,
    is_data,
    is_in_every_namespace,
    may_hold_data,
)
from kubectl_plugins.safety.exposure import is_loose

_PRUNE = "kustomize.toolkit.fluxcd.io/prune"


def applied_at_risk(
    snapshot: Snapshot, owner: Obj, coming: Sequence[Obj] = (), above: tuple[Ref, ...] = ()
) -> list[Effect]:
    """All that it has, and what it will take over of a chart's `coming` objects.

    That holds with a preview too. Flux has its own copy of the chart, replaces objects, and undoes what fails.
    """
    if not is_for_this_cluster(owner) or Ref.to(owner) in above:
        return []
    effects: list[Effect] = []
    place, items = owner.namespace, _inventory(snapshot, owner)
    if owner.kind == HELM_RELEASE.name:
        record = _deployed(snapshot, owner)
        effects += unseen_in(record, SECRET, storage_namespace(owner))
        effects += _within_reach(snapshot, release_name(owner), is_rendered=bool(coming))
        effects += _replaced_crds(snapshot, owner, record.first)
        effects += _records(snapshot, owner)
        place, items = release_name(owner).namespace, [*record.first.parts("objects"), *coming]
    found, unseen = live_objects(snapshot, items, place)
    for item, kind, live in found:
        if applying_kind(kind.group, kind.name):
            effects += applied_at_risk(snapshot, live, above=(*above, Ref.to(owner)))
        may_shrink = kind == STATEFUL_SET or is_custom(kind)  # no mark keeps it from letting its claims go
        if (may_go := may_shrink or not _is_kept(owner, item, live)) or may_hold_data(kind):
            effects.append(AtRisk(kind, live, may_go=may_go))
    return [*effects, *(replace(gap, stays=True) for gap in unseen)]


def _is_kept(owner: Obj, manifest: Obj, live: Obj) -> bool:
    """Helm's upgrade goes by the live object's mark and its uninstall by the manifest's. A hook has no use for one."""
    if owner.kind == HELM_RELEASE.name:
        return (
            is_marked_to_keep(manifest)
            and live.annotations.get(KEEP) == "keep"
            and not (is_hook(manifest) or is_hook(live))
        )
    return owner.kind == KUSTOMIZATION.name and live.annotations.get(_PRUNE) == "disabled"


def _records(snapshot: Snapshot, helm_release: Obj) -> list[Effect]:
    """Flux keeps only the last few, and makes another with each retry."""
    stored = records(snapshot, release_name(helm_release).name, storage_namespace(helm_release))
    return [AtRisk(each.kind, each.object) if isinstance(each, Deletion) else each for each in stored]


def _replaced_crds(snapshot: Snapshot, helm_release: Obj, record: Obj) -> Iterator[AtRisk]:
    """A record lacks the crds/ of subcharts, but Flux labels all that it applies."""
    if "CreateReplace" in (helm_release.text(f"spec.{action}.crds") for action in ("install", "upgrade")):
        recorded = {crd.name for crd in record.parts("crds")}
        for crd in snapshot.list(CRD, metadata_only=True):
            applier = [crd.labels.get(f"{HELM_RELEASE.group}/{key}") for key in ("namespace", "name")]
            if crd.name in recorded or applier == [helm_release.namespace, helm_release.name]:
                yield AtRisk(CRD, crd)


def _within_reach(snapshot: Snapshot, release: Ref, *, is_rendered: bool) -> Iterator[Effect]:
    """Flux takes over whatever has a name that the chart has. Of volumes, we go by the release's name."""
    kinds = (kind for kind in listable_kinds(snapshot) if kind.namespaced and is_at_stake(kind))
    for kind in (kind for kind in kinds if not kind.group.endswith("fluxcd.io")):  # other releases are beside it
        found = snapshot.list(kind, release.namespace, metadata_only=True)
        yield from unseen_in(found, kind, release.namespace)
        for item in found:
            is_its = release_of(item) == (release.namespace, release.name) or is_hook(item)  # which has no mark
            is_free = is_loose(item) and not is_in_every_namespace(Obj(item, kind=kind.name))
            is_free &= not (is_rendered and claimed_by(item))
            is_named = release.name in item.name
            if is_its or (is_free and (is_data(kind) or is_named)):
                yield AtRisk(kind, item, may_go=is_named if is_custom(kind) else not is_data(kind))


def _deployed(snapshot: Snapshot, helm_release: Obj) -> Listing:
    name, storage = release_name(helm_release).name, storage_namespace(helm_release)
    stored = history(snapshot, storage, name)
    revision = upgraded_from(stored, name)
    return read_record(snapshot, storage, name, revision) if revision else Listing(gap=stored.gap)


def _inventory(snapshot: Snapshot, owner: Obj) -> list[Obj]:
    versions = {(kind.group, kind.name): kind.api_version for kind in listable_kinds(snapshot)}
    return [
        Obj(apiVersion=version, kind=ref.kind, metadata={"name": ref.name, "namespace": ref.namespace})
        for group, ref in inventory_of(owner)
        if (version := versions.get((group, ref.kind)))
    ]
