"""OLM v1's operators, for op-status."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import Engine, StatusOptions
from kubectl_plugins.engines.olm_v1.api import NAME, answering_to, as_owner_of, extensions_in, owned_by
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.report import Report
from kubectl_plugins.ownership.controllers import CrdUser


class OlmV1(Engine[Obj]):
    name = NAME
    title = "OLM v1"
    way_back = (
        "Set spec.source.catalog.upgradeConstraintPolicy of its ClusterExtension to SelfCertified, "
        "and install the earlier --version."
    )

    def operators(self, snapshot: Snapshot, namespace: str | None) -> list[Obj]:
        return extensions_in(snapshot, namespace)

    def find(self, snapshot: Snapshot, name: str, namespace: str | None) -> list[Obj]:
        # A ClusterExtension is in no namespace, so its name finds it from any.
        return answering_to(snapshot, name, namespace) or answering_to(snapshot, name, None)

    def judge(self, snapshot: Snapshot, operator: Obj, now: float, options: StatusOptions) -> Report:
        from kubectl_plugins.engines.olm_v1.status.clusterextension import judge

        return judge(Assessment(snapshot, now, options.detail), operator, version=options.version)

    def namespace_of(self, operator: Obj) -> str:
        return operator.text("spec.namespace")

    def crd_users(self, snapshot: Snapshot, namespace: str | None = None) -> list[CrdUser]:
        return [
            as_owner_of(extension, owned_by(snapshot, extension, CRD, metadata_only=True))
            for extension in extensions_in(snapshot, namespace)
        ]


ENGINE = OlmV1()
