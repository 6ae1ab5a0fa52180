"""KUDO's Instances, for op-status."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import Engine, StatusOptions
from kubectl_plugins.engines.kudo.api import INSTANCE, NAME, answering_to, as_owner_of, crds_made_by
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.controllers import CrdUser


class Kudo(Engine[Obj]):
    name = NAME
    title = "KUDO"
    way_back = "Set the earlier parameters with -p, or upgrade to a version that has the fix."

    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Obj]:
        return list(snapshot.list(INSTANCE, namespace))

    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
        return answering_to(snapshot, name, namespace)

    def judge(self, snapshot: Snapshot, operator: Obj, now: float, options: StatusOptions) -> Report:
        from kubectl_plugins.engines.kudo.status.instance import judge_status

        return judge_status(snapshot, operator, now, options.detail, options.version)

    def crd_users(self, snapshot: Snapshot, namespace: str | None = None) -> list[CrdUser]:
        instances = snapshot.list(INSTANCE, namespace)
        return [as_owner_of(instance, crds_made_by(snapshot, instance)) for instance in instances]


ENGINE = Kudo()
