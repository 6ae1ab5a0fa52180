"""The operator behind a resource or a Service, as a part of the verdict on that. Pure."""

from __future__ import annotations

from collections.abc import Iterator

from kubectl_plugins.cluster.kinds import SERVICE, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.engines.api.verdict import verdict_on
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.controllers import CrdUser


def report_on(snapshot: Snapshot, controller: CrdUser, now: float) -> Report | None:
    (engine,) = engines(controller.engine)
    name, namespace = controller.operator.name, controller.operator.namespace
    found = [controller.discovered] if controller.discovered else engine.find(snapshot, name, namespace)
    return verdict_on(snapshot, engine, found[0], now, StatusOptions(detail=Detail.TROUBLE)) if found else None


def operator_behind(assessment: Assessment, endpoint: Endpoint) -> Report | None:
    snapshot, namespace = assessment.snapshot, endpoint.namespace
    workloads = [workload for kind in WORKLOADS for workload in snapshot.list(kind, namespace)]
    # A Service that selects no workload may still be an operator's, by its release.
    server = endpoint.leads_to(assessment, workloads)
    part = Ref.to(server) if server else Ref(SERVICE.name, endpoint.name, namespace)
    return next(operators_with(assessment, namespace, {part}, StatusOptions()), None)


def operators_with(assessment: Assessment, namespace: str, parts: set[Ref], options: StatusOptions) -> Iterator[Report]:
    """The reports on the operators in that namespace that have any of these as a component."""
    snapshot, now = assessment.snapshot, assessment.now
    for engine in engines():
        for operator in engine.operators(snapshot, namespace or None):
            brief = engine.judge(snapshot, operator, now, StatusOptions(detail=Detail.BRIEF))
            if any(component.object in parts for component in brief.components):
                yield verdict_on(snapshot, engine, operator, now, options)


def workloads_in(snapshot: Snapshot, report: Report) -> list[Obj]:
    kinds, refs = {kind.name: kind for kind in WORKLOADS}, (component.object for component in report.components)
    return list(
        filter(
            None, (snapshot.list(kinds[ref.kind], ref.namespace).named(ref.name) for ref in refs if ref.kind in kinds)
        )
    )


def assess_owner(assessment: Assessment, report: Report, depth: int = 0) -> None:
    """Adds the operator as a step. What keeps it from working is the cause of whatever else goes wrong."""
    assessment.found(*causes_in(report))
    add_operator(assessment, report, depth)


def causes_in(report: Report) -> list[Finding]:
    """Of an operator, for what depends on it."""
    if report.state is State.READY:
        return []
    fault = "doesn't work" if report.state in (State.STUCK, State.FAILED) else "is not ready"
    causes = (finding for finding in report.findings if finding.state is not State.READY)
    return [cause.behind(f"its operator, {report.name} in {report.namespace}, {fault}") for cause in causes]


def add_operator(assessment: Assessment, report: Report, depth: int) -> None:
    words = " ".join(filter(None, [report.version, str(report.state), f"({report.engine}, in {report.namespace})"]))
    assessment.step(Ref("Operator", report.name, report.namespace), report.state, words, depth)
