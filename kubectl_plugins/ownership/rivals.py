"""Sideways: who else may control the same resources."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.report import Ref, not_checked
from kubectl_plugins.ownership.controllers import CrdUser, CrdUsers, Records, as_crd_user, as_crd_users, unseen_in
from kubectl_plugins.ownership.discovery import Discovered, discover_operators
from kubectl_plugins.ownership.ties import Sign


def users_in(snapshot: Snapshot, engine: Records) -> CrdUsers:
    view = snapshot.branch()
    return CrdUsers(engine.crd_users(view), unseen_in(view))


def discovered_rivals(snapshot: Snapshot, operator: Discovered) -> CrdUsers:
    """The other releases and plain workloads that control CRDs, in any namespace."""
    view = snapshot.branch()
    everywhere = discover_operators(view, None)
    identity = (Ref.to(operator), operator.is_release)
    others = [other for other in everywhere.groups if (Ref.to(other), other.is_release) != identity]
    return CrdUsers(as_crd_users(others), () if everywhere.is_complete else not_checked(view))


def is_its_alone(resource: Obj, own: Sequence[CrdUser], others: Sequence[CrdUser]) -> bool:
    """Whether an operator serves this resource, and no other owner of its CRD may."""
    place = resource.namespace
    rivals = [other for other in others if other.owns and not other.is_locked_out]
    is_shared = any(rival.may_serve(place) or not place for rival in rivals)
    return any(user.serves(place) for user in own) and not is_shared


def certain_crd_users(operator: Discovered, own_crds: Collection[str]) -> list[CrdUser]:
    """Its CRDs, by signs that are good enough to delete by. The weakest is enough only for a listing."""
    evidence = {name: tie.sign.words for name, tie in operator.ties.items() if tie.sign > Sign.WRITES}
    evidence |= dict.fromkeys(own_crds, "it came with them")
    return [as_crd_user(operator, name, why) for name, why in evidence.items()]
