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
from kubectl_plugins.cluster.snapshot import Gap, Snapshot
from kubectl_plugins.engines.api.engine import CrdUser
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.assessment import Verdict
from kubectl_plugins.health.resources.reconcile import assess_reconcile, reports_status
from kubectl_plugins.model.report import NotChecked, Ref, Report, State, not_checked
from kubectl_plugins.model.wording import listed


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
        users = {
            crd: user for user in engines(report.engine)[0].users_of(snapshot, report) for crd in sorted(user.crds)
        }
        return report, [
            (snapshot.list(CRD, name=crd).first or Obj(metadata={"name": crd}), user) for crd, user in users.items()
        ]

    report, crds = gather(probing(cluster, probe), kinds)

    def listings(snapshot: Snapshot) -> tuple[list[list[Obj]], tuple[NotChecked, ...]]:
        return [_resources(snapshot, crd, user, report.namespace) for crd, user in crds], not_checked(snapshot)

    found, gaps = gather(cluster, listings)
    items = [
        _operand(each, crd, user) for (crd, user), resources in zip(crds, found, strict=True) for each in resources
    ]
    return Operands(report, items, gaps)


def _resources(snapshot: Snapshot, crd: Obj, user: CrdUser, own_namespace: str) -> list[Obj]:
    if "spec" not in crd:
        snapshot.list(CRD, name=crd.name)  # so that the report says why
        return []
    everywhere = snapshot.list(kind := defined_kind(crd))
    if everywhere.gap is not Gap.FORBIDDEN or not kind.namespaced:
        return list(everywhere)
    return [
        each for place in sorted({*(user.targets or ()), own_namespace} - {""}) for each in snapshot.list(kind, place)
    ]


def _operand(resource: Obj, crd: Obj, user: CrdUser) -> Operand:
    api_version = resource.text("apiVersion")
    if resource.deleting:
        verdict = Verdict(
            State.PROGRESSING, f"being deleted, and held by {listed(resource.texts('metadata.finalizers'))}"
        )
    else:
        verdict = assess_reconcile(
            resource, expects_status=bool(resource.get("status")) or reports_status(crd, api_version.rpartition("/")[2])
        )
    is_watched = not resource.namespace or user.targets is None or not user.targets.isdisjoint({"", resource.namespace})
    if is_watched:
        return Operand(Ref.to(resource), api_version, verdict.state, verdict.message, True)
    return Operand(Ref.to(resource), api_version, State.STUCK, "outside the operator's target namespaces", False)
