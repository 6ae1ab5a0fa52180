"""What Flux or Argo CD has applied, which is at risk whenever it applies something else. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kubectl_plugins.cluster.gitops_kinds import HELM_RELEASE, KUSTOMIZATION, SOURCES, applying_kind
from kubectl_plugins.cluster.helm_records import is_helm_record, number_of
from kubectl_plugins.cluster.kinds import CRD, SECRET, STATEFUL_SET, VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.resource_types import listable_kinds, served_types
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import KEEP, history, upgraded_from
from kubectl_plugins.engines.helm.effects import dropped, records, updated
from kubectl_plugins.engines.helm.record import is_marked_to_keep, objects_in, read_record, read_whole
from kubectl_plugins.engines.helm.updates import ReleaseObjects, live_objects
from kubectl_plugins.model.effects import AtRisk, Deletion, Effect, unseen_in
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.ownership.gitops import (
    inputs_of,
    inventory_of,
    is_for_this_cluster,
    read,
    release_name,
    storage_namespace,
)
from kubectl_plugins.ownership.marks import claimed_by, is_hook, release_of
from kubectl_plugins.safety.consequences import RETENTION, volume_of
from kubectl_plugins.safety.data import (
    goes_with_its_claim,
    is_at_stake,
    is_custom,
    is_data,
    is_in_every_namespace,
)
from kubectl_plugins.safety.gate import unless_it_loses_data
from kubectl_plugins.safety.sight import Sight

_READ_SOURCES = (HELM_RELEASE, KUSTOMIZATION)
_PRUNE = "kustomize.toolkit.fluxcd.io/prune"


def applied_at_risk(
    snapshot: Snapshot,
    owner: Obj,
    coming: Sequence[Obj] = (),
    *,
    is_previewed: bool = False,
    above: tuple[Ref, ...] = (),
) -> list[Effect]:
    """All that it has and that may hold data, and what it will take over of a chart's `coming` objects."""
    if not is_for_this_cluster(owner) or Ref.to(owner) in above:
        return []
    effects: list[Effect] = []
    place, items = owner.namespace, _inventory(snapshot, owner)
    if owner.kind == HELM_RELEASE.name:
        record = _deployed(snapshot, owner)
        effects += unseen_in(record, SECRET, storage_namespace(owner))
        effects += () if is_previewed else _within_reach(snapshot, release_name(owner))
        effects += _replaced_crds(snapshot, owner, record.first)
        effects += _records(snapshot, owner)
        place, items = release_name(owner).namespace, [*record.first.parts("objects"), *coming]
    kinds = {kind.name for kind in listable_kinds(snapshot) if is_at_stake(kind)}
    found, unseen = live_objects(snapshot, (item for item in items if item.kind in kinds), place)
    for item, kind, live in found:
        if applying_kind(kind.group, kind.name):
            effects += applied_at_risk(snapshot, live, above=(*above, Ref.to(owner)))
        # Where its next state is unknown, no mark and no present policy keeps it from letting its claims go.
        may_shrink = not is_previewed and (kind == STATEFUL_SET or is_custom(kind))
        if may_shrink or kind != STATEFUL_SET or "Delete" in live.part(f"spec.{RETENTION}").values():
            effects.append(AtRisk(kind, live, may_go=may_shrink or not _is_kept(owner, item, live)))
    return [*effects, *unseen]


def _is_kept(owner: Obj, manifest: Obj, live: Obj) -> bool:
    """Helm's upgrade goes by the live object's mark and its uninstall by the manifest's. A hook has no use for one."""
    if owner.kind == HELM_RELEASE.name:
        return (
            is_marked_to_keep(manifest)
            and live.annotations.get(KEEP) == "keep"
            and not (is_hook(manifest) or is_hook(live))
        )
    return owner.kind == KUSTOMIZATION.name and live.annotations.get(_PRUNE) == "disabled"


def remediation_of(helm_release: Obj, action: str) -> str:
    """What Flux does about an install or an upgrade that fails: `uninstall`, `rollback`, or nothing."""
    settings = helm_release.part(f"spec.{action}.remediation")
    if not (settings.number("retries") or settings.get("remediateLastFailure")):
        return ""
    return "uninstall" if action == "install" else settings.text("strategy") or "rollback"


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


def _within_reach(snapshot: Snapshot, release: Ref) -> Iterator[Effect]:
    """Flux takes over whatever has a name that the chart has. Of volumes, we go by the release's name."""
    for kind in (kind for kind in listable_kinds(snapshot) if kind.namespaced and is_at_stake(kind)):
        found = snapshot.list(kind, release.namespace, metadata_only=True)
        yield from unseen_in(found, kind, release.namespace)
        for item in found:
            is_its = release_of(item) == (release.namespace, release.name)
            is_nobodys = not (
                claimed_by(item) or is_helm_record(item) or is_in_every_namespace(Obj(item, kind=kind.name))
            )
            is_named = release.name in item.name
            if is_its or (is_nobodys and (is_data(kind) or is_named)):
                yield AtRisk(kind, item, may_go=is_named if is_custom(kind) else not is_data(kind))


def unless_reconciling_loses_data(snapshot: Snapshot, finding: Finding, kind: Kind, ref: Ref) -> Finding:
    """`finding` has a fix that resumes that owner or source, or has it try again."""
    owners = [*read(snapshot, kind, ref)]
    if kind.name in SOURCES:
        readers = (each for each in served_types(snapshot) if applying_kind(each.group, each.name) in _READ_SOURCES)
        owners = [owner for reader in readers for owner in snapshot.list(reader) if ref in inputs_of(snapshot, owner)]
    instead = (
        f"Don't have {kind.name} {ref.namespace}/{ref.name} applied as it is, since {{loss}}. "
        f"Put that in its values first. What its chart lacks stays if it has the annotation {KEEP}=keep."
    )
    effects = [effect for owner in owners for effect in _of_reconciling(snapshot, owner)]
    return unless_it_loses_data(snapshot, finding, effects, instead)


def _of_reconciling(snapshot: Snapshot, owner: Obj) -> Iterator[Effect]:
    """Nothing shows what has changed since its last attempt, so its volumes are at risk too."""
    if owner.kind == HELM_RELEASE.name and is_for_this_cluster(owner):
        yield from _of_last_attempt(snapshot, owner)
    for risk in applied_at_risk(snapshot, owner):
        if isinstance(risk, AtRisk) and risk.may_go and risk.kind == VOLUME_CLAIM:
            volume = volume_of(Sight(snapshot, everywhere=False), risk.object)
            yield from [AtRisk(VOLUME, volume, may_go=True)] if goes_with_its_claim(volume) else ()


def _of_last_attempt(snapshot: Snapshot, helm_release: Obj) -> list[Effect]:
    """That may have failed and been rolled back, or someone may have upgraded the release by hand since."""
    release, storage = release_name(helm_release), storage_namespace(helm_release)
    digest, attempts = helm_release.text("status.lastAttemptedConfigDigest"), helm_release.parts("status.history")
    alike = [each for each in attempts if each.get("configDigest") == digest]
    alike.sort(key=lambda each: each.text("chartVersion") != helm_release.text("status.lastAttemptedRevision"))
    number = alike[0].number("version") if alike else 0
    stored = history(snapshot, storage, release.name)
    revisions = upgraded_from(stored, release.name), next((each for each in stored if number_of(each) == number), Obj())
    if not all(revisions):
        return []
    present, wanted = (read_whole(snapshot, storage, release.name, revision).first for revision in revisions)
    old, new = (objects_in(record.text("manifest"), "the release") for record in (present, wanted))
    if not wanted:
        return []
    forth, back = (ReleaseObjects(*pair, release.namespace, is_server_side=False) for pair in ((old, new), (new, old)))
    rollback = dropped(snapshot, release, back) if remediation_of(helm_release, "upgrade") else []
    return [*dropped(snapshot, release, forth), *updated(snapshot, release, forth), *rollback]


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
