"""Which other operators need an operator's resources or its API. Only OLM has a field for that."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.queries import Listing, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.ownership.discovery import Discovered, Discovery, discover_operators
from kubectl_plugins.ownership.marks import came_together
from kubectl_plugins.ownership.rbac import account_of
from kubectl_plugins.ownership.ties import Sign


class Consumer(NamedTuple):
    operator: Discovered
    evidence: str


def consumers_of(snapshot: Snapshot, resources: Mapping[Kind, Listing]) -> Iterator[Consumer]:
    """`resources` are all those of the operator's kinds. What we may not see is left out."""
    discovery, names = discover_operators(snapshot, None), {kind.resource for kind in resources}
    for other in (*discovery.groups, *discovery.owned):
        controlled = {name for name, tie in other.ties.items() if tie.sign >= Sign.NAMESAKE_WRITES}
        if controlled and controlled.isdisjoint(names):
            evidence = _resource_of(snapshot, other, resources) or _api_used_by(discovery, other, resources)
            if evidence:
                yield Consumer(other, evidence)


def _resource_of(snapshot: Snapshot, other: Discovered, resources: Mapping[Kind, Listing]) -> str:
    volumes = (volume for workload in other.workloads for volume in workload.parts("spec.template.spec.volumes"))
    mounted = {volume.text("secret.secretName") for volume in volumes} - {""}
    for kind, listing in resources.items():
        if not listing.narrowed(Query(kind, other.namespace)):
            continue
        for resource in snapshot.list(kind, other.namespace):
            if secrets := mounted.intersection(resource.table("spec").values()):
                return f"it mounts Secret {min(secrets)} of {kind.name} {resource.name}"
            if any(came_together(workload, resource) for workload in other.workloads):
                return f"it came with {kind.name} {resource.name}"
    return ""


def _api_used_by(discovery: Discovery, other: Discovered, kinds: Collection[Kind]) -> str:
    grants = [grant for workload in other.workloads for grant in discovery.rbac.grants_of(account_of(workload))]
    for kind in kinds:
        for grant in grants:
            if grant.is_personal and grant.names_group(kind.group) and grant.allows(("create",), kind.plural):
                return f"its role lets it create {kind.resource}"
    return ""
