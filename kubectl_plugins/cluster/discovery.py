"""Which kinds a server serves."""

from __future__ import annotations

import contextlib

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.support.errors import ApiError


def discover(cluster: Cluster, api_version: str, name: str) -> Kind | None:
    """None if the server doesn't serve this kind."""
    with contextlib.suppress(ApiError):
        path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        for served in cluster.request("GET", path).parts("resources"):
            if served.kind == name and "/" not in served.text("name"):
                return Kind(api_version, name, served.text("name"), bool(served.get("namespaced")))
    return None


def serves_group(cluster: Cluster, kind: Kind) -> bool:
    """The server refuses a list before it looks whether there is such a kind."""
    return any(group.get("name") == kind.group for group in cluster.request("GET", "/apis").parts("groups"))
