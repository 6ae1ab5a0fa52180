"""`check_groups`, `describe_group` and who acts on a namespace. None of them writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.csvs import originals
from kubectl_plugins.engines.olm.groups.describing import actors_on, group_reports, in_detail
from kubectl_plugins.engines.olm.groups.home import (
    Home,
    home_names,
    is_namespace_name,
    must_list_groups,
    usual_queries,
)
from kubectl_plugins.engines.olm.groups.reports import Actor, CheckReport, GroupReport
from kubectl_plugins.engines.olm.kinds import OPERATOR_GROUP
from kubectl_plugins.errors import Error, InvalidRequest, NotFound
from kubectl_plugins.plans.causes import listed
from kubectl_plugins.plans.report import NotChecked, not_checked

T = TypeVar("T")
_MOST_HOMES_ASKED_ALONE = 32


def check_groups(
    cluster: Source, *, namespace: str | None = None, all_namespaces: bool = False, deep: bool = False
) -> CheckReport:
    """Every fault and drift that stems from one namespace's group, or from any. `deep` compares copies' bodies.

    The report is `ok` if every check ran and none found a warning or an error.
    """
    scope = None if all_namespaces else valid_namespace(namespace or cluster.namespace) or None
    return _survey(cluster, lambda seen: judge_groups(seen, scope, deep=deep), scope, deep=deep)


def describe_group(cluster: Source, name: str | None = None, *, namespace: str | None = None) -> GroupReport:
    """The report on one OperatorGroup, by default the namespace's. Raises NotFound if there is none."""
    scope = valid_namespace(namespace or cluster.namespace) or None
    return _survey(cluster, lambda seen: judge_group(seen, name, scope), scope)


def operators_acting_on(cluster: Source, namespace: str) -> tuple[list[Actor], tuple[NotChecked, ...]]:
    def judge(snapshot: Snapshot) -> tuple[list[Actor], tuple[NotChecked, ...]]:
        if not snapshot.list(OPERATOR_GROUP).seen:
            must_list_groups(snapshot, namespace)
        _must_exist(snapshot, namespace)
        return list(actors_on(snapshot, namespace)), not_checked(snapshot)

    valid_namespace(namespace)
    return _survey(cluster, judge, None)


def _survey(cluster: Source, judge: Callable[[Snapshot], T], scope: str | None, *, deep: bool = False) -> T:
    # To list the original CSVs of all namespaces, the server decodes every copy once more. That takes far longer
    # than asking the few namespaces that have operators.
    most_narrow = {} if scope else {"most_narrow": _MOST_HOMES_ASKED_ALONE}
    return gather(cluster, judge, expecting=usual_queries(scope, deep=deep), **most_narrow)


def valid_namespace(name: str) -> str:
    """It is empty for a dump that was given no -n."""
    if name and not is_namespace_name(name):
        raise InvalidRequest(f'"{name}" cannot be the name of a namespace', fix="Use lower-case letters, digits and -.")
    return name


def judge_groups(snapshot: Snapshot, namespace: str | None, *, deep: bool = False) -> CheckReport:
    must_list_groups(snapshot, namespace)
    search = snapshot.branch()
    homes = [Home(snapshot, name, deep=deep) for name in ([namespace] if namespace else home_names(search))]
    reports = tuple(report for home in homes for report in group_reports(home))
    if namespace and not reports:
        _must_exist(snapshot, namespace)  # a misspelt -n must not pass for a clean namespace
    gaps = {*not_checked(search), *(gap for home in homes for gap in home.not_checked)}
    return CheckReport(snapshot.origin.context, namespace, reports, _widest(gaps))


def _widest(gaps: set[NotChecked]) -> tuple[NotChecked, ...]:
    """A kind that is unseen across the cluster needs no mention for each namespace."""
    return tuple(sorted(g for g in gaps if not (g.namespace and NotChecked(g.kind, "", g.reason) in gaps)))


def _must_exist(snapshot: Snapshot, namespace: str) -> None:
    if snapshot.list(NAMESPACE, name=namespace, metadata_only=True).absent:
        fix = f"To see them all: {snapshot.origin.kubectl('get', 'namespaces')}"
        raise NotFound(f'there is no namespace "{namespace}"', fix=fix)


def judge_group(snapshot: Snapshot, name: str | None, namespace: str | None) -> GroupReport:
    home = Home(snapshot, namespace or _only_home(snapshot, name))
    group = choose_group(snapshot, name, home.namespace, or_none=True)
    for report in group_reports(home):
        if report.name == group.name:
            return in_detail(home, report)
    raise no_such_group(snapshot, None, home.namespace)


def _only_home(snapshot: Snapshot, name: str | None) -> str:
    """For a dump, which has no namespace of its own. A cluster's stock groups have no members, and don't count."""
    groups = [g for g in must_list_groups(snapshot, None) if name in (None, g.name) and is_namespace_name(g.namespace)]
    homes = sorted({g.namespace for g in groups if originals(snapshot, g.namespace)} or {g.namespace for g in groups})
    if len(homes) > 1:
        raise Error(f"there are such groups in {listed(homes)}", fix="Choose one with -n.")
    if not homes:
        raise NotFound("there is no OperatorGroup" + (f' "{name}"' if name else ""), fix="Name a namespace with -n.")
    return homes[0]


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
