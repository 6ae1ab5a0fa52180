"""What a resource owns, as a tree in which each object has its verdict."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import (
    CRD,
    CRON_JOB,
    ENDPOINT_SLICE,
    JOB,
    POD,
    REPLICA_SET,
    VOLUME,
    VOLUME_CLAIM,
    WORKLOADS,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import as_stored
from kubectl_plugins.health.assessment import Assessment, Verdict
from kubectl_plugins.health.operators.claims import assess_claim
from kubectl_plugins.health.operators.jobs import fault_without_pods
from kubectl_plugins.health.operators.pods import has_ended
from kubectl_plugins.health.operators.workloads import assess_pod_with_storage, behind_a_provisioner, rollout_verdict
from kubectl_plugins.health.resources.verdict import own_verdict
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.report import EXISTS
from kubectl_plugins.ownership.dependents import Dependent, Dependents

_PASSED_OVER = ("ControllerRevision", ENDPOINT_SLICE.name)
_SPEAKING_FOR_THEIR_PARTS = {kind.name for kind in (*WORKLOADS, JOB, POD, VOLUME_CLAIM)}
_MOST_DIAGNOSED = 3  # of the Pods of one owner, since each may take a log


@dataclass(frozen=True)
class Node:
    object: Obj
    verdict: Verdict
    children: Sequence[Node]
    has_a_state: bool = True

    @property
    def is_settled(self) -> bool:
        """Kubernetes says that it is well, which speaks for what it owns."""
        return self.verdict.state is State.READY and self.object.kind in _SPEAKING_FOR_THEIR_PARTS

    def walk(self, depth: int = 0, *, only_troubled: bool = False) -> Iterator[tuple[int, Node]]:
        yield depth, self
        for child in () if only_troubled and self.is_settled else self.children:
            yield from child.walk(depth + 1, only_troubled=only_troubled)


def deepest_cause(nodes: Sequence[Node]) -> Finding | None:
    """A claim comes first, since the Pod that waits for it can only say that it does."""
    causes = [
        (node.object.kind == VOLUME_CLAIM.name, depth, node.verdict.finding)
        for root in nodes
        for depth, node in root.walk(only_troubled=True)
        if node.verdict.finding and node.verdict.state is State.STUCK
    ]
    return max(causes, key=lambda cause: cause[:2])[2] if causes else None


class Trees:
    """Unless they are `whole`, they have only what can be a cause."""

    def __init__(self, assessment: Assessment, *, whole: bool = False) -> None:
        self._assessment, self._is_whole = assessment, whole
        self._dependents = Dependents(assessment.snapshot, assessment.aside, lambda kind: whole or _has_a_state(kind))

    def below(self, kind: Kind, owner: Obj, above: frozenset[str] = frozenset()) -> list[Node]:
        nodes, diagnosed, above = [], 0, above | {owner.uid}
        for dependent in (child for child in self._children(kind, owner) if child.object.uid not in above):
            whole = self._whole(dependent)
            is_troubled_pod = dependent.kind == POD and bool(whole) and not _is_well(whole)
            if is_troubled_pod:
                diagnosed += 1
            if is_troubled_pod and diagnosed > _MOST_DIAGNOSED:
                verdict = Verdict(State.PROGRESSING, "not ready")
            else:
                verdict = self._verdict(dependent.kind, whole) if whole else Verdict(State.READY, EXISTS)
            node = Node(whole or dependent.object, verdict, [], _has_a_state(dependent.kind))
            # A Job's failed tries no longer matter once it is complete.
            if node.has_a_state and (not node.is_settled or (self._is_whole and dependent.kind != JOB)):
                node = Node(node.object, verdict, self.below(*dependent, above))
            nodes.append(node)
        return nodes

    def _children(self, kind: Kind, owner: Obj) -> Iterator[Dependent]:
        for dependent in self._dependents.of(kind, owner):
            if dependent.kind == REPLICA_SET:  # its Pods hang one level up
                yield from self._children(*dependent)
            elif dependent.kind.name not in _PASSED_OVER:
                yield dependent

    def _whole(self, dependent: Dependent) -> Obj:
        """Empty for a kind that has no state."""
        kind, item = dependent.kind, dependent.object
        is_custom = not is_built_in(kind.group)
        if not is_custom and kind not in (*WORKLOADS, POD, JOB, VOLUME_CLAIM, VOLUME):
            return Obj()
        snapshot = self._assessment.snapshot
        kind = as_stored(snapshot, kind)
        return snapshot.list(kind, item.namespace, name=item.name, with_managers=is_custom).first

    def _verdict(self, kind: Kind, item: Obj) -> Verdict:
        assessment = self._assessment
        if item.deleting:
            return Verdict(State.PROGRESSING, "being deleted")
        if kind in WORKLOADS:
            return rollout_verdict(assessment, item)
        if kind == POD:
            return self._of_pod(item)
        if kind == JOB:
            return self._of_job(item)
        if kind == VOLUME_CLAIM:
            return behind_a_provisioner(assessment, [item]) or assess_claim(assessment, item)
        if kind == VOLUME:
            phase = item.text("status.phase")
            return Verdict(
                State.PROGRESSING if phase in ("Pending", "Failed") else State.READY, phase.lower() or EXISTS
            )
        verdict = own_verdict(assessment.snapshot, kind, assessment.snapshot.list(CRD, name=kind.resource).first, item)
        return Verdict(State.READY, EXISTS) if verdict.state is State.UNKNOWN and not item.part("status") else verdict

    def _of_pod(self, pod: Obj) -> Verdict:
        assessment = self._assessment
        if _is_well(pod):
            return Verdict(State.READY, "completed" if has_ended(pod) else "running")
        return assess_pod_with_storage(assessment, pod)

    def _of_job(self, job: Obj) -> Verdict:
        if job.condition("Complete", "True"):
            return Verdict(State.READY, "complete")
        pods = [self._whole(dependent) for dependent in self._children(JOB, job) if dependent.kind == POD]
        if job.at("spec.suspend") is True:  # its owner has decided that
            return Verdict(State.UNKNOWN, "suspended")
        fault = fault_without_pods(self._assessment, job, list(filter(None, pods)))
        return (
            Verdict(State.STUCK, "failed" if pods else "has no Pod", fault)
            if fault
            else Verdict(State.PROGRESSING, "running")
        )


def _has_a_state(kind: Kind) -> bool:
    """Or owns objects that do."""
    return not is_built_in(kind.group) or kind in (*WORKLOADS, REPLICA_SET, POD, JOB, CRON_JOB, VOLUME_CLAIM, VOLUME)


def _is_well(pod: Obj) -> bool:
    return bool(pod.condition("Ready", "True")) or pod.text("status.phase") == "Succeeded"
