"""Holds another program to exactly our cluster and identity, with no credential on its command line."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from kubectl_plugins.cluster.kubeconfig import Connection
from kubectl_plugins.support.files import write_private

# Client libraries prefer these to the kubeconfig.
_DETOURS = ("KUBERNETES_MASTER", "K8S_AUTH_", "HELM_KUBE", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")


def pin(connection: Connection, scratch: Path, token: str = "") -> Path:
    """A kubeconfig that holds this one context whole, so that nothing done to the user's own can move it.

    With a `token`, that is its identity in place of ours.
    """
    name = connection.origin.context
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": {**connection.cluster, "server": connection.server}}],
        "users": [{"name": name, "user": {"token": token} if token else connection.user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": connection.namespace}}],
    }
    path = scratch / ("operator-kubeconfig" if token else "kubeconfig")
    write_private(path, json.dumps(config, indent=2))
    return path


def chooses_a_cluster(variable: str) -> bool:
    return variable == "KUBECONFIG" or variable.startswith(_DETOURS)


def pinned(environment: Mapping[str, str], connection: Connection, kubeconfig: Path) -> dict[str, str]:
    own_pod = ("KUBERNETES_SERVICE_",) if connection.in_cluster else ()
    kept = {
        name: value for name, value in environment.items() if name.startswith(own_pod) or not chooses_a_cluster(name)
    }
    return kept | {"KUBECONFIG": str(kubeconfig)}
