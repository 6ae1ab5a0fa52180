"""What a CatalogSource says about itself."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE

GLOBAL_NAMESPACES = ("olm", "openshift-marketplace")  # as OLM and OpenShift ship
_CATALOG_LABEL = "olm.catalogSource"


def connection_state(catalog: Obj) -> str:
    return catalog.text("status.connectionState.lastObservedState") or "not connected yet"


def is_ready(catalog: Obj) -> bool:
    return connection_state(catalog) == "READY"


def catalog_pods(snapshot: Snapshot, catalog: Obj) -> Listing:
    pods = snapshot.list(POD, catalog.namespace, labels=Selector.parse(_CATALOG_LABEL))
    return Listing(
        tuple(pod for pod in pods if pod.labels[_CATALOG_LABEL] == catalog.name and not pod.deleting), pods.gap
    )


def catalogs_in_sight(snapshot: Snapshot, namespace: str) -> list[Obj]:
    """No API names OLM's global namespace, so where neither usual one has a catalog, any may be it."""
    catalogs = snapshot.list(CATALOG_SOURCE)
    is_usual = any(catalog.namespace in GLOBAL_NAMESPACES for catalog in catalogs)
    return [catalog for catalog in catalogs if not is_usual or catalog.namespace in (namespace, *GLOBAL_NAMESPACES)]
