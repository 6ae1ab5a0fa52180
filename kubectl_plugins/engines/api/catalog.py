"""The catalog capability."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.catalog import Catalog, CatalogOptions, Package, SearchResult

if TYPE_CHECKING:  # a search needs neither
    from kubectl_plugins.model.installation import Installation
    from kubectl_plugins.model.removal import Removal


class CatalogProvider(ABC):
    """`PROVIDER` in an engine's `catalog` module. No namespace means all of them."""

    @abstractmethod
    def packages(self, cluster: Cluster, namespace: str | None, name: str | None) -> SearchResult[Package]:
        """All that are on offer; or those of one `name`, with their details."""

    @abstractmethod
    def catalogs(self, cluster: Cluster, namespace: str | None) -> SearchResult[Catalog]: ...

    def plan_add(self, snapshot: Snapshot, options: CatalogOptions) -> Installation | None:
        """Creates the catalog, or points it at the new source. None if this engine cannot, on this cluster."""
        return None

    def plan_remove(self, snapshot: Snapshot, name: str, namespace: str) -> Removal | None:
        """None if it has no such catalog. The operators that use it are among the `kept`."""
        return None
