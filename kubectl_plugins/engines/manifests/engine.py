"""Operators from plain manifests, for op-status."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import CrdUser, Engine, StatusOptions
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.discovery import crd_users_among, discover_operators

NAME = "manifests"


class Manifests(Engine):
    name = NAME
    title = "plain manifests"
    infers = True

    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Obj]:
        return [each.as_object() for each in discover_operators(snapshot, namespace).operators(releases=False)]

    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
        found = discover_operators(snapshot, namespace).operators(releases=False)
        return [each.as_object() for each in found if any(workload.name == name for workload in each.workloads)]

    def judge(self, snapshot: Snapshot, operator: Obj, now: float, options: StatusOptions) -> Report:
        from kubectl_plugins.engines.manifests.status import judge

        return judge(snapshot, operator["discovered"], now, options)

    def crd_users(self, snapshot: Snapshot, namespace: str | None = None) -> list[CrdUser]:
        return crd_users_among(discover_operators(snapshot, namespace).operators(releases=False))


ENGINE = Manifests()
