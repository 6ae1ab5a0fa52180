"""Operators from plain manifests, for op-status."""

from __future__ import annotations

from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import Engine, StatusOptions
from kubectl_plugins.engines.manifests.api import NAME
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.controllers import CrdUser, as_crd_users
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.ownership.marks import InstallName


class ManifestsEngine(Engine[Discovered]):
    name = NAME
    title = "plain manifests"
    infers = True

    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Discovered]:
        return discover_operators(snapshot, namespace).operators(releases=False)

    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Discovered]:
        operators = self.operators(snapshot, namespace)
        return [operator for operator in operators if any(workload.name == name for workload in operator.workloads)]

    def judge(self, snapshot: Snapshot, operator: Discovered, now: float, options: StatusOptions) -> Report:
        from kubectl_plugins.engines.manifests.status import judge

        return judge(snapshot, operator, now, options)

    def crd_users(self, snapshot: Snapshot, namespace: str | None = None) -> list[CrdUser]:
        return as_crd_users(self.operators(snapshot, namespace))

    def installs(self, snapshot: Snapshot) -> set[InstallName]:
        return set()  # they leave no marks


ENGINE = ManifestsEngine()
