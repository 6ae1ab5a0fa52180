"""The names that completion offers from the kubeconfig and the cluster. If either is away: none, soon, and quietly."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from kubectl_plugins.cluster.kubeconfig import Flags, load_kubeconfig
from kubectl_plugins.cluster.lean import skip_unused_client_modules
from kubectl_plugins.cluster.threads import Task

if TYPE_CHECKING:
    from kubectl_plugins.cluster.client import Cluster

PATIENCE = 2.0
_NAMESPACES = ("namespace", "target_namespaces", "for_namespace", "add", "remove")


def candidates(command: str, param: str, given: Mapping[str, list[str]]) -> list[str]:
    # A credential plugin must neither read the user's keystrokes nor write across the prompt.
    silence = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 2):
        os.dup2(silence, descriptor)
    try:
        return Task(lambda: list(_candidates(command, param, given))).result(time.monotonic() + PATIENCE)
    except Exception:
        return []


def _candidates(command: str, param: str, given: Mapping[str, list[str]]) -> Iterable[str]:
    flags: dict[str, Any] = {each.name: given[each.name][-1] for each in fields(Flags) if each.name in given}
    flags |= {"as_groups": given.get("as_groups", []), "request_timeout": None}
    flags["insecure_skip_tls_verify"] = flags.get("insecure_skip_tls_verify") == "true"
    if param in ("context", "cluster", "user"):
        return list(getattr(load_kubeconfig(flags.get("kubeconfig")), f"{param}s"))
    skip_unused_client_modules()
    from kubectl_plugins.cluster.client import connect

    return _from_cluster(connect(**flags).without_retries(), command, param, given)


def _from_cluster(cluster: Cluster, command: str, param: str, given: Mapping[str, list[str]]) -> Iterable[str]:
    from kubectl_plugins.cluster.kinds import NAMESPACE, Kind
    from kubectl_plugins.cluster.snapshot import Query
    from kubectl_plugins.engines.olm import kinds as olm
    from kubectl_plugins.engines.olm.packages import Offer

    def names(kind: Kind, namespace: str | None) -> list[str]:
        return [each.name for each in cluster.fetch(Query(kind, namespace, metadata_only=True))]

    if param in _NAMESPACES:
        return names(NAMESPACE, None)
    if param == "package":
        return names(olm.PACKAGE_MANIFEST, cluster.namespace)
    if param in ("channel", "version", "catalog") and (package := given.get("package") or given.get("name")):
        offers = [Offer(each) for each in cluster.fetch(Query(olm.PACKAGE_MANIFEST, cluster.namespace, package[0]))]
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
    if param == "name" and command.startswith(("op-status", "op-uninstall")):
        from kubectl_plugins.engines.status import list_operators

        return [report.name for report in list_operators(cluster, all_namespaces="all_namespaces" in given)]
    return []
