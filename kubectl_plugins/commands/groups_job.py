"""What op-groups list, describe and check do once their flags are parsed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from kubectl_plugins.cluster.gathering import Source
from kubectl_plugins.commands import options
from kubectl_plugins.engines.olm.groups.checking import check_groups, describe_group, operators_acting_on
from kubectl_plugins.engines.olm.groups.reports import Actor, GroupReport
from kubectl_plugins.engines.olm.kinds import CSV, OPERATOR_GROUP
from kubectl_plugins.plans.report import NotChecked, State
from kubectl_plugins.terminal import groups, narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.reports import not_checked_lines
from kubectl_plugins.terminal.text import visible


def run_list(
    *, all_namespaces: bool, for_namespace: str | None, dumps: Sequence[str], output: str | None, no_headers: bool
) -> int:
    source = options.source(dumps)
    if for_namespace:
        return _list_actors(source, for_namespace, output, no_headers)
    found = check_groups(source, all_namespaces=all_namespaces)
    reports = [report for report in found.groups if report.name or report.problems]
    if output in DOCUMENT_FORMATS:
        print_document(_listing(reports, found.not_checked), output)
    elif output == "name":
        print_lines(visible(f"operatorgroup.{OPERATOR_GROUP.group}/{each.name}") for each in reports if each.name)
    elif reports:
        print_lines(groups.listing_lines(reports, wide=output == "wide", no_headers=no_headers))
    if not reports:
        narration.note(f"No OperatorGroups found in {groups.scope_of(found)}.")
    _admit(found.not_checked)
    return 0


def _list_actors(source: Source, namespace: str, output: str | None, no_headers: bool) -> int:
    actors, gaps = operators_acting_on(source, namespace)
    if output in DOCUMENT_FORMATS:
        print_document(_listing(actors, gaps), output)
    elif output == "name":
        print_lines(visible(f"clusterserviceversion.{CSV.group}/{actor.name}") for actor in actors)
    elif actors:
        print_lines(groups.actor_lines(actors, no_headers=no_headers))
    if not actors:
        narration.note(f"No operator {'is known to act' if gaps else 'acts'} on namespace {namespace}.")
    _admit(gaps)
    return 0


def _listing(items: Sequence[GroupReport | Actor], gaps: Sequence[NotChecked]) -> dict[str, Any]:
    return as_list(item.to_dict() for item in items) | {"notChecked": [gap.to_dict() for gap in gaps]}


def _admit(gaps: Sequence[NotChecked]) -> None:
    for line in not_checked_lines(gaps):
        narration.note(line)


def run_describe(*, name: str | None, dumps: Sequence[str], output: str | None) -> int:
    report = describe_group(options.source(dumps), name)
    if output in DOCUMENT_FORMATS:
        print_document(report.to_dict(), output)
    else:
        print_lines(groups.description_lines(report))
    return 0


def run_check(
    *, all_namespaces: bool, deep: bool, allow_partial: bool, dumps: Sequence[str], output: str | None
) -> int:
    report = check_groups(options.source(dumps), all_namespaces=all_namespaces, deep=deep)
    if output in DOCUMENT_FORMATS:
        print_document(report.to_dict(), output)
    else:
        print_lines(groups.check_lines(report))
    if report.problems:
        return State.STUCK.exit_code
    if report.not_checked and not allow_partial:
        narration.failure("some checks could not run", "To accept that, add --allow-partial.")
        return State.UNKNOWN.exit_code
    return 0
