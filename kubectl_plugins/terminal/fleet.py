"""What op-status prints for many clusters: the troubled rows first, and like rows folded."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_plugins.model.codes import CLUSTER_PENDING, EXPECTATION_UNKNOWN, UNEXPECTED_VERSION
from kubectl_plugins.model.finding import WORST_FIRST, Finding, Ref, State
from kubectl_plugins.model.fleet import FleetReport
from kubectl_plugins.model.identity import FleetOperator, version_of
from kubectl_plugins.model.report import Component, Report, Summary
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.support.versions import is_newer, parse_version
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines, table
from kubectl_plugins.terminal.problems import operand_cells, problem_lines
from kubectl_plugins.terminal.progress import Canvas
from kubectl_plugins.terminal.reports import (
    cause_in_table,
    finding_lines,
    listing_lines,
    not_checked_lines,
    paragraphs,
    report_lines,
)
from kubectl_plugins.terminal.status import operand_names, operator_names
from kubectl_plugins.terminal.text import paint, takes_escapes, visible

_MOST_EXPLAINED = 5
_MOST_NAMED = 3
_WHOLE_CLUSTER = "(cluster)"


class _Row(NamedTuple):
    name: str
    drift: str
    reports: list[Report]  # which all say the same

    @property
    def contexts(self) -> str:
        names = list(dict.fromkeys(report.context for report in self.reports))
        if len(names) == 1:
            return names[0]
        needs_a_look = self.drift or self.reports[0].state is not State.READY or self.reports[0].findings
        return counted(len(names), "cluster") + (f": {listed(names, _MOST_NAMED)}" if needs_a_look else "")


class FleetView(NamedTuple):
    output: str | None
    no_headers: bool
    is_fleet: bool  # and not one cluster with --expect

    def show(self, fleet: FleetReport) -> None:
        if self.output in DOCUMENT_FORMATS:
            print_document(fleet.to_dict(), self.output)
        elif self.output == "junit":
            from kubectl_plugins.terminal.junit import cases_of_fleet, print_junit

            print_junit(cases_of_fleet(fleet))
        elif self.output == "prometheus":
            from kubectl_plugins.terminal.metrics import to_prometheus

            sys.stdout.buffer.write(to_prometheus(fleet).encode())
        elif self._explains(fleet):
            print_lines(paragraphs([self.lines(fleet), *self._explanations(fleet)]))
        else:
            print_lines(paragraphs([self.lines(fleet), *self._problems(fleet)]))
        narration.lines(self._notes(fleet))

    def lines(self, fleet: FleetReport) -> list[str]:
        wide = self.output == "wide"
        if self.output == "name":
            return [f"{visible(context)} {name}" if self.is_fleet else name for context, name in _names(fleet)]
        if fleet.of_operands:
            return _operand_lines(fleet, self.no_headers)
        if not fleet.reports:
            return []
        if not self.is_fleet:
            reports = [replace(report, name=report.name or _WHOLE_CLUSTER) for report in fleet.reports]
            return listing_lines(reports, wide=wide, no_headers=self.no_headers)
        headers = ["NAME", "CONTEXT", "NAMESPACE", "STATE", "VERSION", "DRIFT", *(["ENGINE"] if wide else []), "CAUSE"]
        return table(headers, (_cells(row, wide) for row in _rows(fleet, fold=not wide)), no_headers=self.no_headers)

    def _problems(self, fleet: FleetReport) -> Iterator[list[str]]:
        if self.output == "name" or self.no_headers or fleet.of_operands:
            return
        troubled, wide = [cluster for cluster in fleet.clusters if cluster.problems], self.output == "wide"
        for cluster in troubled if wide else troubled[:_MOST_NAMED]:
            yield problem_lines(cluster.problems, wide=wide, context=cluster.context if self.is_fleet else "")
        if not wide and troubled[_MOST_NAMED:]:
            yield [f"And problems in {counted(len(troubled) - _MOST_NAMED, 'more cluster')}, which -o wide shows."]

    def _explains(self, fleet: FleetReport) -> bool:
        return not fleet.is_listing and self.output in (None, "wide")

    def _explanations(self, fleet: FleetReport) -> Iterator[list[str]]:
        """One of each kind of trouble comes before a second of any, and each has the fix for its own cluster."""
        rows = [row.reports for row in _rows(fleet, fold=True) if row.reports[0].state is not State.READY]
        troubled = [*(reports[0] for reports in rows), *(report for reports in rows for report in reports[1:])]
        shown = troubled if self.output == "wide" else troubled[:_MOST_EXPLAINED]
        for report in shown:
            if report.engine or report.components:
                first, *rest = report_lines(report, sys.stdout, chain=False)
            else:
                first = paint(visible(report.findings[0].message), "bold", sys.stdout)
                rest = finding_lines(report.findings[0], sys.stdout, titled=False)
            yield [f"{self._label(report.context)}{first}", *rest]
        if len(shown) < len(troubled):
            yield [f"And {len(troubled) - len(shown)} more, which -o wide explains."]

    def _notes(self, fleet: FleetReport) -> Iterator[str]:
        for context, finding in _besides_the_table(fleet):
            if finding.state is State.READY or not self._explains(fleet):
                first, *rest = finding_lines(finding, sys.stderr)
                yield from (f"{self._label(context)}{first}", *rest)
        if empty := [cluster.context for cluster in fleet.clusters if not cluster.reports]:
            yield visible(f"No operators found in {listed(empty)}." if self.is_fleet else "No operators found.")
        contexts: dict[str, list[str]] = {}
        for cluster in fleet.clusters:
            for line in not_checked_lines(cluster.all_not_checked):
                contexts.setdefault(line, []).append(cluster.context)
        yield from (f"{self._label(listed(names, _MOST_NAMED))}{line}" for line, names in contexts.items())

    def _label(self, context: str) -> str:
        return f"{visible(context)}: " if self.is_fleet and context else ""


def _besides_the_table(fleet: FleetReport) -> Iterator[tuple[str, Finding]]:
    """What decides a listing's exit code, and what is about no operator. Each comes with its context."""
    for cluster in fleet.clusters:
        yield from ((cluster.context, finding) for finding in cluster.findings)
        for report in cluster.operators:
            for finding in report.findings:
                if finding.code in (UNEXPECTED_VERSION.code, EXPECTATION_UNKNOWN.code):
                    yield cluster.context, replace(finding, message=f"{report.name}: {finding.message}")
    yield from (("", finding) for finding in fleet.findings)


def _rows(fleet: FleetReport, *, fold: bool) -> list[_Row]:
    about_clusters = FleetOperator(tuple(report for report in fleet.reports if not report.name))
    rows: dict[object, _Row] = {}
    for number, operator in enumerate([about_clusters, *fleet.operators]):
        if operator.reports:
            name, newest, has_drift = operator.name or _WHOLE_CLUSTER, operator.newest, len(operator.versions) > 1
            for report in operator.reports:
                version = version_of(report)
                key = (number, report.state, version, cause_in_table(report, wide=False)) if fold else id(report)
                drift = _drift(version, newest) if has_drift else ""
                rows.setdefault(key, _Row(name if fold else report.name or name, drift, [])).reports.append(report)
    # Among the healthy ones, an operator's rows stay together, so that its versions can be compared.
    return sorted(rows.values(), key=lambda row: WORST_FIRST.index(row.reports[0].state))


def _drift(version: str, newest: str) -> str:
    if is_newer(newest, version):
        return f"behind {newest}"
    return "" if not version or parse_version(version) else "differs"


def _cells(row: _Row, wide: bool) -> list[object]:
    first = row.reports[0]
    namespaces = listed(dict.fromkeys(filter(None, (report.namespace for report in row.reports))), 2)
    engine = [first.engine] if wide else []
    return [
        row.name,
        row.contexts,
        namespaces,
        first.state,
        version_of(first),
        row.drift,
        *engine,
        cause_in_table(first, wide),
    ]


def _names(fleet: FleetReport) -> Iterator[tuple[str, str]]:
    for cluster in fleet.clusters:
        names = operand_names(cluster.operands) if fleet.of_operands else operator_names(cluster.operators)
        yield from ((cluster.context, name) for name in names)


def _operand_lines(fleet: FleetReport, no_headers: bool) -> list[str]:
    rows: list[Sequence[object]] = [
        [report.context, "", "", "", report.name or _WHOLE_CLUSTER, report.state, cause_in_table(report, wide=False)]
        for cluster in fleet.clusters
        for report in cluster.stand_ins
    ]
    operands = [(cluster.context, operand) for cluster in fleet.clusters for operand in cluster.operands]
    for context, operand in sorted(operands, key=lambda pair: pair[1].urgency):
        rows.append([context, *operand_cells(operand, with_operator=True, wide=False)])
    headers = ["CONTEXT", "NAMESPACE", "KIND", "NAME", "OPERATOR", "STATE", "REASON"]
    return table(headers, rows, no_headers=no_headers) if rows else []


def as_progress(fleet: FleetReport) -> Report:
    """A step for each cluster, for the live view of a wait."""
    steps = []
    for cluster in fleet.clusters:
        gravest = min(cluster.reports, key=lambda report: WORST_FIRST.index(report.state), default=None)
        if gravest and gravest.state is not State.READY:
            message = ": ".join(filter(None, [gravest.name, cause_in_table(gravest, wide=True)]))
        else:
            message = f"{counted(len(cluster.operators), 'operator')} ready"
        steps.append(Component(Ref("Context", cluster.context), cluster.state, message))
    return Summary(
        "", counted(len(steps), "cluster"), "", "", fleet.state, components=tuple(steps), members=tuple(fleet.reports)
    )


class FleetWatchView:
    """Redraws on a terminal. Elsewhere it adds a row for each change."""

    def __init__(self, view: FleetView) -> None:
        self._view = view
        redraws = takes_escapes(sys.stdout) and view.output not in DOCUMENT_FORMATS
        self._canvas = Canvas(sys.stdout) if redraws else None
        self._shown: FleetReport | None = None
        self._lines: set[tuple[str, ...]] = set()

    def show(self, fleet: FleetReport) -> None:
        if not self._canvas:
            answered = (
                cluster
                for cluster in fleet.clusters
                if not any(finding.code == CLUSTER_PENDING.code for finding in cluster.findings)
            )
            fleet = replace(fleet, clusters=tuple(answered))
        if fleet == self._shown or not fleet.clusters:
            return
        self._shown, view = fleet, self._view
        if view.output in DOCUMENT_FORMATS:
            print_lines(["---"] if view.output == "yaml" else [])
            print_document(fleet.to_dict(), view.output)
        elif self._canvas:
            self._canvas.draw(view.lines(fleet) or ["No operators yet."])
        else:
            # Unfolded, since a row for nine clusters would not say which of them has changed.
            lines = view._replace(output=view.output or "wide").lines(fleet)
            print_lines(line for line in lines if tuple(line.split()) not in self._lines)
            self._lines = {tuple(line.split()) for line in lines}
