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
    preview, changed = _preview_crds(snapshot, checked), [each for each in checked.entries if each.is_changed]
    preview_objects(
        preview, [each.live for each in checked.entries if each.live], [each.object for each in checked.entries]
    )
    preview.differences += (
        Difference(
            "object",
            "changed" if each.live else "added",
            each.manifest.title,
            each.object.namespace and f"in {each.object.namespace}",
        )
        for each in changed
        if not each.manifest.is_a(CRD)
    )
    preview.found(*checked.findings)
    return [
        replace(preview.diff(is_pending=bool(changed)), namespace=""),
        *(
            each.applier.diff(snapshot, Written(each.object, each.live, each.object), is_changed=each.is_changed)
            for each in checked.entries
            if each.applier and each.is_operator and each.live
        ),
    ]


def _preview_crds(snapshot: Snapshot, checked: Input) -> Preview:
    preview = Preview(snapshot, _NAME, checked.namespace, _NAME)
    for each in (each for each in checked.entries if each.manifest.is_a(CRD) and each.is_changed):
        preview_crd(preview, each.object, owner="", is_validated=False)
    return preview
