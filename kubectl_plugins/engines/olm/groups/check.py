"""Judges one group, or all of them. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.names import is_namespace_name
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import originals
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP
from kubectl_plugins.engines.olm.groups.describe import group_reports, in_detail
from kubectl_plugins.engines.olm.groups.reports import GroupCheckReport, GroupReport
from kubectl_plugins.engines.olm.groups.scope import GroupScope, must_list_groups, scope_namespaces
from kubectl_plugins.model.report import NotChecked, not_checked
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import Error, InvalidRequest, NotFound


def valid_namespace(name: str) -> str:
    """It is empty for a dump that was given no -n."""
    if name and not is_namespace_name(name):
        raise InvalidRequest(f'"{name}" cannot be the name of a namespace', fix="Use lower-case letters, digits and -.")
    return name


def judge_groups(snapshot: Snapshot, namespace: str | None, *, deep: bool = False) -> GroupCheckReport:
    must_list_groups(snapshot, namespace)
    search = snapshot.branch()
    scopes = [
        GroupScope(snapshot, name, deep=deep) for name in ([namespace] if namespace else scope_namespaces(search))
    ]
    reports = tuple(report for scope in scopes for report in group_reports(scope))
    if namespace and not reports:
        must_exist(snapshot, namespace)  # a misspelt -n must not pass for a clean namespace
    gaps = {*not_checked(search), *(gap for scope in scopes for gap in scope.not_checked)}
    return GroupCheckReport(snapshot.origin.context, namespace, reports, _widest(gaps))


def _widest(gaps: set[NotChecked]) -> tuple[NotChecked, ...]:
    """A kind that is unseen across the cluster needs no mention for each namespace."""
    return tuple(sorted(gap for gap in gaps if not (gap.namespace and NotChecked(gap.kind, "", gap.reason) in gaps)))


def must_exist(snapshot: Snapshot, namespace: str) -> None:
    if snapshot.list(NAMESPACE, name=namespace, metadata_only=True).absent:
        fix = f"To see them all: {snapshot.origin.kubectl('get', 'namespaces')}"
        raise NotFound(f'there is no namespace "{namespace}"', fix=fix)


def judge_group(snapshot: Snapshot, name: str | None, namespace: str | None) -> GroupReport:
    scope = GroupScope(snapshot, namespace or _only_namespace(snapshot, name))
    group = choose_group(snapshot, name, scope.namespace, or_none=True)
    for report in group_reports(scope):
        if report.name == group.name:
            return in_detail(scope, report)
    raise no_such_group(snapshot, None, scope.namespace)


def _only_namespace(snapshot: Snapshot, name: str | None) -> str:
    """For a dump, which has no namespace of its own. A cluster's stock groups have no members, and don't count."""
    groups = [
        group
        for group in must_list_groups(snapshot, None)
        if name in (None, group.name) and is_namespace_name(group.namespace)
    ]
    scopes = sorted(
        {group.namespace for group in groups if originals(snapshot, group.namespace)}
        or {group.namespace for group in groups}
    )
    if len(scopes) > 1:
        raise Error(f"there are such groups in {listed(scopes)}", fix="Choose one with -n.")
    if not scopes:
        raise NotFound("there is no OperatorGroup" + (f' "{name}"' if name else ""), fix="Name a namespace with -n.")
    return scopes[0]


def choose_group(snapshot: Snapshot, name: str | None, namespace: str, *, or_none: bool = False) -> Obj:
    """The group of that name, or else the namespace's. With `or_none`, having none or several is no error."""
    groups = must_list_groups(snapshot, namespace)
    if name is None and len(groups) > 1 and not or_none:
        names = listed(sorted(group.name for group in groups))
        raise Error(f"namespace {namespace} has {len(groups)} OperatorGroups: {names}", fix="Name the one you mean.")
    group = groups.first if name is None else groups.named(name)
    if group or (or_none and name is None):
        return group
    raise no_such_group(snapshot, name, namespace)


def no_such_group(snapshot: Snapshot, name: str | None, namespace: str) -> NotFound:
    others = listed(sorted(group.name for group in snapshot.list(OPERATOR_GROUP, namespace)))
    fix = f"It has {others}." if others else f"To list them all: {snapshot.origin.plugin('op-groups', 'list', '-A')}"
    return NotFound(f"namespace {namespace} has no OperatorGroup" + ("" if name is None else f' "{name}"'), fix=fix)
