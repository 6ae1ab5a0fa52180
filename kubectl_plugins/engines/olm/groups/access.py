"""Where an operator lacks the permissions that it asks for, and where it has kept some that it should have lost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.csv import COPIED_FROM
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, describe_targets, missing_namespaces
from kubectl_plugins.engines.olm.groups.copies import copy_states, is_left_over, places_in
from kubectl_plugins.engines.olm.groups.drift import (
    ACCESS_EDITED,
    LEFTOVER_CLUSTER_ACCESS,
    REDUNDANT_ACCESS,
    STALE_ACCESS,
    Drift,
    retried_by_olm,
)
from kubectl_plugins.engines.olm.groups.grants import CopiedAccess, is_bound_by_others, promotions
from kubectl_plugins.engines.olm.groups.members import Member
from kubectl_plugins.engines.olm.groups.reports import CopyState
from kubectl_plugins.engines.olm.groups.scope import OWNER_NAMESPACE, GroupScope
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.rbac import Account, role_of
from kubectl_plugins.support.quoting import ShellCommand


def access_drift(member: Member, copied: Sequence[CopiedAccess]) -> Iterator[Drift]:
    """`copied` holds the member's Roles and bindings in other namespaces."""
    scope = member.scope
    if not scope.works or member.csv.deleting:
        return
    promoted = promotions(scope, member.csv)
    if scope.targets != GLOBAL:
        yield from _leftover_cluster_access(member, promoted)
    if not member.is_active:
        return
    due = set(scope.other_targets)
    copied = [grant for grant in copied if grant.item.namespace in due]
    edited = [grant.item for grant in (*copied, *(promoted if scope.targets == GLOBAL else ())) if grant.edited]
    lacks = list(_lost_own_access(member)) or list(_missing_access(member, edited))
    yield from lacks
    if edited := [item for item in edited if not any(item in drift.delete for drift in lacks)]:
        yield _edited(member, edited)
    if copied and scope.targets == GLOBAL:
        places = listed(sorted({grant.item.namespace for grant in copied}))
        message = f"{member.name} keeps its Roles in {places}; they are harmless while it watches all namespaces"
        yield Drift(REDUNDANT_ACCESS.at(member.csv, message))


def _has_been_installed(member: Member) -> bool:
    """Before that, its plan may not have made its Roles yet."""
    phases = {member.phase, *(entry.text("phase") for entry in member.csv.parts("status.conditions"))}
    return not phases.isdisjoint({"InstallReady", "Installing", "Succeeded"})


def _lost_own_access(member: Member) -> Iterator[Drift]:
    scope, csv = member.scope, member.csv
    if not _has_been_installed(member):
        return
    names = {
        account.name
        for account in member.accounts
        if (access := account.access(scope.namespace)).lacking and not access.unseen
    }
    if member.reason == "RequirementsNotMet":
        unmet = (
            requirement
            for requirement in csv.parts("status.requirementStatus")
            if requirement.text("status") != "Present"
        )
        names |= {requirement.text("name") for requirement in unmet if requirement.text("kind") == "ServiceAccount"}
    if names:
        message = (
            f"{csv.name} has lost ServiceAccount {listed(sorted(names))}, or permissions that it was installed with"
        )
        advice = "Only a plan creates these. Restore them, or uninstall it and install it again; its data stays:"
        yield Drift(codes.REQUIREMENTS_NOT_MET.at(csv, message, advice=advice, fix=member.uninstall_command))


def _missing_access(member: Member, edited: Sequence[Obj]) -> Iterator[Drift]:
    scope = member.scope
    places = [""] if scope.targets == GLOBAL else scope.other_targets
    for account in member.accounts if _has_been_installed(member) else ():
        accesses = ((place, account.access(place)) for place in places)
        lacking = {place: access.lacking for place, access in accesses if access.lacking and not access.unseen}
        if not lacking:
            continue
        permissions = listed(map(str, next(iter(lacking.values()))), 3)
        finding = codes.MISSING_ACCESS.at(
            Ref("ServiceAccount", account.name, scope.namespace),
            f"ServiceAccount {account.name} may not {permissions} in {describe_targets(frozenset(lacking))}",
        )
        in_the_way = tuple(item for item in edited if item.namespace in lacking)
        if obstacle := _why_olm_cannot_grant(member, list(lacking), in_the_way):
            yield Drift(replace(finding, advice=f"OLM cannot grant them, because {obstacle}. Settle that first."))
        elif any(item.kind != ROLE.name for item in in_the_way):  # of these, OLM only checks that they exist
            advice = f"{_named(in_the_way)} was edited. Delete it, and OLM makes it anew:"
            yield Drift(replace(finding, advice=advice, fix=scope.command("repair")), member.to_reconcile, in_the_way)
        else:
            yield scope.lagging(codes.MISSING_ACCESS, finding.object, finding.message, member.to_reconcile)


def _why_olm_cannot_grant(member: Member, places: Sequence[str], ours: Sequence[Obj] = ()) -> str:
    """OLM gives up at the first target where it fails, and takes them in no fixed order."""
    scope = member.scope
    if bare := [account.name for account in member.accounts if not _has_source_roles(member, account)]:
        return f"it copies the Role and binding of ServiceAccount {listed(bare)}, which are gone or were cut down"
    if scope.targets != GLOBAL:
        if missing := missing_namespaces(scope.snapshot, scope.targets, scope.namespace):
            return f"the target {listed(missing)} does not exist"
        if blocked := places_in(copy_states(member), CopyState.BLOCKED):
            return f"another CSV has the name {member.name} in {listed(blocked)}"
    for place in places:
        if (squatter := _squatter(member, place)) and squatter not in ours:
            return f"{_named([squatter])} is not its own, and has the name that it needs"
    return ""


def _has_source_roles(member: Member, account: Account) -> bool:
    scope, csv = member.scope, member.csv
    bound = {
        role_of(binding).name for binding in scope.owned(ROLE_BINDING, csv) if account.subject.is_subject_of(binding)
    }
    rules = [rule for role in scope.owned(ROLE, csv) if role.name in bound for rule in role.parts("rules")]
    return all(any(map(permission.is_granted_by, rules)) for permission in account.wanted)


def _squatter(member: Member, place: str) -> Obj:
    scope = member.scope
    for source, wide in ((ROLE, CLUSTER_ROLE), (ROLE_BINDING, CLUSTER_ROLE_BINDING)):
        for original in scope.owned(source, member.csv):
            found = scope.snapshot.list(source if place else wide, place).named(original.name)
            label = COPIED_FROM if place else OWNER_NAMESPACE
            if found and found.labels.get(label) != scope.namespace:
                return found
    return Obj()


def leftover_promotions(member: Member, promoted: Sequence[CopiedAccess]) -> list[CopiedAccess]:
    """A role through which others have permissions too has to stay. Deleting our binding is enough then."""
    ours = [grant.item for grant in promoted]
    return [
        grant
        for grant in promoted
        if grant.item.kind == CLUSTER_ROLE_BINDING.name or not is_bound_by_others(member.scope, grant.item, ours)
    ]


def _leftover_cluster_access(member: Member, promoted: Sequence[CopiedAccess]) -> Iterator[Drift]:
    scope = member.scope
    if not (leftovers := leftover_promotions(member, promoted)):
        return
    items = tuple(grant.item for grant in leftovers)
    if len({grant.item.kind for grant in promoted}) > 1:  # a role or a binding alone grants nothing
        message = f"{member.name} keeps cluster-wide permissions, though its group targets only"
        message += f" {describe_targets(scope.targets)}"
    else:
        message = f"{_named(items)} is left from when {member.name} watched all namespaces"
    finding = LEFTOVER_CLUSTER_ACCESS.at(items[0], message, fix=scope.command("repair"))
    if edited := [grant.item for grant in leftovers if grant.edited]:
        advice = f"{_named(edited)} was edited, so someone may rely on it. If nobody does:"
        yield Drift(replace(finding, advice=advice, fix=_delete_command(scope, items)))
    elif not all(grant.proven for grant in leftovers):
        advice = "The Role or binding that OLM made them from is gone, so it could grant no others. Restore that, then:"
        yield Drift(replace(finding, advice=advice))
    elif reason := _why_it_needs_them(member):
        yield Drift(replace(finding, advice=f"It needs them while {reason}. After that:"))
    else:
        yield Drift(
            replace(finding, advice="Delete them, and OLM grants the permissions in each target:"),
            member.to_reconcile,
            items,
        )


def _why_it_needs_them(member: Member) -> str:
    """Why deleting its promoted permissions now would leave it without any, where it still works."""
    scope = member.scope
    if member.fault or member.is_leaving:
        return "it is being replaced" if member.is_leaving else "OLM fails it, since its pods keep their old targets"
    rolling = any(
        deployment.number("status.replicas") > deployment.number("status.updatedReplicas")
        for deployment in member.deployments
    )
    if not member.is_active or member.old_deployments or rolling:
        return "its pods have not all restarted with the new targets"
    if going := sorted(filter(scope.is_terminating, scope.targets)):
        return f"OLM cannot grant others, because the target {listed(going)} is being deleted"
    obstacle = _why_olm_cannot_grant(member, scope.other_targets)
    return obstacle and f"OLM cannot grant others, because {obstacle}"


def _edited(member: Member, edited: Sequence[Obj]) -> Drift:
    first = [item for item in edited if item.namespace == edited[0].namespace]
    finding = ACCESS_EDITED.at(
        edited[0],
        f"what OLM granted {member.name} differs from its source in {member.scope.namespace}: {_named(edited)}",
        advice="That may be on purpose. If it isn't, delete it, and OLM makes it anew where it is needed:",
        fix=_delete_command(member.scope, first),
    )
    return Drift(finding)


def stale_access_drift(scope: GroupScope, owner: str, copied: Sequence[CopiedAccess]) -> Iterator[Drift]:
    stale = tuple(
        grant.item for grant in copied if not grant.item.deleting and is_left_over(scope, owner, grant.item.namespace)
    )
    if stale:
        why = (
            "which it no longer targets" if scope.members.named(owner) else f"though it is gone from {scope.namespace}"
        )
        message = f"{owner} keeps its Role or binding in {listed(sorted({item.namespace for item in stale}))}, {why}"
        finding = STALE_ACCESS.at(stale[0], message, advice="To delete them now:", fix=scope.command("repair"))
        # They go only with the copied CSV that owns them.
        collected = all(item.parts("metadata.ownerReferences") for item in stale)
        yield Drift(retried_by_olm(finding) if collected else finding, delete=stale)


def _named(items: Sequence[Obj]) -> str:
    return listed(
        (f"{item.kind} {item.name}" + (f" in {item.namespace}" if item.namespace else "") for item in items), 2
    )


def _delete_command(scope: GroupScope, items: Sequence[Obj]) -> ShellCommand:
    names = (f"{item.kind.lower()}/{item.name}" for item in items)
    return scope.origin.kubectl("delete", *names, namespace=items[0].namespace)
