"""What to wait for after applying a workload from plain manifests. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from kubectl_plugins.cluster.kinds import WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.api.verdict import verdict_on
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import DELETED
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.discovery import Discovered, discover_operators


@dataclass(frozen=True, kw_only=True)
class WorkloadChange(Change):
    """One that controls no CRD, or none yet, is judged by itself."""

    engine: str = "manifests"
    written: Sequence[Obj] = field(repr=False)

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment, live = Assessment(snapshot, now), []
        for workload in self.written:
            found = assessment.snapshot.list(
                next(kind for kind in WORKLOADS if kind.name == workload.kind), self.namespace
            )
            current = found.named(workload.name)
            if not assessment.need(found, workload.kind, self.namespace):
                continue
            if current.uid != workload.uid:
                assessment.found(DELETED.at(workload, f"{workload.kind} {workload.name} was deleted while we waited"))
            elif current.number("metadata.generation") < workload.number("metadata.generation"):
                assessment.step(workload, State.PROGRESSING, "waiting for the change to show")
            else:
                live.append(current)
        if len(live) < len(self.written):
            return assessment.report(self.name, self.namespace, self.engine)
        operator = _operator_with(snapshot, live[0]) or Discovered(self.name, self.namespace, False, live)
        return verdict_on(snapshot, engines(self.engine)[0], operator, now, StatusOptions(waiting=True))


def follow_workloads(snapshot: Snapshot, written: Sequence[Obj]) -> list[Change]:
    """The workloads of one operator have one report."""
    groups: dict[tuple[str, str], list[Obj]] = {}
    for workload in written:
        owner = _operator_with(snapshot, workload) or workload
        groups.setdefault((owner.name, workload.namespace), []).append(workload)
    return [
        WorkloadChange(name=name, namespace=namespace, written=workloads)
        for (name, namespace), workloads in groups.items()
    ]


def _operator_with(snapshot: Snapshot, workload: Obj) -> Discovered | None:
    operators = discover_operators(snapshot, workload.namespace).operators(releases=False)
    for operator in operators:
        if any(candidate.uid == workload.uid for candidate in operator.workloads):
            return operator
    return None
