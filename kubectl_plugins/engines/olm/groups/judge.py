"""Everything that is wrong in one scope: the deepest cause first, once, without its symptoms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_plugins.cluster.kinds import CLUSTER_ROLE
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, describe_targets, status_targets
from kubectl_plugins.engines.olm.groups.access import access_drift, stale_access_drift
from kubectl_plugins.engines.olm.groups.copies import copy_drift, stale_copy_drift
from kubectl_plugins.engines.olm.groups.drift import UNUSED_GROUP_ROLE, Drift
from kubectl_plugins.engines.olm.groups.faults import bad_unpack_annotation, no_group, too_many_groups
from kubectl_plugins.engines.olm.groups.grants import copied_grants
from kubectl_plugins.engines.olm.groups.members import Member
from kubectl_plugins.engines.olm.groups.scope import OWNER, OWNER_KIND, OWNER_NAMESPACE, GroupScope, labelled
from kubectl_plugins.model.finding import Finding, Severity
from kubectl_plugins.model.wording import listed


def drift_of(scope: GroupScope, members: Sequence[Member]) -> list[Drift]:
    if scope.is_terminating(scope.namespace) or not scope.groups.seen:
        return []
    found = list(_group_drift(scope, members))
    copied = copied_grants(scope)
    for member in members:
        found += (*member.drift(), *access_drift(member, copied.get(member.name, ())), *copy_drift(member))
    for owner, grants in sorted(copied.items()):
        found += stale_access_drift(scope, owner, grants)
    found += (*stale_copy_drift(scope), *_unused_group_roles(scope))
    once = {drift.finding: drift for drift in found}  # two members can have one fault
    return sorted(once.values(), key=lambda drift: list(Severity).index(drift.finding.severity))


def _group_drift(scope: GroupScope, members: Sequence[Member]) -> Iterator[Drift]:
    origin, group = scope.origin, scope.group
    faults = list(scope.faults)
    if len(scope.groups) > 1:
        faults.append(too_many_groups(origin, scope.groups.items))
    elif not group and (members or scope.snapshot.list(SUBSCRIPTION, scope.namespace, metadata_only=True)):
        last_targets = next((member.told for member in members if member.told), None)
        faults.append(no_group(origin, scope.namespace, last_targets=last_targets))
    yield from (Drift(fault if scope.works else _with_consequence(fault, members)) for fault in faults)
    if unparsable := bad_unpack_annotation(origin, group):
        yield Drift(unparsable)
    if scope.works and not scope.is_current:
        yield scope.lagging(codes.TARGETS_OUT_OF_DATE, group, _lag_in_words(scope), [group])


def _with_consequence(fault: Finding, members: Sequence[Member]) -> Finding:
    """A broken group stops no operator, and takes no permissions away."""
    running = [member for member in members if member.told and member.deployments]
    if not running:
        return fault
    names = listed(member.name for member in running)
    targets = describe_targets(running[0].told or frozenset())
    keep = "keeps" if len(running) == 1 else "keep"
    return replace(fault, message=f"{fault.message}; meanwhile {names} {keep} acting on {targets}")


def _lag_in_words(scope: GroupScope) -> str:
    known = status_targets(scope.group)
    start = f"OLM has not noticed that OperatorGroup {scope.group.name}"
    if not known or GLOBAL in (known, scope.targets):
        return f"{start} targets {describe_targets(scope.targets)}"
    changes = (("now targets", scope.targets - known), ("no longer targets", known - scope.targets))
    return f"{start} " + ", and ".join(f"{verb} {listed(sorted(names))}" for verb, names in changes if names)


def _unused_group_roles(scope: GroupScope) -> Iterator[Drift]:
    """They are neither copies nor promotions, and someone may have bound them, so repair leaves them."""
    unused = [
        role
        for role in scope.snapshot.list(CLUSTER_ROLE, labels=labelled(OWNER_NAMESPACE, scope.namespace))
        if role.labels.get(OWNER_KIND) == OPERATOR_GROUP.name
        and not (scope.groups.named(role.labels.get(OWNER, "")) and role.name.startswith("olm.og."))
    ]
    if unused:
        names = [role.name for role in unused]
        finding = UNUSED_GROUP_ROLE.at(
            unused[0],
            f"OLM made ClusterRole {listed(names, 1)} for a group in {scope.namespace}, and no longer keeps it",
            advice="Unless you have bound them to someone:",
            fix=scope.origin.kubectl("delete", "clusterrole", *names),
        )
        yield Drift(finding)
