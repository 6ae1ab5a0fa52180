"""Which operator is behind a CRD or a Service. Pure."""

from __future__ import annotations

from dataclasses import dataclass, replace

from kubectl_plugins.cluster.kinds import SERVICE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Snapshot
from kubectl_plugins.engines.api.engine import CrdUser, Engine, StatusOptions
from kubectl_plugins.engines.api.registry import by_certainty, engines
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.model.report import Ref, Report, State, not_checked
from kubectl_plugins.ownership.discovery import WORKLOADS, crd_users_among, discover_operators


@dataclass(frozen=True)
class Owner:
    engine: Engine
    user: CrdUser
    controller: Obj | None = None  # a workload that no engine lists, because it is itself an operand

    def covers(self, namespace: str) -> bool:
        return self.user.targets is None or not self.user.targets.isdisjoint({"", namespace})

    def report(self, snapshot: Snapshot, now: float) -> Report | None:
        ref = self.user.operator
        found = [self.controller] if self.controller else self.engine.find(snapshot, ref.name, ref.namespace)
        return self.engine.judge(snapshot, found[0], now, StatusOptions()) if found else None


def owners_of(snapshot: Snapshot, crd_name: str) -> tuple[list[Owner], bool]:
    """And whether we could look everywhere."""
    view = snapshot.branch()
    for tier in by_certainty(engines()):
        owners = [
            Owner(engine, user)
            for engine in tier
            for user in engine.crd_users(view)
            if user.owns and crd_name in user.crds
        ]
        if owners or view.missing:
            break
    else:
        (manifests,) = engines("manifests")
        operands = (each for each in discover_operators(view, None).owned if crd_name in each.ties)
        owners = [
            Owner(manifests, user, each.as_object())
            for each in operands
            for user in crd_users_among([each])
            if crd_name in user.crds
        ]
    return owners, all(gap.reason == Gap.NOT_SERVED for gap in not_checked(view))


def operator_behind(notes: Assessment, endpoint: Endpoint) -> Report | None:
    snapshot, namespace = notes.snapshot, endpoint.namespace
    workloads = [each for kind in WORKLOADS for each in snapshot.list(kind, namespace)]
    # A Service that selects no workload may still be an operator's, by its release.
    server = endpoint.leads_to(notes, workloads)
    part = Ref.to(server) if server else Ref(SERVICE.name, endpoint.name, namespace)
    for engine in engines():
        for operator in engine.operators(snapshot, namespace):
            brief = engine.judge(snapshot, operator, notes.now, StatusOptions(detail=Detail.BRIEF))
            if any(component.object == part for component in brief.components):
                return engine.judge(snapshot, operator, notes.now, StatusOptions())
    return None


def workloads_in(snapshot: Snapshot, report: Report) -> list[Obj]:
    kinds, refs = {kind.name: kind for kind in WORKLOADS}, (component.object for component in report.components)
    return list(
        filter(
            None, (snapshot.list(kinds[ref.kind], ref.namespace).named(ref.name) for ref in refs if ref.kind in kinds)
        )
    )


def assess_owner(notes: Assessment, report: Report, depth: int = 0) -> None:
    """Adds the operator as a step. What keeps it from working is the cause of whatever else goes wrong."""
    title = f"its operator, {report.name} in {report.namespace},"
    fault = "doesn't work" if report.state in (State.STUCK, State.FAILED) else "is not ready"
    causes = (each for each in report.findings if each.state is not State.READY)
    notes.found(*(replace(each, message=f"{title} {fault}: {each.message}") for each in causes))
    words = " ".join(filter(None, [report.version, str(report.state), f"({report.engine}, in {report.namespace})"]))
    notes.step(Ref("Operator", report.name, report.namespace), report.state, words, depth)
