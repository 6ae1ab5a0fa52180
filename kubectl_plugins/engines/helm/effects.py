"""What Helm does to the cluster in an upgrade, a rollback or an uninstall, whoever runs it. Pure."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.field_sets import with_stored_data
from kubectl_plugins.cluster.helm_records import number_of
from kubectl_plugins.cluster.kinds import CRD, JOB, POD, SECRET, VOLUME, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.resource_types import served_kind
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import KEEP, deployed_number, newest, release_marks, revisions
from kubectl_plugins.engines.helm.record import identity, objects_in, read_record, read_whole
from kubectl_plugins.engines.helm.updates import ReleaseObjects, live_objects
from kubectl_plugins.model.effects import AtRisk, Creation, Deletion, Effect, Update, unseen_in
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.ownership.gitops import is_for_this_cluster, release_name, storage_namespace
from kubectl_plugins.ownership.marks import release_of

_MOST_REVISIONS = 10  # that helm upgrade keeps, unless HELM_MAX_HISTORY says otherwise


def deletions(snapshot: Snapshot, release: Ref, items: Sequence[Obj]) -> list[Effect]:
    found, unseen = live_objects(snapshot, items, release.namespace)
    return [*(Deletion(kind, live, _as_installed(item, release)) for item, kind, live in found), *unseen]


def dropped(snapshot: Snapshot, release: Ref, manifests: ReleaseObjects) -> list[Effect]:
    """An upgrade goes by the mark on the live object, where an uninstall goes by the stored manifest."""
    effects: list[Effect] = []
    for effect in deletions(snapshot, release, manifests.dropped):
        if not isinstance(effect, Deletion):
            effects.append(effect)
        elif (live := effect.object).annotations.get(KEEP) != "keep":
            words = ("annotate", effect.kind.resource, live.name, f"{KEEP}=keep")
            to_keep = snapshot.origin.kubectl(*words, namespace=live.namespace)
            effects.append(replace(effect, recorded=effect.manifest, to_keep=to_keep))
    return effects


def updated(snapshot: Snapshot, release: Ref, manifests: ReleaseObjects) -> list[Effect]:
    existing, unseen = manifests.existing(snapshot)
    updates = (
        Update(item.kind, item.live, item.result(snapshot) or item.at_worst, _as_installed(item.old, release))
        for item in existing
    )
    gaps = (replace(gap, stays=True) for gap in unseen)
    known = {identity(item.new, release.namespace) for item in existing}
    new = [item for item in manifests.new if identity(item, release.namespace) not in known]
    return [*updates, *_created(snapshot, release, new), *gaps]


def _created(snapshot: Snapshot, release: Ref, items: Sequence[Obj]) -> Iterator[Creation]:
    for item in items:
        kind = served_kind(snapshot, item) or Kind(item.text("apiVersion"), item.kind, "")  # its CRD may come first
        place = {"metadata": {"namespace": item.namespace or release.namespace}} if kind.namespaced else {}
        yield Creation(kind, Obj(apply_merge_patch(item, place)))


def of_hooks(
    snapshot: Snapshot, release: Ref, stored: Obj, rendered: Obj, command: str, *, is_server_side: bool = False
) -> list[Effect]:
    """Helm deletes a hook's object before or after it runs, unless that is a CRD. Helm 4 applies over the rest."""
    earlier = {identity(item, release.namespace): item for item, _ in _hooks(stored)}
    hooks = [
        (item, hook)
        for item, hook in _hooks(rendered)
        if {f"pre-{command}", f"post-{command}"} & set(hook.texts("events"))
    ]
    staying = [item for item, hook in hooks if _is_never_deleted(item, hook)]
    effects = updated(
        snapshot, release, ReleaseObjects(list(earlier.values()), staying, release.namespace, is_server_side)
    )
    found, unseen = live_objects(snapshot, (item for item, _ in hooks if item not in staying), release.namespace)
    for item, kind, live in found:
        # Helm doesn't mark a hook's object as the release's, so it has that mark only if it once was a template.
        manifest, recorded = (
            _as_installed(state, release) if release_of(live) else _as_stored(state)
            for state in (item, earlier.get(identity(live, release.namespace), Obj()))
        )
        effects.append(Deletion(kind, live, manifest, recorded))
    made = list(_created(snapshot, release, [item for item, _ in hooks if item not in staying]))
    # Helm may delete a claim that it has only just made, which by then is bound.
    names = (new.object.text("spec.volumeName") for new in made if new.kind == VOLUME_CLAIM)
    volumes = (volume for name in names if name for volume in snapshot.list(VOLUME, name=name))
    return [*effects, *made, *(AtRisk(VOLUME, volume, may_go=True) for volume in volumes), *unseen]


def _is_never_deleted(item: Obj, hook: Obj) -> bool:
    """Helm goes by the hook's document, which may be a list. Only a Job or a Pod fails once it is applied."""
    can_fail = hook.kind != item.kind or item.kind in (JOB.name, POD.name)
    return hook.kind == CRD.name or (hook.texts("delete_policies") == ["hook-failed"] and not can_fail)


def _hooks(record: Obj) -> Iterator[tuple[Obj, Obj]]:
    for hook in record.parts("hooks"):
        yield from ((item, hook) for item in objects_in(hook.text("manifest"), "the rendered chart"))


def records(snapshot: Snapshot, name: str, storage: str) -> list[Effect]:
    """Their deletion, the oldest first."""
    found = snapshot.list(SECRET, storage, labels=Selector.parse(f"owner=helm,name={name}"), metadata_only=True)
    return [*(Deletion(SECRET, record) for record in sorted(found, key=number_of)), *unseen_in(found, SECRET, storage)]


def most_revisions() -> int:
    setting = os.environ.get("HELM_MAX_HISTORY", "")
    return int(setting) if re.fullmatch("[+-]?[0-9]+", setting) else _MOST_REVISIONS


def forgotten_records(snapshot: Snapshot, name: str, storage: str, most: int) -> list[Effect]:
    """The oldest make room for the next revision. The one that is deployed never does."""
    stored = [gone for gone in records(snapshot, name, storage) if isinstance(gone, Deletion)]
    deployed = deployed_number((gone.object for gone in stored), name)
    outdated: list[Effect] = [gone for gone in stored if number_of(gone.object) != deployed]
    return outdated[: max(0, len(stored) + 1 - most)] if most > 0 else []


def uninstalled_by_flux(snapshot: Snapshot, helm_release: Obj) -> list[Effect]:
    if not is_for_this_cluster(helm_release):
        return []
    release, storage = release_name(helm_release), storage_namespace(helm_release)
    latest = newest(revisions(snapshot, storage), release.name)
    record = read_record(snapshot, storage, release.name, latest) if latest else Listing()
    unseen = unseen_in(record, SECRET, storage)
    going = [item for item in record.first.parts("objects") if not item["kept"]]
    hooks = of_delete_hooks(snapshot, release, storage, latest) if record.first.parts("deleteHooks") else []
    return [*deletions(snapshot, release, going), *hooks, *records(snapshot, release.name, storage), *unseen]


def of_delete_hooks(snapshot: Snapshot, release: Ref, storage: str, revision: Obj) -> list[Effect]:
    found = read_whole(snapshot, storage, release.name, revision)
    # The record goes too, so it is no copy of anything.
    return [*of_hooks(snapshot, release, Obj(), found.first, "delete"), *unseen_in(found, SECRET, storage)]


def _as_installed(item: Obj, release: Ref) -> Obj:
    """With what Helm adds to each object of its templates."""
    return item and _as_stored(Obj(apply_merge_patch(item, release_marks(release))))


def _as_stored(item: Obj) -> Obj:
    default_type = {"type": "Opaque"} if item.kind == SECRET.name else {}
    return item and with_stored_data(Obj(default_type | item))
