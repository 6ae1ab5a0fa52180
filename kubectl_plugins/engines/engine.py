"""What every engine implements. Install, uninstall and catalog are capabilities that it may leave out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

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


@dataclass(frozen=True)
class CrdUser:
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

    def crd_users(self, snapshot: Snapshot) -> list[CrdUser]:
        """For an uninstall on another engine, which must not take a CRD from under them."""
        return []
