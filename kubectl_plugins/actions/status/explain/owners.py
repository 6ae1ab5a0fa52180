"""The operator behind a resource or a Service, as a part of the verdict on that. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.cluster.kinds import CRD, SERVICE, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import StatusOptions
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.health.resources.causes import Traced, Tracer
from kubectl_plugins.health.resources.verdict import Judged
from kubectl_plugins.model.report import Ref, Report, State
from kubectl_plugins.ownership.controllers import CrdUser, crds_shown_in


def report_on(snapshot: Snapshot, controller: CrdUser, now: float, detail: Detail = Detail.CHAIN) -> Report | None:
    (engine,) = engines(controller.engine)
    name, namespace = controller.operator.name, controller.operator.namespace
    found = [controller.discovered] if controller.discovered else engine.find(snapshot, name, namespace)
    return engine.verdict(snapshot, found[0], now, StatusOptions(detail=detail)) if found else None


def operator_behind(assessment: Assessment, endpoint: Endpoint) -> Report | None:
    snapshot, namespace = assessment.snapshot, endpoint.namespace
    workloads = [workload for kind in WORKLOADS for workload in snapshot.list(kind, namespace)]
    # A Service that selects no workload may still be an operator's, by its release.
    server = endpoint.leads_to(assessment, workloads)
    part = Ref.to(server) if server else Ref(SERVICE.name, endpoint.name, namespace)
    for engine in engines():
        for operator in engine.operators(snapshot, namespace):
            brief = engine.judge(snapshot, operator, assessment.now, StatusOptions(detail=Detail.BRIEF))
            if any(component.object == part for component in brief.components):
                return engine.verdict(snapshot, operator, assessment.now, StatusOptions())
    return None


def workloads_in(snapshot: Snapshot, report: Report) -> list[Obj]:
    kinds, refs = {kind.name: kind for kind in WORKLOADS}, (component.object for component in report.components)
    return list(
        filter(
            None, (snapshot.list(kinds[ref.kind], ref.namespace).named(ref.name) for ref in refs if ref.kind in kinds)
        )
    )


def assess_owner(assessment: Assessment, report: Report, depth: int = 0) -> None:
    """Adds the operator as a step. What keeps it from working is the cause of whatever else goes wrong."""
    title = f"its operator, {report.name} in {report.namespace},"
    fault = "doesn't work" if report.state in (State.STUCK, State.FAILED) else "is not ready"
    causes = (finding for finding in report.findings if finding.state is not State.READY)
    assessment.found(*(replace(cause, message=f"{title} {fault}: {cause.message}") for cause in causes))
    words = " ".join(filter(None, [report.version, str(report.state), f"({report.engine}, in {report.namespace})"]))
    assessment.step(Ref("Operator", report.name, report.namespace), report.state, words, depth)


def trace_all(
    assessment: Assessment, operator: Report | None, resources: Sequence[Judged], *more_crds: Obj
) -> list[Traced]:
    names = sorted(crds_shown_in(operator)) if operator else []
    crds = {
        crd.name: crd
        for crd in (*more_crds, *(assessment.snapshot.list(CRD, name=name).first for name in names))
        if crd
    }
    workloads = workloads_in(assessment.snapshot, operator) if operator else []
    # Until its workloads are known, it would search the whole cluster for those.
    if not resources or (assessment.snapshot.missing and not workloads):
        return [Traced(judged.verdict) for judged in resources]
    return Tracer(Assessment(assessment.snapshot, assessment.now), list(crds.values()), workloads).trace(resources)
