"""What every engine implements. Install, uninstall and catalog are capabilities that it may leave out."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Detail
from kubectl_plugins.model.finding import Finding, Named
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.controllers import CrdUser, Records
from kubectl_plugins.ownership.discovery import Discovered
from kubectl_plugins.ownership.marks import InstallName
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand


@dataclass(frozen=True, kw_only=True)
class StatusOptions:
    """When `waiting`, Ready means having arrived: at `version`, or else where the engine is taking it."""

    detail: Detail = Detail.CHAIN
    waiting: bool = False
    version: str | None = None


Operator = TypeVar("Operator", bound=Named)


def manifests_of(operator: Named) -> list[Obj]:
    """The objects that someone applies to have that operator."""
    if isinstance(operator, Discovered):
        return operator.workloads
    return [operator] if isinstance(operator, Obj) else []


class Engine(Records, Generic[Operator]):
    """`ENGINE` in an engine's `engine` module. It is pure, and every command imports it, so it loads little."""

    way_back = ""  # what to do in place of a rollback, if it has none

    @abstractmethod
    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Operator]:
        """What stands for each operator in the namespace, or in all of them."""

    @abstractmethod
    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Operator]:
        """The operators that answer to `name`."""

    @abstractmethod
    def judge(self, snapshot: Snapshot, operator: Operator, now: float, options: StatusOptions) -> Report: ...

    def gated(self, snapshot: Snapshot, finding: Finding) -> Finding:
        """Without its fix, if a controller that it sets off would lose data through this engine."""
        return finding

    def namespace_of(self, operator: Operator) -> str:
        return operator.namespace

    def installs(self, snapshot: Snapshot) -> set[InstallName]:
        operators = self.operators(snapshot, None)
        return {InstallName(place, found.name) for found in operators for place in (self.namespace_of(found), "")}

    def serves_from(self, snapshot: Snapshot, name: str, namespace: str) -> str:
        """The namespace from which an operator of that name serves this one, as far as shows from inside it."""
        return ""

    def widen_command(self, snapshot: Snapshot, user: CrdUser, namespace: str) -> ShellCommand:
        """Makes the operator act on one more namespace, or on all for the empty name."""
        return NO_COMMAND
