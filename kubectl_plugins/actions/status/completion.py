"""The names in a cluster that tab completion offers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import NAMESPACE, Kind
from kubectl_plugins.cluster.queries import Query
from kubectl_plugins.engines.olm.api import kinds as olm
from kubectl_plugins.engines.olm.api.packagemanifest import Offer

_NAMESPACES = ("namespace", "target_namespaces", "for_namespace", "add", "remove")


def names_in_cluster(cluster: Cluster, command: str, param: str, given: Mapping[str, list[str]]) -> Iterable[str]:
    def names(kind: Kind, namespace: str | None) -> list[str]:
        return [resource.name for resource in cluster.fetch(Query(kind, namespace, metadata_only=True))]

    if param in _NAMESPACES:
        return names(NAMESPACE, None)
    if param == "package":
        return names(olm.PACKAGE_MANIFEST, cluster.namespace)
    if param in ("channel", "version", "catalog") and (package := given.get("package") or given.get("name")):
        offers = [
            Offer(manifest) for manifest in cluster.fetch(Query(olm.PACKAGE_MANIFEST, cluster.namespace, package[0]))
        ]
        channels = [channel for offer in offers for channel in offer.channels.values()]
        chosen = (channel for channel in channels if channel.name in given.get("channel", [channel.name]))
        return {
            "catalog": ["/".join(offer.catalog) for offer in offers],
            "channel": [channel.name for channel in channels],
            "version": [version for channel in chosen for version in channel.versions.values()],
        }[param]
    if param == "name" and command.startswith("op-groups"):
        return names(olm.OPERATOR_GROUP, cluster.namespace)
    if param == "name" and command == "op-catalog remove":
        return names(olm.CATALOG_SOURCE, cluster.namespace)
    if param == "release" or (param == "name" and command.startswith(("op-status", "op-uninstall"))):
        from kubectl_plugins.actions.status.search import Search

        engine = "helm" if param == "release" else None
        search = Search.of(cluster, None, all_namespaces="all_namespaces" in given, engine=engine)
        return [report.name for report in search.briefly().read_all(cluster)]
    return []
