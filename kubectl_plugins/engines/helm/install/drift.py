"""Where the cluster no longer has what the deployed revision says. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.field_sets import with_stored_data
from kubectl_plugins.cluster.kinds import CRD, JOB
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch, contains
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.helm.api import RELEASE, release_marks
from kubectl_plugins.engines.helm.codes import DRIFT
from kubectl_plugins.engines.helm.record import identity
from kubectl_plugins.engines.helm.updates import ReleaseObjects
from kubectl_plugins.model.codes import NOTHING_PENDING
from kubectl_plugins.model.diff import Diff, Difference
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.upgrades.fields import changed_fields


def find_drift(snapshot: Snapshot, release: Ref, deployed: Sequence[Obj]) -> Iterator[Difference]:
    """What others have only added is no drift, nor is a placeholder that a controller has filled in."""
    marked = [Obj(apply_merge_patch(item, release_marks(release))) for item in deployed if item.kind != CRD.name]
    existing, unseen = ReleaseObjects(marked, marked, release.namespace, is_server_side=True).existing(snapshot)
    for item in existing:
        if contains(item.live, with_stored_data(item.new)):
            continue
        # Only the server knows that 0.5 and 500m are the same.
        changes = changed_fields(item.result(snapshot) or item.at_worst, item.live)
        if fields := [change for change in changes if change.old not in (None, "", "Cg==")]:
            yield Difference("drift", "changed", f"{item.kind.name} {item.live.name}", fields=fields)
    present = {identity(item.new, release.namespace) for item in existing}
    for gone in () if unseen else marked:
        if identity(gone, release.namespace) not in present and gone.kind != JOB.name:  # that may delete itself
            yield Difference("drift", "removed", f"{gone.kind} {gone.name}")


def with_drift(diff: Diff, drift: Sequence[Difference], *, stays: bool) -> Diff:
    if not drift:
        return diff
    message = f"{listed((each.subject for each in drift), 3)} is not as the release has it"
    advice = "This command leaves that as it is. Add --force to put it back." if stays else ""
    finding = DRIFT.at(Ref(RELEASE.name, diff.name, diff.namespace), message, advice=advice)
    findings = (finding, *(each for each in diff.findings if each.code != NOTHING_PENDING.code))
    return replace(diff, findings=findings, differences=(*drift, *diff.differences), is_pending=True)
