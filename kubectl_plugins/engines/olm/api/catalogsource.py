"""What a CatalogSource says about itself."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Listing, Snapshot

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
