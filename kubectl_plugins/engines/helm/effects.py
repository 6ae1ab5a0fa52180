"""What Helm does to the cluster in an upgrade, a rollback or an uninstall, whoever runs it. Pure."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.cluster.field_sets import with_stored_data
from kubectl_plugins.cluster.kinds import CRD, SECRET, STATEFUL_SET
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.cluster.queries import BLINDING, Listing
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import KEEP, newest, number_of, release_marks, revisions
from kubectl_plugins.engines.helm.record import identity, objects_in, read_record
from kubectl_plugins.engines.helm.updates import Manifests, live_objects
from kubectl_plugins.model.effects import Deletion, Effect, Unseen, Update
from kubectl_plugins.model.report import Ref
from kubectl_plugins.ownership.gitops import is_for_this_cluster, release_name, storage_namespace
from kubectl_plugins.safety.data import may_hold_data

_MOST_REVISIONS = 10  # that helm upgrade keeps, unless HELM_MAX_HISTORY says otherwise


def deletions(snapshot: Snapshot, release: Ref, items: Sequence[Obj]) -> list[Effect]:
    found, unseen = live_objects(snapshot, items, release.namespace)
    return [*(Deletion(kind, live, _as_installed(item, release)) for item, kind, live in found), *unseen]


def dropped(snapshot: Snapshot, release: Ref, manifests: Manifests) -> list[Effect]:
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


def updated(snapshot: Snapshot, release: Ref, manifests: Manifests) -> list[Effect]:
    existing, unseen = manifests.existing(snapshot)
    updates = (
        Update(item.kind, item.live, item.result(snapshot) or item.patched, _as_installed(item.old, release))
        for item in existing
    )
    return [*updates, *(gap for gap in unseen if may_hold_data(gap.kind) or gap.kind == STATEFUL_SET)]


def replaced_hooks(snapshot: Snapshot, release: Ref, stored: Obj, rendered: Obj, events: set[str]) -> list[Effect]:
    """Helm deletes a hook's object before it makes that again. It never does so to a CRD."""
    earlier = {identity(item, release.namespace): item for item in _hook_objects(stored, events)}
    effects = deletions(snapshot, release, _hook_objects(rendered, events))
    return [
        replace(effect, recorded=_as_installed(earlier.get(identity(effect.object, release.namespace), Obj()), release))
        if isinstance(effect, Deletion)
        else effect
        for effect in effects
    ]


def _hook_objects(record: Obj, events: set[str]) -> list[Obj]:
    return [
        item
        for hook in record.parts("hooks")
        if events & set(hook.texts("events")) and hook.kind != CRD.name
        if hook.texts("delete_policies") != ["hook-failed"]
        for item in objects_in(hook.text("manifest"), "the rendered chart")
    ]


def records(snapshot: Snapshot, name: str, storage: str) -> list[Effect]:
    """Their deletion, the oldest first."""
    found = snapshot.list(SECRET, storage, labels=Selector.parse(f"owner=helm,name={name}"), metadata_only=True)
    if found.gap in BLINDING:
        return [Unseen(SECRET, storage, found.gap)]
    return [Deletion(SECRET, record) for record in sorted(found, key=number_of)]


def forgotten_records(snapshot: Snapshot, release: Ref) -> list[Effect]:
    """The oldest make room for the next revision. The one that is deployed never does."""
    setting = os.environ.get("HELM_MAX_HISTORY", "")
    most = int(setting) if setting.isdecimal() else _MOST_REVISIONS
    stored = [gone for gone in records(snapshot, release.name, release.namespace) if isinstance(gone, Deletion)]
    outdated: list[Effect] = [gone for gone in stored if gone.object.labels.get("status") != "deployed"]
    return outdated[: max(0, len(stored) + 1 - most)] if most else []


def uninstalled_by_flux(snapshot: Snapshot, helm_release: Obj) -> list[Effect]:
    if not is_for_this_cluster(helm_release):
        return []
    release, storage = release_name(helm_release), storage_namespace(helm_release)
    latest = newest(revisions(snapshot, storage), release.name)
    record = read_record(snapshot, storage, release.name, latest) if latest else Listing()
    unseen = [Unseen(SECRET, storage, record.gap)] if record.gap in BLINDING else []
    going = [item for item in record.first.parts("objects") if not item["kept"]]
    return [*deletions(snapshot, release, going), *records(snapshot, release.name, storage), *unseen]


def _as_installed(item: Obj, release: Ref) -> Obj:
    """With what Helm and the server add to each object."""
    if not item:
        return item
    default_type = {"type": "Opaque"} if item.kind == SECRET.name else {}
    return with_stored_data(Obj(apply_merge_patch(default_type | item, release_marks(release))))
