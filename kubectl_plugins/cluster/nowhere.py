"""The cluster of someone who has none, so that a client dry run can do what needs no request."""

from __future__ import annotations

from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kubeconfig import Connection
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.support.errors import NoCluster


class Nowhere(Cluster):
    """Each request fails as connecting did, and nothing is ever sent."""

    def __init__(self, why: NoCluster, namespace: str) -> None:
        super().__init__(Connection(Origin("(none)"), namespace, Obj(server="https://nowhere.invalid"), Obj()))
        self._why = why

    def request(self, method: str, path: str, **_: Any) -> Obj:
        raise self._why
