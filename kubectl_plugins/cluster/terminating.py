"""What a Terminating namespace says in its conditions. They count kinds, and name no object. Pure."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import API_SERVICE, CRD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import as_stored, served_types
from kubectl_plugins.cluster.snapshot import Snapshot


def remaining_kinds(snapshot: Snapshot, namespace: Obj) -> list[Kind]:
    message = namespace.condition("NamespaceContentRemaining", "True").text("message")
    names = {name.rstrip(".") for name in re.findall(r"(\S+) has \d+ resource instances", message)}
    kinds = [kind for kind in (served_types(snapshot) if names else ()) if kind.resource in names]
    return [as_stored(snapshot, kind) for kind in kinds]


def unconvertible_crds(snapshot: Snapshot, namespace: Obj) -> list[Obj]:
    message = namespace.condition("NamespaceDeletionContentFailure", "True").text("message")
    failing = set(re.findall(r"conversion webhook for (\S+)/\w+, Kind=(\w+)", message))
    kinds = (kind for kind in (served_types(snapshot) if failing else ()) if (kind.group, kind.name) in failing)
    return [found.first for kind in kinds if (found := snapshot.list(CRD, name=kind.resource))]


def unavailable_api_services(snapshot: Snapshot) -> list[Obj]:
    """Any one of them, anywhere in the cluster, keeps every namespace from going."""
    return [api_service for api_service in snapshot.list(API_SERVICE) if api_service.condition("Available", "False")]
