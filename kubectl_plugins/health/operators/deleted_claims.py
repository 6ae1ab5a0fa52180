"""A claim that someone has deleted lasts only as long as its Pod, which almost any fix replaces."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.kinds import VOLUME, VOLUME_CLAIM
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.restorable import RECLAIM_POLICY
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.codes import CLAIM_DELETED
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.ownership.sharing import has_claims, mounts
from kubectl_plugins.support.quoting import ShellCommand, in_turn


def deleted_claims(snapshot: Snapshot, pods: Iterable[Obj]) -> Iterator[Finding]:
    for pod in filter(has_claims, pods):
        for claim in snapshot.list(VOLUME_CLAIM, pod.namespace):
            if not (claim.deleting and mounts(pod, claim) and (volume := claim.text("spec.volumeName"))):
                continue
            if snapshot.list(VOLUME, name=volume).first.text(f"spec.{RECLAIM_POLICY}") != "Retain":
                yield CLAIM_DELETED.at(
                    claim,
                    f"claim {claim.name} has been deleted, and its data goes as soon as Pod {pod.name} does",
                    advice="Have its volume retained:",
                    fix=retain_command(snapshot.origin, volume),
                )


def retain_command(origin: Origin, volume: str) -> ShellCommand:
    return origin.kubectl("patch", "pv", volume, "-p", json.dumps({"spec": {RECLAIM_POLICY: "Retain"}}))


def with_volumes_kept(finding: Finding, of_operator: Sequence[Finding]) -> Finding:
    """Its fix first retains the volumes that are at stake."""
    retaining = in_turn(each.fix for each in of_operator if each.code == CLAIM_DELETED.code)
    return finding if finding.code == CLAIM_DELETED.code else after_retaining(retaining, finding)


def after_retaining(retaining: ShellCommand, finding: Finding) -> Finding:
    is_due = finding.fix and retaining not in finding.fix
    return replace(finding, fix=retaining.then(finding.fix)) if is_due else finding
