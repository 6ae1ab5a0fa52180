"""What op-groups list prints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from kubectl_plugins.engines.olm.api.kinds import CSV, OPERATOR_GROUP
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL
from kubectl_plugins.engines.olm.groups.reports import Actor, GroupCheckReport, GroupReport
from kubectl_plugins.model.report import NotChecked
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.groups.describe import scope_of
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines, table
from kubectl_plugins.terminal.reports import not_checked_lines
from kubectl_plugins.terminal.text import visible


def print_groups(found: GroupCheckReport, output: str | None, *, no_headers: bool) -> None:
    reports = [report for report in found.groups if report.name or report.problems]
    if output in DOCUMENT_FORMATS:
        print_document(_listing(reports, found.not_checked), output)
    elif output == "name":
        print_lines(visible(f"operatorgroup.{OPERATOR_GROUP.group}/{report.name}") for report in reports if report.name)
    elif reports:
        print_lines(group_table(reports, wide=output == "wide", no_headers=no_headers))
    if not reports:
        narration.note(f"No OperatorGroups found in {scope_of(found)}.")
    narration.lines(not_checked_lines(found.not_checked))


def print_actors(
    actors: Sequence[Actor], gaps: Sequence[NotChecked], namespace: str, output: str | None, *, no_headers: bool
) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(_listing(actors, gaps), output)
    elif output == "name":
        print_lines(visible(f"clusterserviceversion.{CSV.group}/{actor.name}") for actor in actors)
    elif actors:
        print_lines(actor_lines(actors, no_headers=no_headers))
    if not actors:
        narration.note(f"No operator {'is known to act' if gaps else 'acts'} on namespace {namespace}.")
    narration.lines(not_checked_lines(gaps))


def _listing(items: Sequence[GroupReport | Actor], gaps: Sequence[NotChecked]) -> dict[str, Any]:
    return as_list(item.to_dict() for item in items) | {"notChecked": [gap.to_dict() for gap in gaps]}


def group_table(reports: Sequence[GroupReport], *, wide: bool, no_headers: bool) -> list[str]:
    def cell(names: Iterable[str]) -> str:
        names = sorted(names)
        return ",".join(names if wide or len(names) <= 3 else [*names[:2], f"+{len(names) - 2}"])

    headers = ["NAMESPACE", "NAME", "MODE", "TARGETS", "MEMBERS", "PROBLEMS"]
    if wide:
        headers += ["SELECTOR", "CODES"]
    rows = []
    for report in reports:
        targets = "<all>" if report.targets == GLOBAL else cell(report.targets)
        members = cell(member.name for member in report.members)
        problems = f"{len(report.problems)}{'?' if report.not_checked else ''}"
        row = [report.namespace, report.name, report.mode, targets, members, problems]
        if wide:
            row += [report.selector, cell({finding.code for finding in report.problems})]
        rows.append(row)
    return table(headers, rows, no_headers=no_headers)


def actor_lines(actors: Sequence[Actor], *, no_headers: bool) -> list[str]:
    rows = (
        [actor.namespace, actor.name, actor.group, _through(actor), actor.phase, actor.access.value] for actor in actors
    )
    return table(["NAMESPACE", "OPERATOR", "GROUP", "THROUGH", "PHASE", "ACCESS"], rows, no_headers=no_headers)


def _through(actor: Actor) -> str:
    return actor.through
