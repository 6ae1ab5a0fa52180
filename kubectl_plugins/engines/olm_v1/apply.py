"""OLM v1's objects among a user's manifests. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.apply import Applier, Written
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION, NAME, package_of, selects
from kubectl_plugins.engines.olm_v1.catalog import ClusterCatalogChange
from kubectl_plugins.engines.olm_v1.install.change import ExtensionChange
from kubectl_plugins.engines.olm_v1.install.options import OlmV1Options
from kubectl_plugins.engines.olm_v1.install.package import choose_channels
from kubectl_plugins.engines.olm_v1.install.plan import check_direction
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.manifest import Manifest

_SOURCE = "spec.source.catalog"


class OlmV1Applier(Applier):
    engine, title, operator_kind, catalog_kind = NAME, "OLM v1", EXTENSION, CATALOG

    def identify(self, operator: Obj) -> tuple[str, str]:
        return operator.name, operator.text("spec.namespace")

    def uses(self, operator: Obj, catalog: Obj) -> bool:
        return selects(operator, catalog)

    def prepare(self, snapshot: Snapshot, operator: Obj, everything: Sequence[Manifest], now: float) -> Obj:
        live = snapshot.list(EXTENSION, name=operator.name).first
        version = operator.text(f"{_SOURCE}.version") or None
        if not contains(live.at(_SOURCE), operator.at(_SOURCE)):
            options = OlmV1Options(
                package=package_of(operator), namespace=operator.text("spec.namespace"), version=version
            )
            check_direction(Obj(operator, status=live.part("status")), version)
            choose_channels(snapshot, options, operator, is_new=False)
        return operator

    def follow_catalog(self, written: Obj) -> Change:
        return ClusterCatalogChange(name=written.name, namespace="", engine=NAME, written=written)

    def follow(self, snapshot: Snapshot, together: Sequence[Written], now: float) -> list[Change]:
        return [
            ExtensionChange(
                name=written.after.name,
                namespace=written.after.text("spec.namespace"),
                engine=NAME,
                written=written.after,
                needs_catalog=any(
                    written.before.at(f"{_SOURCE}.{key}") != written.after.at(f"{_SOURCE}.{key}")
                    for key in ("channels", "selector")
                ),
            )
            for written in together
        ]


APPLIER = OlmV1Applier()
