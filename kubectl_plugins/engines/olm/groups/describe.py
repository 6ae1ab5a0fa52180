"""Turns a judged scope into a report, with the table of who has which copies and permissions where."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.kinds import ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import accounts, copies, provided_apis, source_namespace
from kubectl_plugins.engines.olm.api.kinds import CSV, OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import (
    GLOBAL,
    Targets,
    group_apis,
    modes_lacking,
    modes_needed,
    overlap,
    resolve_targets,
    selector_of,
    status_targets,
    supported_modes,
)
from kubectl_plugins.engines.olm.groups.copies import copy_states, stale_copies
from kubectl_plugins.engines.olm.groups.grants import promotions
from kubectl_plugins.engines.olm.groups.judge import drift_of
from kubectl_plugins.engines.olm.groups.members import Member, members_of, template_targets
from kubectl_plugins.engines.olm.groups.reports import (
    THROUGH_LEFTOVERS,
    Actor,
    Cell,
    CopyState,
    GroupReport,
    MemberReport,
    Overlap,
    Permissions,
)
from kubectl_plugins.engines.olm.groups.scope import OWNER, GroupScope, scope_namespaces
from kubectl_plugins.ownership.rbac import Account
from kubectl_plugins.safety.fixes import gated


def group_reports(scope: GroupScope) -> list[GroupReport]:
    """One for each group. A namespace with none gets one with no name, if there is anything to say about it."""
    members = members_of(scope)
    findings = tuple(gated(scope.aside, drift.finding) for drift in drift_of(scope, members))
    reports = []
    for group in sorted(scope.groups, key=lambda group: group.name) or ([Obj()] if findings else []):
        targets = resolve_targets(scope.snapshot, group).targets if group else frozenset()
        reports.append(
            GroupReport(
                context=scope.origin.context,
                namespace=scope.namespace,
                name=group.name,
                chosen_by=chosen_by(group),
                selector=_selector_in_words(group),
                mode=next(iter(modes_needed(targets, scope.namespace)), ""),
                targets=targets,
                status_targets=status_targets(group),
                service_account=group.text("spec.serviceAccountName"),
                static_apis=group.at("spec.staticProvidedAPIs") is True,
                provided_apis=tuple(sorted(group_apis(group))),
                overlaps=None,
                members=tuple(_member_report(member, targets) for member in members),
                findings=findings,
                not_checked=scope.not_checked,
            )
        )
    return reports


def chosen_by(group: Obj) -> str:
    if not group:
        return ""
    if group.texts("spec.targetNamespaces"):
        return "list"
    return "selector" if _selector_in_words(group) else "all"


def _selector_in_words(group: Obj) -> str:
    try:
        return str(selector_of(group))
    except ValueError:
        return "(malformed)"


def _member_report(member: Member, targets: Targets) -> MemberReport:
    spec = member.csv.part("spec")
    return MemberReport(
        name=member.name,
        phase=member.phase,
        reason=member.reason,
        supported_modes=tuple(supported_modes(spec)),
        modes_lacking=tuple(modes_lacking(spec, targets, member.scope.namespace)),
        targets=member.told,
        accounts=tuple(account.name for account in member.accounts),
    )


def in_detail(scope: GroupScope, report: GroupReport) -> GroupReport:
    members = [(member, accounts(scope.aside, member.csv)) for member in members_of(scope)]
    places = set(scope.spelt_out(scope.targets)) | {scope.namespace}
    places |= {copy.namespace for kind in (CSV, ROLE_BINDING) for copy in scope.copied(kind)}
    places = {place for place in places if not scope.is_terminating(place)}
    detailed = (
        replace(
            brief,
            namespaces=_cells(member, member_accounts, sorted(places)),
            cluster_wide_access=_permissions(member, member_accounts, ""),
        )
        for brief, (member, member_accounts) in zip(report.members, members, strict=True)
    )
    return replace(report, members=tuple(detailed), overlaps=_overlaps(scope, report), not_checked=scope.not_checked)


def _cells(member: Member, member_accounts: Sequence[Account], places: Sequence[str]) -> dict[str, Cell]:
    scope = member.scope
    states = dict.fromkeys(scope.copies.get(member.name, ()), CopyState.PRESENT)
    states |= copy_states(member) if member.is_active or not (member.fault or scope.is_current) else {}
    states |= {copy.namespace: CopyState.STALE for copy in stale_copies(scope, member.name)}
    states[scope.namespace] = CopyState.ORIGINAL
    otherwise = CopyState.NONE if scope.copied(CSV).seen else CopyState.UNKNOWN
    everywhere = _permissions(member, member_accounts, "") if scope.targets == GLOBAL else None
    return {
        place: Cell(
            states.get(place, otherwise),
            everywhere if everywhere is Permissions.GRANTED else _permissions(member, member_accounts, place),
        )
        for place in places
    }


def _permissions(member: Member, member_accounts: Sequence[Account], place: str) -> Permissions:
    """What its accounts really may do there. The empty place is the whole cluster."""
    scope = member.scope
    if not member_accounts:
        return Permissions.NOT_NEEDED
    is_due = scope.covers(place) or place == scope.namespace
    accesses = [account.access(place) for account in member_accounts]
    lacks = [access for access in accesses if access.lacking]
    if any(not access.unseen for access in lacks):
        return Permissions.MISSING if is_due else Permissions.NONE
    if lacks:
        return Permissions.UNKNOWN
    return Permissions.LEFTOVER if not is_due and _olm_granted(member, place) else Permissions.GRANTED


def _olm_granted(member: Member, place: str) -> bool:
    scope = member.scope
    bindings = scope.aside.list(ROLE_BINDING, place) if place else ()
    if any(
        binding.labels.get(OWNER) == member.name and source_namespace(binding) == scope.namespace
        for binding in bindings
    ):
        return True
    return bool(promotions(scope, member.csv))


def _overlaps(scope: GroupScope, report: GroupReport) -> tuple[Overlap, ...] | None:
    groups = scope.aside.list(OPERATOR_GROUP)
    if not groups.seen:
        return None
    apis = set(report.provided_apis).union(*map(provided_apis, scope.members))
    return tuple(
        Overlap(other.namespace, other.name, tuple(sorted(apis & group_apis(other))))
        for other in sorted(groups, key=lambda group: (group.namespace, group.name))
        if report.name
        and other.namespace != scope.namespace
        and overlap(report.targets, scope.namespace, status_targets(other), other.namespace)
    )


def actors_on(snapshot: Snapshot, place: str) -> Iterator[Actor]:
    """By the groups' specs, by what each operator was last told, and by the permissions that it was left with."""
    if not (snapshot.list(OPERATOR_GROUP).seen and snapshot.list(CSV, metadata_only=True).seen):
        yield from _actors_seen_from_inside(snapshot, place)
        return
    for name in scope_namespaces(snapshot):
        yield from _actors_of(GroupScope(snapshot, name), place)


def _actors_of(scope: GroupScope, place: str) -> Iterator[Actor]:
    for member in members_of(scope):
        told = member.told or frozenset()
        if scope.works and scope.covers(place):
            through = chosen_by(scope.group)
        elif told == GLOBAL or place in told or any(_watches(deployment, place) for deployment in member.deployments):
            through = "old targets"
        elif place != scope.namespace and _permissions(member, member.accounts, place) is Permissions.LEFTOVER:
            through = THROUGH_LEFTOVERS
        else:
            continue
        group = scope.group.name or member.csv.annotations.get("olm.operatorGroup", "")
        yield Actor(
            member.name, scope.namespace, group, through, member.phase, _permissions(member, member.accounts, place)
        )


def _watches(deployment: Obj, place: str) -> bool:
    targets = template_targets(deployment) or frozenset()
    return targets == GLOBAL or place in targets


def _actors_seen_from_inside(snapshot: Snapshot, place: str) -> Iterator[Actor]:
    """Copies exist to tell someone with permissions in one namespace just this."""
    yield from _actors_of(GroupScope(snapshot, place), place)
    for copy in copies(snapshot, place):
        group = copy.annotations.get("olm.operatorGroup", "")
        yield Actor(copy.name, source_namespace(copy), group, "copy", "", Permissions.UNKNOWN)
