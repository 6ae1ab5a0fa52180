"""Which workload controls which CRD. No field says so, so the strongest sign decides."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.ownership.grants import AccountName, Grant, account_of

RELEASE_NAME, RELEASE_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_WRITE, _WATCH = ("update", "patch"), ("watch",)
_NAME_LABELS = tuple(f"app.kubernetes.io/{key}" for key in ("instance", "part-of", "name"))
_COMPONENT = "app.kubernetes.io/component"
_CONTROLLER = re.compile("operator|controller")
_COMMON_WORDS = frozenset({"io", "com", "org", "dev", "k8s", "x", "operator", "controller", "manager", "app", "apps"})


class Sign(IntEnum):
    WRITES = 1
    NAMESAKE = 2
    NAMESAKE_WRITES = 3
    SAME_GROUP = 4
    STATUS = 5

    @property
    def words(self) -> str:
        if self is Sign.STATUS:
            return "it may write their status"
        if self is Sign.SAME_GROUP:
            return "it watches them, and controls their API group"
        return (
            "it may watch and write them"
            if self is Sign.WRITES
            else "it may watch them, and shares their release or name"
        )


class Tie(NamedTuple):
    sign: Sign
    places: frozenset[str]  # where it may act on them; the empty name means everywhere


def release_of(item: Obj) -> tuple[str, str] | None:
    """Its namespace and name. The label that says Helm manages it is in `helm template`'s output too."""
    annotations = item.annotations
    return (annotations.get(RELEASE_NAMESPACE, ""), name) if (name := annotations.get(RELEASE_NAME)) else None


def ties_of(
    workloads: Sequence[Obj], crds: Iterable[Obj], grants: Mapping[AccountName, Mapping[str, list[Grant]]]
) -> list[dict[str, Tie]]:
    """For each workload, the CRDs that it controls."""
    by_group: dict[str, dict[str, Obj]] = defaultdict(dict)  # then by plural
    for crd in crds:
        plural, _, group = crd.name.partition(".")
        by_group[group][plural] = crd
    claims = [_claims(each, grants.get(account_of(each), {}), by_group) for each in workloads]
    # An account whose workload is out of sight may well have the better claim.
    in_sight = {each.namespace for each in workloads}
    unseen = (_claims(Obj(), its, by_group) for account, its in grants.items() if account[0] not in in_sight)
    best: dict[str, dict[str, Sign]] = defaultdict(dict)  # for each CRD, in each place
    for name, tie in (claim for each in (*claims, *unseen) for claim in each.items()):
        best[name] |= {place: max(tie.sign, best[name].get(place, tie.sign)) for place in tie.places}
    ties = [{name: tie for name, tie in each.items() if not _is_outranked(tie, best[name])} for each in claims]
    claimants = defaultdict(list)
    for workload, its in zip(workloads, ties, strict=True):
        for name in its:
            claimants[name].append((workload, its))
    for crd in (crd for each in by_group.values() for crd in each.values()):
        _prefer_the_obvious(crd, claimants[crd.name])
    return ties


def _is_outranked(tie: Tie, best: Mapping[str, Sign]) -> bool:
    """Two installs of one operator can serve a namespace each, with other permissions."""
    is_confined = "" not in tie.places and tie.sign > Sign.WRITES
    return any(best.get(place, 0) > tie.sign for place in ({"", *tie.places} if is_confined else best))


def _claims(workload: Obj, grants: Mapping[str, list[Grant]], by_group: Mapping[str, dict[str, Obj]]) -> dict[str, Tie]:
    claims: dict[str, Tie] = {}
    # A rule for every group is no sign by itself, or Argo CD and Velero would control everything.
    for group in by_group if "*" in grants and workload else grants.keys() & by_group.keys():
        named, its = grants.get(group, []), {}
        applying = [*named, *grants.get("*", ())]
        plurals = {plural for each in applying for plural in each.resources}
        for plural, crd in (each for each in by_group[group].items() if each[0] in plurals or "*" in plurals):
            watching = [each for each in applying if each.allows(_WATCH, plural)]
            its[crd.name] = (_sign(workload, crd, named, bool(watching)), frozenset(each.place for each in watching))
        controls_group = any(sign is Sign.STATUS for sign, _ in its.values())
        for name, (sign, places) in its.items():
            watches_by_name = any(each.allows(_WATCH, name.partition(".")[0]) for each in named)
            if strongest := max(sign or 0, Sign.SAME_GROUP * (controls_group and watches_by_name)):
                claims[name] = Tie(Sign(strongest), places)
    # An operator writes other operators' resources too, such as ServiceMonitors.
    is_weak = max((tie.sign for tie in claims.values()), default=0) <= Sign.WRITES and _CONTROLLER.search(workload.name)
    return {name: tie for name, tie in claims.items() if tie.sign > Sign.WRITES or is_weak}


def _sign(workload: Obj, crd: Obj, named: list[Grant], watches: bool) -> Sign | None:
    plural = crd.name.partition(".")[0]
    if not watches:
        return None
    is_namesake = _is_namesake(workload, crd)
    # All of a group is what an operator asks for that merely uses another's resources.
    if any(
        each.allows(_WRITE, f"{plural}/status", "*/status") and ("*" not in each.resources or is_namesake)
        for each in named
    ):
        return Sign.STATUS
    writes = any(each.allows(_WRITE, plural) for each in named)
    if is_namesake:
        return Sign.NAMESAKE_WRITES if writes else Sign.NAMESAKE
    return Sign.WRITES if writes else None


def _is_namesake(workload: Obj, crd: Obj) -> bool:
    if not workload:
        return False
    ours, theirs = workload.labels, crd.labels
    if release_of(crd) and release_of(crd) == release_of(workload):
        return True
    if any(key in theirs and theirs[key] == ours.get(key) for key in _NAME_LABELS):
        return True
    names = [workload.name, ours.get("app.kubernetes.io/name", "")]
    return any(
        f"-{word}-" in f"-{name}-" for word in crd.name.split(".")[1:-1] if word not in _COMMON_WORDS for name in names
    )


def _prefer_the_obvious(crd: Obj, claimants: list[tuple[Obj, dict[str, Tie]]]) -> None:
    """The parts of one project often share a role. Only those in one namespace are compared."""
    tests: tuple[Callable[[Obj], object], ...] = (
        lambda each: _COMPONENT in crd.labels and each.labels.get(_COMPONENT) == crd.labels[_COMPONENT],
        lambda each: _CONTROLLER.search(each.name) and "webhook" not in each.name,
    )
    for namespace, test in itertools.product({workload.namespace for workload, _ in claimants}, tests):
        nearby = [(each, its) for each, its in claimants if each.namespace == namespace and crd.name in its]
        if any(test(each) for each, _ in nearby):
            for _, its in (pair for pair in nearby if not test(pair[0])):
                del its[crd.name]
