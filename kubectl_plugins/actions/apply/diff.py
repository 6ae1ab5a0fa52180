"""What applying the manifests would change and break. Pure."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.actions.apply.checks import Input
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.apply import Written
from kubectl_plugins.model.diff import Diff, Difference
from kubectl_plugins.upgrades.crds import preview_crd
from kubectl_plugins.upgrades.objects import preview_objects
from kubectl_plugins.upgrades.preview import Preview

_NAME = "manifests"


def diff_crds(snapshot: Snapshot, checked: Input) -> Diff:
    return _preview_crds(snapshot, checked).diff()


def diff_input(snapshot: Snapshot, checked: Input) -> list[Diff]:
    """First that of the objects themselves, and then one for each installed operator that an engine would change."""
    preview = _preview_crds(snapshot, checked)
    changed = [entry for entry in checked.entries if entry.is_changed]
    preview_objects(
        preview, [entry.live for entry in checked.entries if entry.live], [entry.object for entry in checked.entries]
    )
    preview.differences += (
        Difference(
            "object",
            "changed" if entry.live else "added",
            entry.manifest.title,
            entry.object.namespace and f"in {entry.object.namespace}",
        )
        for entry in changed
        if not entry.manifest.is_a(CRD)
    )
    preview.found(*checked.findings)
    return [
        replace(preview.diff(is_pending=bool(changed)), namespace=""),
        *(
            entry.applier.diff(snapshot, Written(entry.object, entry.live, entry.object), is_changed=entry.is_changed)
            for entry in checked.entries
            if entry.applier and entry.is_operator and entry.live
        ),
    ]


def _preview_crds(snapshot: Snapshot, checked: Input) -> Preview:
    preview = Preview(snapshot, _NAME, checked.namespace, _NAME)
    for entry in checked.entries:
        if entry.manifest.is_a(CRD) and entry.is_changed:
            as_written = entry.tried.after if entry.tried else entry.object
            preview_crd(preview, as_written, owner="", is_validated=False)
    return preview
