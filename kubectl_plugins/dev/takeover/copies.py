"""Finds the copies of the operator that run in the cluster, and would fight with ours."""

from __future__ import annotations

import re
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.crds import group_of
from kubectl_plugins.cluster.discovery import serves_group
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT, LEASE, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.cluster.selectors import EVERYTHING, Selector
from kubectl_plugins.dev.manifests import ProjectManifests, main_container
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.ownership.discovery import Discovered, discover_operators

EXTENSION_LABEL = "olm.operatorframework.io/owner-name"
# Scaffolds give these names to every operator.
_GENERIC = ("controller-manager", "manager", "controller", "operator")


@dataclass(frozen=True)
class Identity:
    """How to know this operator when it is deployed."""

    manifests: ProjectManifests
    lease: str = ""
    namespaces: Collection[str] = ()  # those that ours will watch; none means all
    own_pod: str = ""  # when op-dev itself runs in the cluster


@dataclass(frozen=True)
class PossibleCopies:
    deployments: list[Obj]
    csvs: list[Obj]
    leases: list[Obj]
    unseen: list[str]
    extensions: Collection[str] = ()  # the ClusterExtensions that have its CRDs
    operators: Collection[Discovered] = ()  # those that control one of its CRDs where ours will act


def survey(cluster: Cluster, identity: Identity) -> PossibleCopies:
    unseen = []
    likely = {cluster.namespace, identity.manifests.deployed_namespace, *identity.namespaces} - {""}

    def everywhere(kind: Kind, name: str | None = None, labels: Selector = EVERYTHING) -> list[Obj]:
        listing = cluster.fetch(Query(kind, name=name, labels=labels))
        if listing.gap in (None, Gap.NOT_SERVED):
            return list(listing)
        nearby = {namespace: cluster.fetch(Query(kind, namespace, name, labels)) for namespace in sorted(likely)}
        seen = ", ".join(namespace for namespace, found in nearby.items() if found.seen)
        if kind is not CSV or serves_group(cluster, kind):
            unseen.append(f"{kind.name}s{f' outside {seen}' if seen else ''} ({Gap(listing.gap).value})")
        return [item for found in nearby.values() for item in found]

    deployments = everywhere(DEPLOYMENT)
    csvs = everywhere(CSV, labels=Selector.parse("!olm.copiedFrom"))
    crds = cluster.fetch(Query(CRD, labels=Selector.parse(EXTENSION_LABEL), metadata_only=True))
    extensions = {crd.labels[EXTENSION_LABEL] for crd in crds if crd.name in identity.manifests.crds}
    leases = everywhere(LEASE, identity.lease) if identity.lease else []
    discovery = gather(cluster, lambda snapshot: discover_operators(snapshot, None))
    if not discovery.is_complete:
        unseen.append("who controls its CRDs (workloads, roles, bindings or CRDs cannot be listed)")
    operators = [operator for operator in (*discovery.groups, *discovery.owned) if _would_meet(operator, identity)]
    return PossibleCopies(deployments, csvs, leases, unseen, extensions, operators)


def _would_meet(operator: Discovered, identity: Identity) -> bool:
    shared = operator.ties.keys() & identity.manifests.crds
    places = {place for name in shared for place in operator.targets_for(name)}
    return bool(places) and not (identity.namespaces and places.isdisjoint({"", *identity.namespaces}))


def _has_the_same_apis(operator: Discovered, identity: Identity) -> bool:
    """A project can also hold another operator's CRDs, and that one must not be scaled down in its place."""
    ours, its = identity.manifests.crds.keys(), operator.ties.keys()
    return set(map(group_of, ours)) <= set(map(group_of, its)) and 2 * len(its & ours) > len(its)


def copies(found: PossibleCopies, identity: Identity) -> list[Obj]:
    """The operator's Deployments that share a namespace with ours, whether they run or not."""
    holders = [(lease.namespace, _holder(lease)) for lease in found.leases]
    alike = (operator for operator in found.operators if _has_the_same_apis(operator, identity))
    controllers = {controller.uid for operator in alike for controller in operator.controllers}
    matches = [
        deployment
        for deployment in found.deployments
        if deployment.uid in controllers
        or _is_named_like(deployment, identity)
        or any(_runs_pod(deployment, *holder) for holder in holders)
    ]
    for csv in found.csvs:
        if any(
            crd.text("name") in identity.manifests.crds for crd in csv.parts("spec.customresourcedefinitions.owned")
        ):
            own = [deployment for deployment in found.deployments if owner_of(deployment, [csv])]
            if not any(deployment in matches for deployment in own):
                matches += own
    if extensions := found.extensions:
        matches += (
            deployment
            for deployment in found.deployments
            if deployment.labels.get(EXTENSION_LABEL) in extensions and deployment not in matches
        )
    return [
        deployment
        for deployment in matches
        if _overlaps(deployment, identity.namespaces)
        and not _runs_pod(deployment, deployment.namespace, identity.own_pod)
    ]


def other_controllers(found: PossibleCopies, identity: Identity, known: Iterable[Obj]) -> list[Obj]:
    """The running workloads that control some of its CRDs, and that are not `known` to be copies."""
    uids = {deployment.uid for deployment in known}
    return [
        controller
        for operator in found.operators
        for controller in operator.controllers
        if controller.uid not in uids
        and is_running(controller)
        and not _runs_pod(controller, controller.namespace, identity.own_pod)
    ]


def stray_leases(found: PossibleCopies, identity: Identity) -> list[Obj]:
    """Leader leases that are being renewed by something other than a Deployment that we can see."""
    return [
        lease
        for lease in found.leases
        if _holder(lease)
        and (lease.time("spec.renewTime") or 0) + lease.number("spec.leaseDurationSeconds", 15) + 1 > time.time()
        and _holder(lease) != identity.own_pod
        and not any(_runs_pod(deployment, lease.namespace, _holder(lease)) for deployment in found.deployments)
    ]


def is_running(deployment: Obj) -> bool:
    return deployment.number("spec.replicas", 1) > 0 or deployment.number("status.replicas") > 0


def owner_of(deployment: Obj, csvs: Iterable[Obj]) -> Obj:
    names = [owner.text("name") for owner in deployment.parts("metadata.ownerReferences") if owner.kind == CSV.name]
    return next((csv for csv in csvs if csv.namespace == deployment.namespace and csv.name in names), Obj())


def election_id(deployment: Obj) -> str:
    container = main_container(deployment)
    found = re.search(r"-leader-election-id[= ](\S+)", " ".join(container.texts("command") + container.texts("args")))
    return found[1] if found else ""


def _is_named_like(deployment: Obj, identity: Identity) -> bool:
    manifests = identity.manifests
    if deployment.name == manifests.deployed_name and (
        deployment.name not in _GENERIC or deployment.namespace == manifests.deployed_namespace
    ):
        return True
    labels = manifests.deployment.table("spec.selector.matchLabels")
    if set(labels.values()) - set(_GENERIC) and labels.items() <= deployment.part("spec.template").labels.items():
        return True
    return bool(identity.lease) and election_id(deployment) == identity.lease


def _holder(lease: Obj) -> str:
    return lease.text("spec.holderIdentity").partition("_")[0]


def _runs_pod(deployment: Obj, namespace: str, pod: str) -> bool:
    """A pod's name is its Deployment's, a hash and five random characters, cut in the middle to 63."""
    stem = pod[:-5]
    cut = len(pod) == 63 and f"{deployment.name}-".startswith(stem)
    whole = re.fullmatch(re.escape(deployment.name) + "-[b-df-hj-np-tv-xz2-9]{1,10}-?", stem)
    return deployment.namespace == namespace and bool(cut or whole)


def _overlaps(deployment: Obj, namespaces: Collection[str]) -> bool:
    variable = next(
        (entry for entry in main_container(deployment).parts("env") if entry.get("name") == "WATCH_NAMESPACE"), Obj()
    )
    fields = {
        "metadata.namespace": deployment.namespace,
        **{
            f"metadata.annotations['{key}']": value
            for key, value in deployment.part("spec.template").annotations.items()
        },
    }
    watched = split_namespaces(fields.get(variable.text("valueFrom.fieldRef.fieldPath"), variable.text("value")))
    return not (watched and namespaces) or not set(watched).isdisjoint(namespaces)


def split_namespaces(text: str) -> list[str]:
    return text.replace(",", " ").split()
