"""Up: the custom resource that a Pod, a claim or a workload is there for."""

from __future__ import annotations

from kubectl_plugins.cluster.crds import is_built_in
from kubectl_plugins.cluster.kinds import STATEFUL_SET, VOLUME_CLAIM, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.resource_types import listable_kinds
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.ownership.dependents import is_claim_of
from kubectl_plugins.ownership.marks import is_of_an_engine

_LONGEST_CHAIN = 8


def resource_above(snapshot: Snapshot, item: Obj) -> tuple[Kind, Obj] | None:
    """The nearest, with its managers. An engine's own objects, such as a CSV, don't count."""
    for _ in range(_LONGEST_CHAIN):
        if not (above := _owner_of(snapshot, item) or _stateful_set_of(snapshot, item)):
            return None
        kind, item = above
        if not is_built_in(kind.group):
            return None if is_of_an_engine(kind.resource) else above
    return None


def _owner_of(snapshot: Snapshot, item: Obj) -> tuple[Kind, Obj] | None:
    references = sorted(item.parts("metadata.ownerReferences"), key=lambda reference: not reference.get("controller"))
    for reference in references:
        identity = reference.text("apiVersion").rpartition("/")[0], reference.kind
        for kind in (kind for kind in listable_kinds(snapshot) if (kind.group, kind.name) == identity):
            for owner in snapshot.list(kind, item.namespace, name=reference.text("name"), with_managers=True):
                if owner.uid == reference.get("uid"):
                    return kind, owner
    return None


def _stateful_set_of(snapshot: Snapshot, claim: Obj) -> tuple[Kind, Obj] | None:
    for stateful_set in snapshot.list(STATEFUL_SET, claim.namespace) if claim.kind == VOLUME_CLAIM.name else ():
        if is_claim_of(stateful_set, claim):
            return STATEFUL_SET, stateful_set
    return None
