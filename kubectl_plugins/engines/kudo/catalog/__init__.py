"""KUDO's side of op-catalog: the user's repositories. They are asked only where the cluster has KUDO."""

from __future__ import annotations

from dataclasses import replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.catalog import CatalogProvider
from kubectl_plugins.engines.kudo.api import INSTANCE, operator_of
from kubectl_plugins.model.catalog import Catalog, Package, SearchResult


class KudoRepositories(CatalogProvider):
    def packages(self, cluster: Cluster, namespace: str | None, name: str | None) -> SearchResult[Package]:
        if not _is_served(cluster):
            return SearchResult()
        from kubectl_plugins.engines.kudo.catalog.repositories import packages

        found = packages(cluster.origin, namespace or cluster.namespace, name, cluster.deadline)
        places, everywhere = gather(cluster, lambda snapshot: _installed(snapshot, cluster.namespace))
        marked = [
            replace(package, installed_in=places.get(package.name, () if everywhere else None))
            for package in found.items
        ]
        return replace(found, items=marked)

    def catalogs(self, cluster: Cluster, namespace: str | None) -> SearchResult[Catalog]:
        if not _is_served(cluster):
            return SearchResult()
        from kubectl_plugins.engines.kudo.catalog.repositories import catalogs

        return catalogs(cluster.deadline)


def _is_served(cluster: Cluster) -> bool:
    return cluster.fetch(Query(INSTANCE, cluster.namespace, metadata_only=True)).gap is not Gap.NOT_SERVED


def _installed(snapshot: Snapshot, own_namespace: str) -> tuple[dict[str, list[str]], bool]:
    """Each operator's namespaces, and whether we could look in all of them."""
    everywhere = snapshot.list(INSTANCE)
    places: dict[str, set[str]] = {}
    for instance in everywhere if everywhere.seen else snapshot.list(INSTANCE, own_namespace):
        places.setdefault(operator_of(snapshot, instance), set()).add(instance.namespace)
    return {name: sorted(namespaces) for name, namespaces in places.items()}, everywhere.seen


PROVIDER = KudoRepositories()
