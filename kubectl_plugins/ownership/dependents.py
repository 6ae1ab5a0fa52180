"""Down: everything that an object owns, of any kind, and on through claims to their volumes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import chain

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    ENDPOINT_SLICE,
    JOB,
    POD,
    REPLICA_SET,
    ROLE,
    ROLE_BINDING,
    SERVICE,
    STATEFUL_SET,
    VOLUME,
    VOLUME_CLAIM,
    Kind,
)
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.report import NotChecked
from kubectl_plugins.ownership.controllers import unseen_in
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.ownership.rbac import Grant, RbacIndex, account_of

_CONTROLLER_REVISION = Kind("apps/v1", "ControllerRevision", "controllerrevisions")
# What Kubernetes' own controllers make for an object of each kind.
_MADE_FOR: Mapping[Kind, Sequence[Kind]] = {
    DEPLOYMENT: (REPLICA_SET,),
    REPLICA_SET: (POD,),
    STATEFUL_SET: (POD, VOLUME_CLAIM, _CONTROLLER_REVISION),
    DAEMON_SET: (POD, _CONTROLLER_REVISION),
    CRON_JOB: (JOB,),
    JOB: (POD,),
    POD: (VOLUME_CLAIM,),  # for an ephemeral volume
    SERVICE: (ENDPOINT_SLICE,),
}
_CREATING = ("create", "patch")  # a server-side apply creates too


class Link(Enum):
    OWNER_REFERENCE = "it names its owner"
    CLAIM_TEMPLATE = "its StatefulSet made it from a template"
    BOUND_VOLUME = "it is bound to the claim"
    LABEL = "a label names its owner, whose controller may delete it"


@dataclass(frozen=True)
class Dependent:
    kind: Kind
    object: Obj  # its metadata
    owner: Obj
    link: Link


@dataclass(frozen=True)
class Dependents:
    """Each comes after its owner."""

    items: Sequence[Dependent]
    unseen: Sequence[NotChecked]

    @property
    def is_complete(self) -> bool:
        return not self.unseen


def dependents_of(
    snapshot: Snapshot,
    owners: Sequence[tuple[Kind, Obj]],
    *,
    also: Collection[Kind] = (),
    controllers: Sequence[Obj] = (),
) -> Dependents:
    """It lists only what the owners' controllers may create, and `also` those kinds, where the owners can own.

    A caller that knows the workloads of the owners' `controllers` spares it a search of the whole cluster for those.
    """
    view = snapshot.branch()
    search = _Search(view, snapshot, also)
    if controllers:
        search.know_controllers(controllers, owners)
    known = {owner.uid for _, owner in owners}
    found: list[Dependent] = []
    while owners:
        fresh = []
        for dependent in search.below(owners):
            if dependent.object.uid not in known:
                known.add(dependent.object.uid)
                fresh.append(dependent)
        found += fresh
        owners = [(dependent.kind, dependent.object) for dependent in fresh]
    return Dependents(found, unseen_in(view))


def first_children(listings: Sequence[Listing]) -> dict[str, Obj]:
    """A cheaper question: for each owner's uid, the first object of these that it owns."""
    return {
        uid: child for listing in reversed(listings) for child in reversed(listing.items) for uid in child.owner_uids
    }


def is_claim_of(stateful_set: Obj, claim: Obj) -> bool:
    """By its name, which ends in the ordinal of its Pod."""
    prefix, _, ordinal = claim.name.rpartition("-")
    templates = stateful_set.parts("spec.volumeClaimTemplates") if prefix.endswith(stateful_set.name) else ()
    return ordinal.isdecimal() and any(prefix == f"{template.name}-{stateful_set.name}" for template in templates)


class _Search:
    def __init__(self, snapshot: Snapshot, aside: Snapshot, also: Collection[Kind]) -> None:
        self._snapshot = snapshot
        self._aside = aside  # for what only narrows the search, so that not seeing it is no gap
        self._also = also
        self._grants: dict[Kind, list[Grant] | None] = {}
        self._kinds = set(also)  # they only grow, since an operator may give one of its children another
        self._expanded: set[Kind] = set()

    def know_controllers(self, workloads: Sequence[Obj], owners: Sequence[tuple[Kind, Obj]]) -> None:
        places = sorted({owner.namespace for _, owner in owners})
        bindings = [
            self._aside.list(CLUSTER_ROLE_BINDING),
            *(self._aside.list(ROLE_BINDING, place) for place in places),
        ]
        roles = [self._aside.list(CLUSTER_ROLE), *(self._aside.list(ROLE, place) for place in places)]
        listings = [*bindings, *roles]
        rbac = self._aside.derived(
            (RbacIndex, *places), listings, lambda: RbacIndex.of(chain(*bindings), chain(*roles))
        )
        grants = [grant for account in set(map(account_of, workloads)) for grant in rbac.grants_of(account)]
        is_complete = all(listing.seen for listing in listings)
        for kind in {kind for kind, _ in owners}:
            # While an answer is outstanding, this verdict is thrown away, and must not ask for the search.
            if self._aside.missing or (is_complete and any(grant.names_group(kind.group) for grant in grants)):
                self._grants[kind] = grants

    def below(self, owners: Sequence[tuple[Kind, Obj]]) -> Iterator[Dependent]:
        for kind in {kind for kind, _ in owners} - self._expanded:
            self._expanded.add(kind)
            self._kinds.update(_MADE_FOR.get(kind, ()) if is_built_in(kind.group) else self._creatable_for(kind))
        # Nothing that Kubernetes makes for an owner, and no volume, is looked for across the cluster.
        by_uid = {owner.uid: owner for kind, owner in owners if kind != VOLUME}
        places = {owner.namespace for owner in by_uid.values()}
        for place in [""] if "" in places else sorted(places):
            for kind in sorted(self._kinds):
                if kind.namespaced or not place:  # only a cluster-scoped owner can own a cluster-scoped object
                    for item in self._snapshot.list(kind, place, metadata_only=True):
                        for uid in sorted(item.owner_uids & by_uid.keys()):
                            yield Dependent(kind, item, by_uid[uid], Link.OWNER_REFERENCE)
        for kind, owner in owners:
            if kind == STATEFUL_SET:
                yield from self._claims_of(owner)
            elif kind == VOLUME_CLAIM:
                yield from self._volume_of(owner)
            elif owner.namespace and not is_built_in(kind.group):
                yield from self._labelled_for(kind, owner)

    def _labelled_for(self, kind: Kind, owner: Obj) -> Iterator[Dependent]:
        """Some operators set no owner, and delete by label as they finalize."""
        for candidate in sorted(self._also):
            if self._may(kind, ("delete", "deletecollection"), candidate):
                listing = self._snapshot.list(candidate, owner.namespace, metadata_only=True)
                by_label = self._snapshot.derived(
                    (Link.LABEL, candidate, owner.namespace), [listing], partial(_by_label, listing)
                )
                for item in (*by_label.get(owner.name, ()), *by_label.get(owner.uid, ())):
                    yield Dependent(candidate, item, owner, Link.LABEL)

    def _creatable_for(self, kind: Kind) -> list[Kind]:
        creatable = [candidate for candidate in listable_kinds(self._snapshot) if self._may(kind, _CREATING, candidate)]
        return [] if self._aside.missing else creatable

    def _may(self, kind: Kind, verbs: Collection[str], target: Kind) -> bool:
        """Of the controllers of this custom kind. With none in sight, they may do anything."""
        if kind not in self._grants:
            discovery = discover_operators(self._aside, None)
            accounts = {account_of(workload) for workload in discovery.controllers_of(kind.resource)}
            found = [grant for account in accounts for grant in discovery.rbac.grants_of(account)]
            self._grants[kind] = found if accounts and discovery.is_complete else None
        grants = self._grants[kind]
        return grants is None or any(
            grant.is_for_group(target.group) and grant.allows(verbs, target.plural) for grant in grants
        )

    def _claims_of(self, stateful_set: Obj) -> Iterator[Dependent]:
        """They name no owner, unless its retention policy deletes them."""
        whole = self._whole(STATEFUL_SET, stateful_set)
        for claim in self._snapshot.list(VOLUME_CLAIM, stateful_set.namespace, metadata_only=True):
            if is_claim_of(whole, claim):
                yield Dependent(VOLUME_CLAIM, claim, stateful_set, Link.CLAIM_TEMPLATE)

    def _volume_of(self, claim: Obj) -> Iterator[Dependent]:
        if name := self._whole(VOLUME_CLAIM, claim).text("spec.volumeName"):
            for volume in self._snapshot.list(VOLUME, name=name, metadata_only=True):
                yield Dependent(VOLUME, volume, claim, Link.BOUND_VOLUME)

    def _whole(self, kind: Kind, item: Obj) -> Obj:
        return self._snapshot.list(kind, item.namespace, name=item.name).first


def _by_label(listing: Listing) -> dict[str, list[Obj]]:
    """Those that have no owner, by each label's value."""
    index = defaultdict(list)
    for item in listing:
        for value in () if item.owner_uids else set(item.labels.values()):
            index[value].append(item)
    return index
