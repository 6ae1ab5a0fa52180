"""Gathers workloads into operators."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CRD,
    DAEMON_SET,
    DEPLOYMENT,
    ROLE,
    ROLE_BINDING,
    STATEFUL_SET,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Gap, Listing, Snapshot
from kubectl_plugins.engines.api.engine import CrdUser
from kubectl_plugins.health.operators.watch_namespace import watched_namespaces
from kubectl_plugins.model.report import Ref
from kubectl_plugins.ownership.grants import AccountName, Grant, grants_by_account
from kubectl_plugins.ownership.ties import Tie, release_of, ties_of

WORKLOADS = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET)
_PROJECT_LABELS = ("app.kubernetes.io/instance", "app.kubernetes.io/part-of")
_OF_OTHER_ENGINES = ("olm.owner", "olm.operatorframework.io/owner-kind", "kudo.dev/instance")


@dataclass(frozen=True)
class Discovered:
    """The workloads of a Helm release, or a controller from plain manifests with its companions."""

    name: str
    namespace: str
    is_release: bool
    controllers: Sequence[Obj] = ()
    companions: Sequence[Obj] = ()
    ties: Mapping[str, Tie] = field(default_factory=dict)

    @property
    def workloads(self) -> list[Obj]:
        return [*self.controllers, *self.companions]

    def as_object(self) -> Obj:
        return Obj(kind="Operator", metadata={"name": self.name, "namespace": self.namespace}, discovered=self)

    def targets_for(self, crd_name: str) -> frozenset[str]:
        """Where it may act on that CRD's resources, less what WATCH_NAMESPACE rules out."""
        places = self.ties[crd_name].places if crd_name in self.ties else frozenset({""})
        watched = [watched_namespaces(each) for each in self.controllers]
        if not watched or any(each is None or "" in each for each in watched):
            return frozenset({""}) if "" in places else places
        named = frozenset(name for each in watched for name in each or ())
        return named if "" in places else named & places


@dataclass(frozen=True)
class Discovery:
    groups: Sequence[Discovered] = ()  # releases without a controller too
    controlled: frozenset[str] = frozenset()  # the CRDs that any workload controls, an operand or another engine's too
    is_complete: bool = True
    owned: Sequence[Discovered] = ()  # the controllers that are operands, or another engine's
    workloads: Sequence[Obj] = ()
    grants: Mapping[AccountName, Mapping[str, list[Grant]]] = field(default_factory=dict)

    def operators(self, *, releases: bool) -> list[Discovered]:
        return [each for each in self.groups if each.ties and each.is_release == releases]


def discover_operators(snapshot: Snapshot, namespace: str | None) -> Discovery:
    """In a number of requests that is the same for any cluster, and with no CRD's schema."""
    workloads = tuple(snapshot.list(kind, namespace) for kind in WORKLOADS)
    if workloads[0].gap not in (None, Gap.NOT_FETCHED):
        return Discovery(is_complete=False)
    bindings = (snapshot.list(CLUSTER_ROLE_BINDING), snapshot.list(ROLE_BINDING, namespace))
    roles = (snapshot.list(CLUSTER_ROLE), snapshot.list(ROLE, namespace))
    crds = snapshot.list(CRD, metadata_only=True)
    if any(each.gap is Gap.NOT_FETCHED for each in (*workloads, *bindings, *roles, crds)):
        return Discovery(is_complete=False)
    return _discover(workloads, bindings, roles, crds)


@lru_cache(maxsize=2)  # a judge runs once for each round of requests, and each of two engines asks
def _discover(
    workloads: tuple[Listing, ...], bindings: tuple[Listing, ...], roles: tuple[Listing, ...], crds: Listing
) -> Discovery:
    groups = {crd.name.partition(".")[2] for crd in crds}
    grants = grants_by_account(itertools.chain(*bindings), itertools.chain(*roles), groups)
    every = sorted(itertools.chain(*workloads), key=lambda each: (each.namespace, each.name))
    tied = list(zip(every, ties_of(every, crds, grants), strict=True))
    releases: dict[tuple[str, str], list[tuple[Obj, dict[str, Tie]]]] = defaultdict(list)
    plain: dict[str, list[tuple[Obj, dict[str, Tie]]]] = defaultdict(list)
    for workload, ties in tied:
        if not (workload.parts("metadata.ownerReferences") or workload.labels.keys() & set(_OF_OTHER_ENGINES)):
            (releases[release] if (release := release_of(workload)) else plain[workload.namespace]).append(
                (workload, ties)
            )
    found = [_of(name, namespace, members, is_release=True) for (namespace, name), members in releases.items()]
    found += (each for members in plain.values() for each in _from_manifests(members))
    is_complete = all(each.seen for each in (workloads[0], *bindings, *roles, crds))
    grouped = {each.uid for group in found for each in group.workloads}
    owned = [
        _of(w.name, w.namespace, [(w, ties)], is_release=False) for w, ties in tied if ties and w.uid not in grouped
    ]
    return Discovery(found, frozenset(name for _, ties in tied for name in ties), is_complete, owned, every, grants)


def _of(name: str, namespace: str, members: list[tuple[Obj, dict[str, Tie]]], *, is_release: bool) -> Discovered:
    ties: dict[str, Tie] = {}
    for crd_name, tie in (each for _, its in members for each in its.items()):
        ties[crd_name] = tie._replace(places=tie.places | ties.get(crd_name, tie).places)
    controllers, companions = ([each for each, its in members if bool(its) == wanted] for wanted in (True, False))
    return Discovered(name, namespace, is_release, controllers, companions, ties)


def _from_manifests(members: list[tuple[Obj, dict[str, Tie]]]) -> Iterator[Discovered]:
    """Of one namespace. What shares a project's label joins the controller there that has most CRDs."""
    heads: list[list[tuple[Obj, dict[str, Tie]]]] = []
    for workload, ties in sorted(members, key=lambda each: -len(each[1])):
        related = (each for each in heads if _is_related(workload, each[0][0]) and ties.keys() <= each[0][1].keys())
        if head := next(related, None):
            head.append((workload, ties))
        elif ties:
            heads.append([(workload, ties)])
    return (_of(each[0][0].name, each[0][0].namespace, each, is_release=False) for each in heads)


def _is_related(workload: Obj, head: Obj) -> bool:
    return any(key in head.labels and workload.labels.get(key) == head.labels[key] for key in _PROJECT_LABELS)


def crd_users_among(operators: Iterable[Discovered]) -> list[CrdUser]:
    return [
        CrdUser(
            Ref("Operator", each.name, each.namespace), frozenset({name}), owns=True, targets=each.targets_for(name)
        )
        for each in operators
        for name in each.ties
    ]
