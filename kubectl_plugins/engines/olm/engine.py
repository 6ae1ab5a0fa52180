"""OLM's operators, for op-status."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.engine import CrdUser, Engine, StatusOptions
from kubectl_plugins.engines.olm.api.csv import crd_names, originals
from kubectl_plugins.engines.olm.api.kinds import NAME
from kubectl_plugins.engines.olm.api.operator import answering_to, operators_in
from kubectl_plugins.engines.olm.api.operatorgroup import annotated_targets
from kubectl_plugins.model.report import Ref, Report


class Olm(Engine):
    name = NAME
    title = "OLM v0"

    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Obj]:
        return operators_in(snapshot, namespace)

    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
        return answering_to(snapshot, name, namespace)

    def judge(self, snapshot: Snapshot, operator: Obj, now: float, options: StatusOptions) -> Report:
        from kubectl_plugins.engines.olm.status.operator import judge_operator

        return judge_operator(snapshot, operator, now, options)

    def crd_users(self, snapshot: Snapshot) -> list[CrdUser]:
        return [
            CrdUser(Ref.to(csv), frozenset(crd_names(csv, side)), side == "owned", annotated_targets(csv.annotations))
            for csv in originals(snapshot, None)
            for side in ("owned", "required")
        ]


ENGINE = Olm()
