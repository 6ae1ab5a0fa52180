"""What op-status prints."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from kubectl_plugins.actions.status.search import Operators, Search
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.model.report import Report, State, Summary, members_in, verdict_fields
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines, table
from kubectl_plugins.terminal.reports import (
    finding_lines,
    headline,
    listing_lines,
    not_checked_lines,
    print_report,
    report_lines,
    say_how_to_resume,
)
from kubectl_plugins.terminal.text import visible

if TYPE_CHECKING:
    from kubectl_plugins.actions.status.operands import Operands
    from kubectl_plugins.engines.api.export import Export
    from kubectl_plugins.model.operand import Operand

LISTING_NOTE = "A listing reads no logs and calls no webhooks. For the full check, name an operator."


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
        if self.output == "junit":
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
            rows = [
                [operand.object.namespace, operand.object.kind, operand.object.name, operand.state, operand.message]
                for operand in found
            ]
            headers = ["NAMESPACE", "KIND", "NAME", "STATE", "REASON"]
            if isinstance(found.operator, Summary):
                headers.insert(3, "OPERATOR")
                rows = [[*row[:3], operand.operator, *row[3:]] for row, operand in zip(rows, found, strict=True)]
            print_lines(table(headers, rows, no_headers=self.no_headers))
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
        if not exported.objects:
            narration.note("There is nothing to export.")

    def lines_of_one(self, report: Report) -> list[str]:
        return (
            operator_names([report])
            if self.output == "name"
            else report_lines(report, sys.stdout, conditions=True, wide=self.output == "wide")
        )

    def lines_of_all(self, reports: Sequence[Report]) -> list[str]:
        if self.output == "name" or not reports:
            return operator_names(reports)
        return listing_lines(reports, wide=self.output == "wide", no_headers=self.no_headers)

    def show_all(self, found: Operators, search: Search) -> None:
        gaps = sorted({*found.not_checked, *(gap for report in found for gap in report.not_checked)})
        if self.output in DOCUMENT_FORMATS:
            listing = as_list(report.to_dict() for report in found)
            print_document(listing | verdict_fields(found.findings, found.not_checked), self.output)
        elif self.output == "junit":
            from kubectl_plugins.terminal.junit import to_junit

            print_lines([to_junit(found)])
        else:
            print_lines(self.lines_of_all(found))
        if not found and found.may_hide_some:
            narration.note(f"Cannot tell whether {search.scope} has operators: not all that shows them can be listed.")
        elif not found:
            narration.note(f"No operators found in {search.scope}.")
        elif not search.waiting and self.output in (None, "wide") and not self.no_headers:
            narration.note(LISTING_NOTE)
        narration.lines(line for finding in found.findings for line in finding_lines(finding, sys.stderr))
        for line in not_checked_lines(gaps):
            narration.note(line)


def operator_names(reports: Sequence[Report]) -> list[str]:
    return [visible(f"{report.name}.{report.namespace}") for report in reports]


def operand_names(operands: Sequence[Operand]) -> list[str]:
    return [
        visible(f"{operand.object.kind.lower()}.{operand.api_version.partition('/')[0]}/{operand.object.name}")
        for operand in operands
    ]
