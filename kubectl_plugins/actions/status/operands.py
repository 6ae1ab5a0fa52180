"""op-status NAME --operands: an operator's resources, however the operator fares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.client import probing
from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.resources.verdict import own_verdict
from kubectl_plugins.model.report import NotChecked, Ref, Report, State, not_checked
from kubectl_plugins.ownership.controllers import CrdUser, crds_of


@dataclass(frozen=True)
class Operand:
    object: Ref
    api_version: str
    state: State
    message: str
    is_watched: bool

    def to_dict(self) -> dict[str, Any]:
        about = {
            "apiVersion": self.api_version,
            "state": str(self.state),
            "message": self.message,
            "watched": self.is_watched,
        }
        return self.object.to_dict() | about


@dataclass(frozen=True)
class Operands:
    operator: Report
    items: Sequence[Operand]
    not_checked: Sequence[NotChecked]

    def __iter__(self) -> Iterator[Operand]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)


def list_operands(cluster: Source, name: str, *, probe: bool = True, **scope: Any) -> Operands:
    """The operator's custom resources in every namespace, each with its state. It takes the keywords of `status`."""
    search = Search.of(cluster, name, all_events=False, **scope)

    def kinds(snapshot: Snapshot) -> tuple[Report, list[tuple[Obj, CrdUser]]]:
        report = search.one(snapshot, cluster.now())
        users = crds_of(snapshot, engines(report.engine)[0], report)
        return report, [
            (snapshot.list(CRD, name=crd).first or Obj(metadata={"name": crd}), user) for crd, user in users.items()
        ]

    report, crds = gather(probing(cluster, probe), kinds)

    def judge(snapshot: Snapshot) -> Operands:
        items = [
            _operand(snapshot, resource, crd, user)
            for crd, user in crds
            for resource in _resources(snapshot, crd, user, report.namespace)
        ]
        return Operands(report, items, not_checked(snapshot))

    return gather(cluster, judge)


def _resources(snapshot: Snapshot, crd: Obj, user: CrdUser, own_namespace: str) -> list[Obj]:
    if "spec" not in crd:
        snapshot.list(CRD, name=crd.name)  # so that the report says why
        return []
    everywhere = snapshot.list(kind := defined_kind(crd), with_managers=True)
    if everywhere.gap is not Gap.FORBIDDEN or not kind.namespaced:
        return list(everywhere)
    places = sorted({*(user.targets or ()), own_namespace} - {""})
    return [resource for place in places for resource in snapshot.list(kind, place, with_managers=True)]


def _operand(snapshot: Snapshot, resource: Obj, crd: Obj, user: CrdUser) -> Operand:
    api_version = resource.text("apiVersion")
    if resource.namespace and not user.may_serve(resource.namespace):
        return Operand(Ref.to(resource), api_version, State.STUCK, "outside the operator's target namespaces", False)
    verdict = own_verdict(snapshot, defined_kind(crd), crd, resource)
    return Operand(Ref.to(resource), api_version, verdict.state, verdict.message, True)
