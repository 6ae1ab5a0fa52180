"""Two copies of an operator that both act on the same resources."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field

from kubectl_plugins.cluster.kinds import LEASE, WORKLOADS
from kubectl_plugins.cluster.objects import Obj, apply_merge_patch
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.health.codes import COPIES_FIGHT, SECOND_COPY
from kubectl_plugins.health.operators.leader import awaited_leases, holding_pod
from kubectl_plugins.health.operators.logs import running_logs
from kubectl_plugins.health.operators.pods import has_ended
from kubectl_plugins.health.operators.work import Work
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.health.resources.reconcile import edited_at
from kubectl_plugins.model.effects import FixEffects, Update
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.copies import Copy, copies_of
from kubectl_plugins.ownership.marks import version_of
from kubectl_plugins.support.versions import is_newer

_MOST_NAMESPACES = 4
_REWRITES_OF_A_FIGHT, _SECONDS_SINCE_A_REWRITE = 10, 10.0


@dataclass(frozen=True)
class Rival(FixEffects):
    """Of a SecondCopy."""

    workload: Ref
    instead: str = field(
        default="Decide which is to stay, and remove the other with op-uninstall. Don't scale it down, since {loss}.",
        kw_only=True,
    )


def assess_copies(assessment: Assessment, work: Work) -> None:
    for copy in copies_of(assessment.snapshot, work.parts.found) if work.parts.found else ():
        if _take_turns(assessment, work, copy):
            continue
        other = copy.workload
        older = _older_of(other, copy.original)
        kind = next(kind for kind in WORKLOADS if kind.name == older.kind)
        stopped = Obj(apply_merge_patch(older, {"spec": {"replicas": 0}}))
        finding = SECOND_COPY.at(
            other,
            f"another copy, {other.kind} {other.name} in {other.namespace}, serves {listed(copy.crds, 2)} too, "
            "with no Lease, class or scope between them",
            advice=f"Remove one of them, or give each its own namespaces. To stop the older, in {older.namespace}:",
            fix=assessment.origin.kubectl(
                "scale", older.kind.lower(), older.name, "--replicas=0", namespace=older.namespace
            ),
            facts=Rival(Ref.to(other), effects=[Update(kind, older, stopped)]),
        )
        if child := _rewritten_child(assessment, work):
            finding = as_fight(finding, f"{child.kind} {child.namespace}/{child.name}")
        assessment.found(finding)


def _older_of(one: Obj, other: Obj) -> Obj:
    """By version, and else by age."""
    if is_newer(version_of(one), version_of(other)) or is_newer(version_of(other), version_of(one)):
        return other if is_newer(version_of(one), version_of(other)) else one
    return min(one, other, key=lambda item: (item.text("metadata.creationTimestamp"), item.namespace, item.name))


def as_fight(second_copy: Finding, prize: str) -> Finding:
    other = second_copy.object
    message = f"it and another copy, {other.kind} {other.name} in {other.namespace}, both keep overwriting {prize}"
    return COPIES_FIGHT.at(other, message, advice=second_copy.advice, fix=second_copy.fix, facts=second_copy.facts)


def _take_turns(assessment: Assessment, work: Work, copy: Copy) -> bool:
    """With one Lease between them, the other copy waits for it."""
    pods = [pod for pod in pods_of(assessment.snapshot, copy.workload) if not (has_ended(pod) or pod.deleting)]
    if any(holding_pod(lease, pods) for lease in assessment.snapshot.list(LEASE, copy.workload.namespace)):
        return False
    logs = [running_logs(assessment, pod, start=True) for pod in pods[:2]]
    if not all(log.lines.seen for of_pod in logs for log in of_pod):
        return any(component.object.kind == LEASE.name for component in assessment.components)
    return all(map(awaited_leases, logs))


def _rewritten_child(assessment: Assessment, work: Work) -> Obj:
    """A workload counts its rewrites, which a single look at any other kind doesn't show."""
    owners = {judged.resource.uid for judged in work.resources}
    places = sorted(
        {judged.resource.namespace for judged in work.resources if judged.verdict.state is not State.UNKNOWN}
    )
    for place, kind in itertools.product(filter(None, places[:_MOST_NAMESPACES]), WORKLOADS):
        for child in assessment.snapshot.list(kind, place, metadata_only=True, with_managers=True):
            is_busy = child.number("metadata.generation") > _REWRITES_OF_A_FIGHT
            if is_busy and child.owner_uids & owners and assessment.now - edited_at(child) < _SECONDS_SINCE_A_REWRITE:
                return child
    return Obj()
