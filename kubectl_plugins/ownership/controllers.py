"""Up: which operator controls a CRD, and which CRDs an operator controls."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.report import NotChecked, Report, not_checked
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.ownership.marks import InstallName

EVERYWHERE = frozenset({""})


@dataclass(frozen=True, kw_only=True)
class CrdUser:
    """An operator, with the names of the CRDs that it owns, or else requires."""

    operator: Ref
    engine: str
    crds: frozenset[str]
    evidence: str
    owns: bool = True
    targets: frozenset[str] | None = EVERYWHERE  # where it acts; None if unknown
    is_locked_out: bool = False  # its engine keeps it from running, in favour of another owner
    is_suspect: bool = False  # nothing but its permissions says that it might control them
    lacks_status: bool = False  # it may not write their status, so whoever does is another
    discovered: Discovered | None = None  # its workloads, where it is known by those alone

    def serves(self, namespace: str) -> bool:
        """Only a global operator serves the cluster-scoped resources, whose namespace is empty."""
        return self.targets is not None and not self.targets.isdisjoint({"", namespace})

    def may_serve(self, namespace: str) -> bool:
        return self.targets is None or self.serves(namespace)


@dataclass(frozen=True)
class CrdUsers:
    """An answer, with what could not be seen for it."""

    users: Sequence[CrdUser] = ()
    unseen: Sequence[NotChecked] = ()

    @property
    def is_complete(self) -> bool:
        return not self.unseen

    def of(self, crd_name: str) -> list[CrdUser]:
        return [user for user in self.users if crd_name in user.crds]


class Records(ABC):
    """What an engine contributes: that which it knows for certain. Every engine is one."""

    name: str
    title: str
    infers = False  # it has no API of its own, and finds operators by their workloads

    def crd_users(self, snapshot: Snapshot, namespace: str | None = None) -> list[CrdUser]:
        """Which of its operators, of one namespace or of all, have which CRDs."""
        return []

    def users_of(self, snapshot: Snapshot, report: Report) -> list[CrdUser]:
        """Those of `crd_users` that are this operator, as the owner of its CRDs."""
        users = self.crd_users(snapshot, report.namespace)
        return [user for user in users if user.owns and user.operator.name == report.name]

    @abstractmethod
    def installs(self, snapshot: Snapshot) -> set[InstallName]:
        """Every name by which a mark may refer to one of its installs that exists, however broken."""


SomeRecords = TypeVar("SomeRecords", bound=Records)


def by_certainty(engines: Sequence[SomeRecords]) -> list[list[SomeRecords]]:
    """An engine's own record comes before a workload that looks like an operator."""
    return [[engine for engine in engines if engine.infers == infers] for infers in (False, True)]


def unseen_in(view: Snapshot) -> list[NotChecked]:
    """What may hide an operator. An API that isn't served hides none."""
    return [gap for gap in not_checked(view) if gap.reason != Gap.NOT_SERVED]


def as_crd_users(operators: Iterable[Discovered]) -> list[CrdUser]:
    return [
        as_crd_user(operator, crd_name, tie.sign.words)
        for operator in operators
        for crd_name, tie in operator.ties.items()
    ]


def as_crd_user(operator: Discovered, crd_name: str, evidence: str) -> CrdUser:
    return CrdUser(
        operator=Ref.to(operator),
        engine="helm" if operator.is_release else "manifests",
        crds=frozenset({crd_name}),
        evidence=evidence,
        targets=operator.targets_for(crd_name),
        discovered=operator,
    )


def controllers_of(snapshot: Snapshot, engines: Sequence[Records], crd_name: str) -> CrdUsers:
    """Those with the most certain claim. The last resort is a controller that is itself an operand."""
    view = snapshot.branch()
    for tier in by_certainty(engines):
        users = (user for engine in tier for user in engine.crd_users(view))
        owners = [user for user in users if user.owns and crd_name in user.crds]
        if owners or view.missing:
            return CrdUsers(owners, unseen_in(view))
    operands = CrdUsers(as_crd_users(discover_operators(view, None).owned))
    return CrdUsers(operands.of(crd_name), unseen_in(view))


def crds_shown_in(report: Report) -> set[str]:
    return {component.object.name for component in report.components if component.object.kind == CRD.name}


def crds_of(snapshot: Snapshot, engine: Records, report: Report) -> dict[str, CrdUser]:
    """The CRDs that a reported operator controls, by name."""
    users = {name: user for user in engine.users_of(snapshot, report) for name in sorted(user.crds)}
    for name in sorted(crds_shown_in(report) - users.keys()):
        operator = Ref("Operator", report.name, report.namespace)
        users[name] = CrdUser(
            operator=operator, engine=engine.name, crds=frozenset({name}), evidence="it came with it", targets=None
        )
    return users
