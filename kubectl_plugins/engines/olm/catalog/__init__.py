"""op-catalog on OLM: PackageManifests to read, and CatalogSources to add and remove."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.catalog import CatalogProvider
from kubectl_plugins.engines.olm.catalog.packages import offered_packages
from kubectl_plugins.model.catalog import Catalog, CatalogOptions, Package, SearchResult

if TYPE_CHECKING:
    from kubectl_plugins.model.installation import Installation
    from kubectl_plugins.model.removal import Removal


class OlmCatalogs(CatalogProvider):
    """A search doesn't pay for importing what judges a CatalogSource."""

    def packages(self, cluster: Cluster, namespace: str | None, name: str | None) -> SearchResult[Package]:
        return gather(cluster, lambda snapshot: offered_packages(snapshot, namespace, name, cluster.namespace))

    def catalogs(self, cluster: Cluster, namespace: str | None) -> SearchResult[Catalog]:
        from kubectl_plugins.engines.olm.catalog.catalogsources import catalogs

        return gather(cluster, lambda snapshot: catalogs(snapshot, namespace, cluster.namespace, cluster.now()))

    def plan_add(self, snapshot: Snapshot, options: CatalogOptions) -> Installation | None:
        from kubectl_plugins.engines.olm.catalog.catalogsources import plan_add

        return plan_add(snapshot, options)

    def plan_remove(self, snapshot: Snapshot, name: str, namespace: str) -> Removal | None:
        from kubectl_plugins.engines.olm.catalog.catalogsources import plan_remove

        return plan_remove(snapshot, name, namespace)


PROVIDER = OlmCatalogs()
