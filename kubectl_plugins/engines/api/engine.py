"""What every engine implements. Install, uninstall and catalog are capabilities that it may leave out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Detail
from kubectl_plugins.model.report import Ref, Report


@dataclass(frozen=True, kw_only=True)
class StatusOptions:
    """When `waiting`, Ready means having arrived: at `version`, or else where the engine is taking it."""

    detail: Detail = Detail.CHAIN
    waiting: bool = False
    version: str | None = None


class CrdUser(NamedTuple):
    """An operator, with the names of the CRDs that it owns, or else requires."""

    operator: Ref
    crds: frozenset[str]
    owns: bool
    targets: frozenset[str] | None = frozenset(
        {""}
    )  # where it acts, with the empty name for everywhere; None if unknown


class Engine(ABC):
    """`ENGINE` in an engine's `engine` module. It is pure, and every command imports it, so it loads little."""

    name: str
    title: str
    infers = False  # it has no API of its own, and finds operators by their workloads

    @abstractmethod
    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Obj]:
        """The object that stands for each operator in the namespace, or in all of them."""

    @abstractmethod
    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
        """The operators that answer to `name`."""

    @abstractmethod
    def judge(self, snapshot: Snapshot, operator: Obj, now: float, options: StatusOptions) -> Report: ...

    def namespace_of(self, operator: Obj) -> str:
        return operator.namespace

    def crd_users(self, snapshot: Snapshot, namespace: str | None = None) -> list[CrdUser]:
        """Which of its operators, of one namespace or of all, have which CRDs."""
        return []

    def users_of(self, snapshot: Snapshot, report: Report) -> list[CrdUser]:
        """Those of `crd_users` that are this operator, as the owner of its CRDs."""
        return [
            each
            for each in self.crd_users(snapshot, report.namespace)
            if each.owns and each.operator.name == report.name
        ]

    def serves_from(self, snapshot: Snapshot, name: str, namespace: str) -> str:
        """The namespace from which an operator of that name serves this one, as far as shows from inside it."""
        return ""

    def widen_command(self, snapshot: Snapshot, user: CrdUser, namespace: str) -> str:
        """Makes the operator act on one more namespace, or on all for the empty name."""
        return ""
