"""OLM v1's operators, for op-status."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.engine import CrdUser, Engine, StatusOptions
from kubectl_plugins.engines.olm_v1.api import NAME, answering_to, extensions_in, owned_by
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.report import Ref, Report


class OlmV1(Engine):
    name = NAME
    title = "OLM v1"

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
            CrdUser(
                Ref(extension.kind, extension.name, extension.text("spec.namespace")),
                frozenset(crd.name for crd in owned_by(snapshot, extension, CRD, metadata_only=True)),
                owns=True,
                targets=frozenset({extension.text("spec.config.inline.watchNamespace")}),
            )
            for extension in extensions_in(snapshot, namespace)
        ]


ENGINE = OlmV1()
