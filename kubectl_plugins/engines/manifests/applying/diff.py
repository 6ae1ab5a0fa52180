"""What applying the manifests would change and break. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import LAST_APPLIED, Obj, parse_object
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.apply import Written
from kubectl_plugins.engines.manifests.applying.checks import Input
from kubectl_plugins.engines.manifests.applying.entry import Entry
from kubectl_plugins.model.diff import Diff, Difference
from kubectl_plugins.upgrades.crds import preview_crd
from kubectl_plugins.upgrades.objects import object_difference, preview_objects, preview_workloads
from kubectl_plugins.upgrades.preview import Preview

_NAME = "manifests"


def diff_before_applying(snapshot: Snapshot, checked: Input) -> Diff:
    """Only what would refuse it, or needs a warning."""
    preview = _preview_crds(snapshot, checked)
    preview_workloads(preview, *_before_and_after(checked))
    return preview.diff()


def diff_input(snapshot: Snapshot, checked: Input) -> list[Diff]:
    """First that of the objects themselves, and then one for each installed operator that an engine would change."""
    preview = _preview_crds(snapshot, checked)
    changed = [entry for entry in checked.entries if entry.is_changed]
    preview_objects(preview, *_before_and_after(checked))
    preview.differences += (_difference(entry) for entry in changed if not entry.manifest.is_a(CRD))
    preview.found(*checked.check_owners(snapshot, force=True), *checked.findings)
    return [
        replace(preview.diff(is_pending=bool(changed)), namespace=""),
        *(
            entry.applier.diff(snapshot, Written(entry.object, entry.live, entry.object), is_changed=entry.is_changed)
            for entry in checked.entries
            if entry.applier and entry.is_operator and entry.live
        ),
    ]


def _before_and_after(checked: Input) -> tuple[list[Obj], list[Obj]]:
    entries = checked.entries
    asked = [entry.tried.wanted if entry.tried else entry.object for entry in entries]
    return [entry.live for entry in entries if entry.live], asked


def _difference(entry: Entry) -> Difference:
    where = entry.object.namespace and f"in {entry.object.namespace}"
    if entry.tried:
        return object_difference(entry.live, entry.tried.after, entry.tried.wanted, where)
    # With no dry run, the last that was applied is the nearest thing to compare with.
    last_applied = entry.live and (parse_object(entry.live.annotations.get(LAST_APPLIED, "")) or entry.live)
    return object_difference(last_applied, entry.object, detail=where)


def _preview_crds(snapshot: Snapshot, checked: Input) -> Preview:
    preview = Preview(snapshot, _NAME, checked.namespace, _NAME)
    for entry in checked.entries:
        if entry.manifest.is_a(CRD) and entry.is_changed:
            as_written = entry.tried.after if entry.tried else entry.object
            preview_crd(preview, as_written, owner="", is_validated=False)
    return preview
