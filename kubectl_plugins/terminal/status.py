"""What op-status prints."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kubectl_plugins.actions.status.search import Operators, Search
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.report import NodeReport, NodesReport, Report, Summary, members_in, verdict_fields
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.problems import operand_lines, problem_lines
from kubectl_plugins.terminal.reports import (
    finding_lines,
    headline,
    listing_lines,
    not_checked_lines,
    paragraphs,
    print_report,
    report_lines,
    say_how_to_resume,
)
from kubectl_plugins.terminal.text import visible

if TYPE_CHECKING:
    from kubectl_plugins.actions.status.operands import Operands
    from kubectl_plugins.engines.api.export import Export
    from kubectl_plugins.model.operand import Operand

_MOST_RESOURCES = 20


class StatusView(NamedTuple):
    output: str | None
    no_headers: bool

    def show_one(self, report: Report) -> None:
        if self.output in DOCUMENT_FORMATS:
            print_document(report.to_dict(), self.output)
        elif self.output == "junit":
            from kubectl_plugins.terminal.junit import cases_of_summary, print_junit

            print_junit(cases_of_summary(report))
        else:
            print_lines(self.lines_of_one(report))

    def show_waited(self, report: Report, search: Search, origin: Origin) -> None:
        if self.output == "junit" or isinstance(report, NodesReport):
            self.show_one(report)
        elif search.name or self.output not in (*DOCUMENT_FORMATS, "name"):
            print_report(report, self.output)
        else:
            self.show_all(Operators(members_in(report), report.not_checked), search)
        say_how_to_resume(report, search.resume_command(origin))

    def show_operands(self, found: Operands) -> None:
        if self.output in DOCUMENT_FORMATS:
            print_document(
                as_list(operand.to_dict() for operand in found) | verdict_fields((), found.not_checked), self.output
            )
        elif self.output == "name":
            print_lines(operand_names(found.items))
        elif self.output == "junit":
            from kubectl_plugins.terminal.junit import case_of_operand, print_junit

            print_junit(case_of_operand(found.operator.context, operand) for operand in found)
        elif found:
            many, wide = isinstance(found.operator, Summary), self.output == "wide"
            print_lines(operand_lines(found.items, with_operators=many, wide=wide, no_headers=self.no_headers))
        if not found:
            narration.note(f"No resources of {found.operator.name} found.")
        if found.operator.state is not State.READY:
            narration.warning(headline(found.operator))
        narration.lines(not_checked_lines(found.not_checked))

    def show_export(self, exported: Export) -> None:
        from kubectl_plugins.actions.status.export import as_manifests

        if self.output == "json":
            print_document(as_list(exported.objects), self.output, show_secrets=True)  # `export` has checked them
        else:
            print_lines(as_manifests(exported).splitlines())
        narration.lines(line for finding in exported.findings for line in finding_lines(finding, sys.stderr))
        if not (exported.objects or exported.values):
            narration.note("There is nothing to export.")

    def lines_of_one(self, report: Report) -> list[str]:
        if isinstance(report, NodesReport) and self.output != "name":
            from kubectl_plugins.terminal.nodes import node_lines

            return node_lines(report, wide=self.output == "wide", no_headers=self.no_headers)
        return (
            operator_names(report.members if isinstance(report, NodesReport) else [report])
            if self.output == "name"
            else report_lines(report, sys.stdout, conditions=True, wide=self.output == "wide")
        )

    def lines_of_all(self, reports: Sequence[Report], *, keeps_columns: bool = False) -> list[str]:
        if self.output == "name" or not reports:
            return operator_names(reports)
        return listing_lines(
            reports, wide=self.output == "wide", no_headers=self.no_headers, keeps_columns=keeps_columns
        )

    def _beneath(self, found: Operators) -> list[list[str]]:
        if self.output == "name" or self.no_headers:
            return []
        wide, nearby = self.output == "wide", sorted(found.nearby, key=lambda operand: operand.urgency)
        shown = nearby if wide else nearby[:_MOST_RESOURCES]
        resources = operand_lines(shown, with_operators=True, wide=wide, no_headers=False) if shown else []
        if rest := len(nearby) - len(shown):
            resources.append(f"And {rest} more, which --operands shows.")
        return [resources, problem_lines(found.problems, wide=wide)]

    def show_all(self, found: Operators, search: Search) -> None:
        unseen = sorted({*found.not_checked, *found.resources_not_checked})
        gaps = sorted({*unseen, *(gap for report in found for gap in report.not_checked)})
        if self.output in DOCUMENT_FORMATS:
            listing = as_list(report.to_dict() for report in found)
            listing["resources"] = [operand.to_dict() for operand in found.resources]
            listing["problems"] = [problem.to_dict() for problem in found.problems]
            print_document(listing | verdict_fields(found.findings, unseen), self.output)
        elif self.output == "junit":
            from kubectl_plugins.terminal.junit import to_junit

            print_lines([to_junit(found)])
        else:
            print_lines(paragraphs([self.lines_of_all(found), *self._beneath(found)]))
        is_empty = not (found or found.nearby)
        if is_empty and found.may_hide_some:
            narration.note(f"Cannot tell whether {search.scope} has operators: not all that shows them can be listed.")
        elif is_empty:
            narration.note(f"No operators found in {search.scope}.")
        narration.lines(line for finding in found.findings for line in finding_lines(finding, sys.stderr))
        for line in not_checked_lines(gaps):
            narration.note(line)


def operator_names(reports: Sequence[Report]) -> list[str]:
    return [
        visible(f"node/{each.name}" if isinstance(each, NodeReport) else f"{each.name}.{each.namespace}")
        for each in reports
    ]


def operand_names(operands: Sequence[Operand]) -> list[str]:
    return [
        visible(f"{operand.object.kind.lower()}.{operand.api_version.partition('/')[0]}/{operand.object.name}")
        for operand in operands
    ]
