"""Which workload controls which CRD. No field says so, so the strongest sign decides."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from kubectl_plugins.cluster.crds import group_of, plural_of
from kubectl_plugins.cluster.kinds import SERVICE_ACCOUNT
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.ownership.marks import came_together
from kubectl_plugins.ownership.rbac import Grant, RbacIndex, RoleRef, account_of

WRITE, _WATCH = ("update", "patch"), ("watch",)
CONTROLLER_NAME = re.compile("operator|controller")
_COMPONENT = "app.kubernetes.io/component"
_COMMON_WORDS = frozenset({"io", "com", "org", "dev", "k8s", "x", "operator", "controller", "manager", "app", "apps"})


class Sign(IntEnum):
    GUESSED = -2
    LOST = -1
    WRITES = 1
    NAMESAKE = 2
    NAMESAKE_WRITES = 3
    SAME_GROUP = 4
    STATUS = 5

    @property
    def is_weak(self) -> bool:
        return self is not Sign.STATUS

    @property
    def words(self) -> str:
        if self is Sign.GUESSED:
            return "its name suggests that they are its"
        if self is Sign.LOST:
            return "it is their operator, and has no permissions on them"
        if self is Sign.STATUS:
            return "its RBAC lets it update their status"
        if self is Sign.SAME_GROUP:
            return "it watches them, and controls their API group"
        if self is Sign.WRITES:
            return "it may watch and write them"
        return "it may watch them, and shares their release or name"


class Tie(NamedTuple):
    sign: Sign
    places: frozenset[str]  # where it may act on them; the empty name means everywhere
    unbound_roles: tuple[RoleRef, ...] = ()  # those that came with it, and would give it what it has lost


class TiedWorkload(NamedTuple):
    workload: Obj
    ties: dict[str, Tie]  # by the CRD's name


def ties_of(workloads: Sequence[Obj], crds: Listing, rbac: RbacIndex) -> list[TiedWorkload]:
    by_group = by_api_group(crds)
    claimants = [
        TiedWorkload(workload, claims_of(workload, rbac.grants_of(account_of(workload)), by_group))
        for workload in workloads
    ]
    # An account whose workload is out of sight may well have the better claim.
    in_sight = {workload.namespace for workload in workloads}
    unseen = [
        claims_of(Obj(), rbac.grants_of(subject), by_group)
        for subject in rbac.subjects
        if subject.kind == SERVICE_ACCOUNT.name and subject.namespace not in in_sight
    ]
    best = _best_signs([*(claimant.ties for claimant in claimants), *unseen])
    by_crd = defaultdict(list)
    for claimant in claimants:
        for name, tie in list(claimant.ties.items()):
            if _is_outranked(tie, best[name]):
                del claimant.ties[name]
            else:
                by_crd[name].append(claimant)
    for name, rivals in by_crd.items():
        _prefer_the_obvious(crds.named(name), rivals)
    return claimants


def guessed_ties(workloads: Sequence[Obj], crds: Listing) -> list[TiedWorkload]:
    """For a dump with no RBAC, by names alone."""
    claimants = [
        TiedWorkload(
            workload, {crd.name: Tie(Sign.GUESSED, frozenset({""})) for crd in crds if _is_likely(workload, crd)}
        )
        for workload in workloads
    ]
    for crd in crds:
        _prefer_the_obvious(crd, [claimant for claimant in claimants if crd.name in claimant.ties])
    return claimants


def _is_likely(workload: Obj, crd: Obj) -> bool:
    words = [word for word in crd.name.split(".")[1:-1] if word not in _COMMON_WORDS]
    is_nearby = is_namesake_of(workload, crd) or workload.namespace.removesuffix("-system") in words
    is_a_controller = CONTROLLER_NAME.search(workload.name) or workload.name.endswith("manager")
    return is_nearby and bool(is_a_controller or any(word.endswith(workload.name) for word in words))


def by_api_group(crds: Iterable[Obj]) -> dict[str, dict[str, Obj]]:
    """And then by plural."""
    by_group: dict[str, dict[str, Obj]] = defaultdict(dict)
    for crd in crds:
        by_group[group_of(crd.name)][plural_of(crd.name)] = crd
    return by_group


def _best_signs(claims: Iterable[Mapping[str, Tie]]) -> dict[str, dict[str, Sign]]:
    """For each CRD, in each place."""
    best: dict[str, dict[str, Sign]] = defaultdict(dict)
    for ties in claims:
        for name, tie in ties.items():
            for place in tie.places:
                best[name][place] = max(tie.sign, best[name].get(place, tie.sign))
    return best


def _is_outranked(tie: Tie, best: Mapping[str, Sign]) -> bool:
    """Two installs of one operator can serve a namespace each, with other permissions."""
    is_confined = "" not in tie.places and tie.sign > Sign.WRITES
    return any(best.get(place, 0) > tie.sign for place in ({"", *tie.places} if is_confined else best))


def claims_of(workload: Obj, grants: Iterable[Grant], by_group: Mapping[str, Mapping[str, Obj]]) -> dict[str, Tie]:
    """What these grants say, before any rival is looked at. `by_group` has the CRDs."""
    named: dict[str, list[Grant]] = defaultdict(list)
    for grant in grants:
        if grant.is_personal:
            for group in grant.rule.texts("apiGroups"):
                named[group].append(grant)
    claims: dict[str, Tie] = {}
    for group in by_group if "*" in named and workload else named.keys() & by_group.keys():
        claims |= _claims_in_group(workload, by_group[group], named.get(group, []), named.get("*", []))
    # An operator writes other operators' resources too, such as ServiceMonitors.
    strong = {name: tie for name, tie in claims.items() if tie.sign > Sign.WRITES}
    return claims if not strong and CONTROLLER_NAME.search(workload.name) else strong


def _claims_in_group(
    workload: Obj, crds: Mapping[str, Obj], named: list[Grant], for_any: list[Grant]
) -> dict[str, Tie]:
    """A rule `for_any` API group is no sign by itself, or Argo CD and Velero would control everything."""
    places: dict[str, frozenset[str]] = {}
    for grant in (*named, *for_any):
        # By the rule's own resources, since a group can have hundreds of CRDs.
        for plural in crds if grant.allows(_WATCH) else crds.keys() & grant.rule.texts("resources"):
            if grant.allows(_WATCH, plural):
                places[plural] = places.get(plural, frozenset()) | {grant.place}
    signs = {plural: _sign(workload, crds[plural], named) for plural in sorted(places)}
    if Sign.STATUS in signs.values():
        for plural, sign in signs.items():
            if any(grant.allows(_WATCH, plural) for grant in named):
                signs[plural] = max(sign or Sign.SAME_GROUP, Sign.SAME_GROUP)
    return {crds[plural].name: Tie(sign, places[plural]) for plural, sign in signs.items() if sign}


def _sign(workload: Obj, crd: Obj, named: list[Grant]) -> Sign | None:
    plural, is_namesake = plural_of(crd.name), is_namesake_of(workload, crd)
    for grant in named:
        # All of a group is what an operator asks for that merely uses another's resources.
        is_specific = is_namesake or "*" not in grant.rule.texts("resources")
        if is_specific and grant.allows(WRITE, f"{plural}/status", "*/status"):
            return Sign.STATUS
    writes = any(grant.allows(WRITE, plural) for grant in named)
    if is_namesake:
        return Sign.NAMESAKE_WRITES if writes else Sign.NAMESAKE
    return Sign.WRITES if writes else None


def is_namesake_of(workload: Obj, crd: Obj) -> bool:
    if not workload:
        return False
    if came_together(workload, crd):
        return True
    names = [workload.name, workload.labels.get("app.kubernetes.io/name", "")]
    return any(
        f"-{word}-" in f"-{name}-" for word in crd.name.split(".")[1:-1] if word not in _COMMON_WORDS for name in names
    )


def _prefer_the_obvious(crd: Obj, claimants: list[TiedWorkload]) -> None:
    """The parts of one project often share a role. Only those in one namespace are compared."""
    tests: tuple[Callable[[Obj], object], ...] = (
        lambda workload: _COMPONENT in crd.labels and workload.labels.get(_COMPONENT) == crd.labels[_COMPONENT],
        lambda workload: CONTROLLER_NAME.search(workload.name) and "webhook" not in workload.name,
    )
    for namespace, is_obvious in itertools.product({workload.namespace for workload, _ in claimants}, tests):
        nearby = [
            (workload, ties) for workload, ties in claimants if workload.namespace == namespace and crd.name in ties
        ]
        if any(is_obvious(workload) for workload, _ in nearby):
            for workload, ties in nearby:
                if not is_obvious(workload):
                    del ties[crd.name]
