"""op-groups' list, describe and check. None of them writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from kubectl_plugins.cluster.gathering import Source, gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.kinds import OPERATOR_GROUP
from kubectl_plugins.engines.olm.groups.check import judge_group, judge_groups, must_exist, valid_namespace
from kubectl_plugins.engines.olm.groups.describe import actors_on
from kubectl_plugins.engines.olm.groups.reports import Actor, GroupCheckReport, GroupReport
from kubectl_plugins.engines.olm.groups.scope import must_list_groups, usual_queries
from kubectl_plugins.model.report import NotChecked, not_checked

T = TypeVar("T")
_MOST_NAMESPACES_ASKED_ALONE = 32


def check_groups(
    cluster: Source, *, namespace: str | None = None, all_namespaces: bool = False, deep: bool = False
) -> GroupCheckReport:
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
    """The operators that act on a namespace, and what could not be checked."""

    def judge(snapshot: Snapshot) -> tuple[list[Actor], tuple[NotChecked, ...]]:
        if not snapshot.list(OPERATOR_GROUP).seen:
            must_list_groups(snapshot, namespace)
        must_exist(snapshot, namespace)
        return list(actors_on(snapshot, namespace)), not_checked(snapshot)

    valid_namespace(namespace)
    return _survey(cluster, judge, None)


def _survey(cluster: Source, judge: Callable[[Snapshot], T], scope: str | None, *, deep: bool = False) -> T:
    # To list the original CSVs of all namespaces, the server decodes every copy once more. That takes far longer
    # than asking the few namespaces that have operators.
    most_narrow: dict[str, Any] = {} if scope else {"most_narrow": _MOST_NAMESPACES_ASKED_ALONE}
    return gather(cluster, judge, expecting=usual_queries(scope, deep=deep), **most_narrow)
