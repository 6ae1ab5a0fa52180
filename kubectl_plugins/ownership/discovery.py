"""Finds the operators that no engine has a record of, by what their accounts may do to custom resources."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRD, ROLE, ROLE_BINDING, WORKLOADS
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.ownership.marks import InstallName, has_declared_owner, release_of
from kubectl_plugins.ownership.rbac import RbacIndex
from kubectl_plugins.ownership.scope import watched_namespaces
from kubectl_plugins.ownership.strays import Strays, find_strays, lost_ties
from kubectl_plugins.ownership.ties import Sign, Tie, TiedWorkload, guessed_ties, ties_of

_PROJECT_LABELS = ("app.kubernetes.io/instance", "app.kubernetes.io/part-of")


@dataclass(frozen=True)
class Discovered:
    """The workloads of a Helm release, or a controller from plain manifests with its companions."""

    kind: ClassVar[str] = "Operator"
    name: str
    namespace: str
    is_release: bool
    controllers: Sequence[Obj] = ()
    companions: Sequence[Obj] = ()
    ties: Mapping[str, Tie] = field(default_factory=dict)

    @property
    def workloads(self) -> list[Obj]:
        return [*self.controllers, *self.companions]

    @property
    def has_lost_access(self) -> bool:
        return bool(self.ties) and all(tie.sign is Sign.LOST for tie in self.ties.values())

    @property
    def is_guessed(self) -> bool:
        return any(tie.sign is Sign.GUESSED for tie in self.ties.values())

    def targets_for(self, crd_name: str) -> frozenset[str]:
        """Where it may act on that CRD's resources, less what WATCH_NAMESPACE rules out."""
        places = self.ties[crd_name].places if crd_name in self.ties else frozenset({""})
        watched = self._watched
        if not watched or any(names is None or "" in names for names in watched):
            return frozenset({""}) if "" in places else places
        named = frozenset(name for names in watched for name in names or ())
        return named if "" in places else named & places

    @cached_property
    def _watched(self) -> list[Collection[str] | None]:
        return [watched_namespaces(controller) for controller in self.controllers]


@dataclass(frozen=True)
class Discovery:
    groups: Sequence[Discovered] = ()  # releases without a controller too
    owned: Sequence[Discovered] = ()  # the controllers that are operands, or another engine's
    workloads: Sequence[Obj] = ()
    rbac: RbacIndex = field(default_factory=lambda: RbacIndex.of((), ()))
    is_complete: bool = False

    def operators(self, *, releases: bool) -> list[Discovered]:
        return [group for group in self.groups if group.ties and group.is_release == releases]

    def release(self, name: str, namespace: str) -> Discovered | None:
        releases = (group for group in self.groups if group.is_release)
        return next((group for group in releases if (group.name, group.namespace) == (name, namespace)), None)

    def controllers_of(self, crd_name: str) -> list[Obj]:
        groups = (group for group in (*self.groups, *self.owned) if crd_name in group.ties)
        return [controller for group in groups for controller in group.controllers]

    @property
    def controlled(self) -> set[str]:
        """The CRDs that any workload controls."""
        return {name for group in (*self.groups, *self.owned) for name in group.ties}


def discover_operators(snapshot: Snapshot, namespace: str | None) -> Discovery:
    """In a number of requests that is the same for any cluster, and with no CRD's schema."""
    workloads = [snapshot.list(kind, namespace) for kind in WORKLOADS]
    if workloads[0].gap not in (None, Gap.NOT_FETCHED):
        return Discovery()
    bindings = [snapshot.list(CLUSTER_ROLE_BINDING), snapshot.list(ROLE_BINDING, namespace)]
    roles = [snapshot.list(CLUSTER_ROLE), snapshot.list(ROLE, namespace)]
    crds = snapshot.list(CRD, metadata_only=True)
    sources = (*workloads, *bindings, *roles, crds)
    if any(listing.gap is Gap.NOT_FETCHED for listing in sources):
        return Discovery()

    def discover() -> tuple[Discovery, list[TiedWorkload], Strays]:
        rbac = RbacIndex.of(itertools.chain(*bindings), itertools.chain(*roles))
        every = sorted(itertools.chain(*workloads), key=lambda workload: (workload.namespace, workload.name))
        has_no_rbac = any(all(listing.gap is Gap.NOT_IN_DUMP for listing in both) for both in (bindings, roles))
        tied = guessed_ties(every, crds) if has_no_rbac else ties_of(every, crds, rbac)
        is_complete = all(listing.seen for listing in (workloads[0], *bindings, *roles, crds))
        strays = find_strays(tied, crds, rbac, [*itertools.chain(*roles)]) if is_complete else Strays({}, [], [])
        return Discovery(*_grouped(tied), every, rbac, is_complete), tied, strays

    discovery, tied, strays = snapshot.derived((Discovery, namespace), sources, discover)
    if lost := lost_ties(snapshot, strays, discovery.workloads):
        groups, owned = _grouped(
            [TiedWorkload(workload, ties or lost.get(workload.uid, {})) for workload, ties in tied]
        )
        return replace(discovery, groups=groups, owned=owned)
    return discovery


def _grouped(tied: Sequence[TiedWorkload]) -> tuple[list[Discovered], list[Discovered]]:
    releases: dict[InstallName, list[TiedWorkload]] = defaultdict(list)
    plain: dict[str, list[TiedWorkload]] = defaultdict(list)
    owned = []
    for member in tied:
        if has_declared_owner(member.workload):
            if member.ties:
                owned.append(_operator(member.workload, [member], is_release=False))
        elif release := release_of(member.workload):
            releases[release].append(member)
        else:
            plain[member.workload.namespace].append(member)
    groups = [_operator(release, members, is_release=True) for release, members in releases.items()]
    for members in plain.values():
        groups += _from_manifests(members)
    return groups, owned


def _operator(title: Obj | InstallName, members: list[TiedWorkload], *, is_release: bool) -> Discovered:
    ties: dict[str, Tie] = {}
    for member in members:
        for crd_name, tie in member.ties.items():
            ties[crd_name] = tie._replace(places=tie.places | ties.get(crd_name, tie).places)
    controllers = [member.workload for member in members if member.ties]
    companions = [member.workload for member in members if not member.ties]
    return Discovered(title.name, title.namespace, is_release, controllers, companions, ties)


def _from_manifests(members: list[TiedWorkload]) -> list[Discovered]:
    """Of one namespace. What shares a project's label joins the controller there that has most CRDs."""
    projects: list[list[TiedWorkload]] = []
    for member in sorted(members, key=lambda member: -len(member.ties)):
        if project := next((project for project in projects if _belongs_with(member, project[0])), None):
            project.append(member)
        elif member.ties:
            projects.append([member])
    return [_operator(project[0].workload, project, is_release=False) for project in projects]


def _belongs_with(member: TiedWorkload, head: TiedWorkload) -> bool:
    labels, head_labels = member.workload.labels, head.workload.labels
    is_same_project = any(key in head_labels and labels.get(key) == head_labels[key] for key in _PROJECT_LABELS)
    return is_same_project and member.ties.keys() <= head.ties.keys()
