"""Down: everything that an object owns, of any kind, and on through claims to their volumes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import (
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    ENDPOINT_SLICE,
    JOB,
    POD,
    REPLICA_SET,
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
from kubectl_plugins.ownership.discovery import discover_operators
from kubectl_plugins.ownership.rbac import account_of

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


class Dependent(NamedTuple):
    kind: Kind
    object: Obj  # its metadata


class Dependents:
    """It lists only what an owner's controller may create, and of that only the kinds that are `wanted`."""

    def __init__(self, snapshot: Snapshot, aside: Snapshot, wanted: Callable[[Kind], bool] = lambda kind: True) -> None:
        """`aside` is for what only narrows the search, so that not seeing it is no gap."""
        self._snapshot, self._aside, self._wanted = snapshot, aside, wanted
        self._listings: dict[tuple[Kind, str], list[tuple[Kind, Listing]]] = {}

    def of(self, kind: Kind, owner: Obj) -> list[Dependent]:
        """Its own children."""
        listings = self._candidates(kind, owner.namespace)
        found = [Dependent(child, item) for child, listing in listings for item in listing.owned_by(owner)]
        if kind == STATEFUL_SET:  # its claims name no owner, unless its retention policy deletes them
            whole, claims = self._whole(kind, owner), dict(listings).get(VOLUME_CLAIM, ())
            found += (Dependent(VOLUME_CLAIM, claim) for claim in claims if is_claim_of(whole, claim))
        elif kind == VOLUME_CLAIM and (name := self._whole(kind, owner).text("spec.volumeName")):
            found += (Dependent(VOLUME, item) for item in self._snapshot.list(VOLUME, name=name, metadata_only=True))
        elif not is_built_in(kind.group):  # some operators set no owner on their StatefulSets
            ownerless = (item for item in dict(listings).get(STATEFUL_SET, ()) if item.name.startswith(owner.name))
            found += (
                Dependent(STATEFUL_SET, item)
                for item in ownerless
                if not item.owner_uids and {owner.name, owner.uid} & {*item.labels.values()}
            )
        return list({dependent.object.uid: dependent for dependent in found}.values())

    def below(self, owners: Sequence[tuple[Kind, Obj]]) -> list[Dependent]:
        """At any depth, each after its owner."""
        found, known = [Dependent(*owner) for owner in owners], {owner.uid for _, owner in owners}
        for owner in found:
            fresh = [dependent for dependent in self.of(*owner) if dependent.object.uid not in known]
            known.update(dependent.object.uid for dependent in fresh)
            found += fresh
        return found[len(owners) :]

    def _candidates(self, kind: Kind, namespace: str) -> list[tuple[Kind, Listing]]:
        if (kind, namespace) not in self._listings:
            kinds = _MADE_FOR.get(kind, ()) if is_built_in(kind.group) else self._creatable_for(kind)
            self._listings[kind, namespace] = [
                (child, self._snapshot.list(child, namespace, metadata_only=True))
                for child in sorted(filter(self._wanted, kinds))
                if child.namespaced or not namespace  # only a cluster-scoped owner can own a cluster-scoped object
            ]
        return self._listings[kind, namespace]

    def _creatable_for(self, kind: Kind) -> list[Kind]:
        """With no controller in sight, that may be anything."""
        view = self._aside.branch()
        kinds, discovery = listable_kinds(view), discover_operators(view, None)
        accounts = frozenset(map(account_of, discovery.controllers_of(kind.resource)))
        if view.missing or not (accounts and discovery.is_complete):
            return [] if view.missing else kinds

        def creatable() -> list[Kind]:
            grants = [grant for account in accounts for grant in discovery.rbac.grants_of(account)]
            groups = {child.group for child in kinds}
            by_group = {group: [grant for grant in grants if grant.is_for_group(group)] for group in groups}
            return [
                child
                for child in kinds
                if any(grant.allows(_CREATING, child.plural) for grant in by_group[child.group])
            ]

        return view.derived((Dependents, accounts), [*view.asked.values()], creatable)

    def _whole(self, kind: Kind, item: Obj) -> Obj:
        return self._snapshot.list(kind, item.namespace, name=item.name).first


def is_claim_of(stateful_set: Obj, claim: Obj) -> bool:
    """By its name, which ends in the ordinal of its Pod."""
    prefix, _, ordinal = claim.name.rpartition("-")
    templates = stateful_set.parts("spec.volumeClaimTemplates") if prefix.endswith(stateful_set.name) else ()
    return ordinal.isdecimal() and any(prefix == f"{template.name}-{stateful_set.name}" for template in templates)
