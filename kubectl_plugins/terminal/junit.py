"""Verdicts as JUnit XML, which CI systems show: a suite for each context, and a case for each operator or resource."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import click

from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.fleet import FleetReport
from kubectl_plugins.model.operand import Impact, Operand
from kubectl_plugins.model.report import Component, Report, members_in
from kubectl_plugins.model.wording import counted
from kubectl_plugins.terminal.output import print_lines
from kubectl_plugins.terminal.reports import finding_lines, report_lines, title
from kubectl_plugins.terminal.text import visible

Result = Literal["passed", "failure", "error", "skipped"]
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


class JUnitCase(NamedTuple):
    context: str
    namespace: str
    name: str
    result: Result
    kind: str  # of failure: a finding's code, or else the state
    lines: Sequence[str]  # the first is its message


def to_junit(result: FleetReport | Report | Iterable[Report]) -> str:
    """A report, a list of them, or a fleet's, as JUnit XML."""
    if isinstance(result, FleetReport):
        return as_xml(cases_of_fleet(result))
    reports = (members_in(result) or [result]) if isinstance(result, Report) else result
    return as_xml(case for report in reports for case in (case_of(report), *cases_after_change(report)))


def print_junit(cases: Iterable[JUnitCase]) -> None:
    print_lines([as_xml(cases)])


def case_of(report: Report, *, under_way: bool = False, lines: Sequence[str] = ()) -> JUnitCase:
    """One that is `under_way` was not waited for."""
    result = "skipped" if under_way and report.state is not State.READY else _result(report.state)
    kind = report.cause.code if report.cause else str(report.state)
    lines = lines or report_lines(report, sys.stdout)
    return JUnitCase(report.context, report.namespace, report.name or "cluster", result, kind, lines)


def cases_after_change(report: Report) -> list[JUnitCase]:
    """One for each of its resources, and one for the rollback."""
    results: dict[Impact, Result] = {
        Impact.BROKEN: "failure",
        Impact.RESTARTING: "failure",
        Impact.BROKEN_BEFORE: "skipped",
    }
    cases = []
    for each in report.after_change:
        name, impact = f"{each.object.kind} {each.object.name}", each.impact
        lines = [f"{impact}: {each.restarted_pods} of {counted(each.pods, 'Pod')} restarted"]
        cases.append(
            JUnitCase(report.context, each.object.namespace, name, results.get(impact, "passed"), str(impact), lines)
        )
    return cases + ([case_of(report.rollback)._replace(name=f"rollback of {report.name}")] if report.rollback else [])


def cases_of_summary(summary: Report) -> list[JUnitCase]:
    """Its members, and the summary itself where they don't account for its state."""
    members = members_in(summary)
    is_explained = members and any(member.state is summary.state for member in members)
    return [*map(case_of, members), *([] if is_explained else [case_of(summary)])]


def case_of_finding(context: str, finding: Finding) -> JUnitCase:
    subject, lines = finding.object, [finding.message, *finding_lines(finding, sys.stdout, titled=False)]
    name = f"{subject.kind} {subject.name}".strip()
    return JUnitCase(context, subject.namespace, name, _result(finding.state), finding.code, lines)


def case_of_component(report: Report, component: Component) -> JUnitCase:
    own = (finding for finding in report.findings if component.object.name in finding.message)
    lines = [component.message, *(line for finding in own for line in finding_lines(finding, sys.stdout))]
    state, namespace = component.state, component.object.namespace
    return JUnitCase(report.context, namespace, title(component), _result(state), str(state), lines)


def case_of_operand(context: str, operand: Operand) -> JUnitCase:
    """Many kinds have no status, which is no error."""
    result = "skipped" if operand.state is State.UNKNOWN else _result(operand.state)
    name = f"{operand.object.kind} {operand.object.name}"
    return JUnitCase(context, operand.object.namespace, name, result, str(operand.state), [operand.message])


def case_of_error(command: str, message: str, fix: str) -> JUnitCase:
    return JUnitCase("", "", command, "error", "Error", [*message.splitlines(), *fix.splitlines()])


def cases_of_fleet(fleet: FleetReport) -> list[JUnitCase]:
    if not fleet.of_operands:
        return [case_of(report) for report in fleet.reports]
    unseen = [case_of(report) for cluster in fleet.clusters for report in cluster.stand_ins]
    return unseen + [
        case_of_operand(cluster.context, operand) for cluster in fleet.clusters for operand in cluster.operands
    ]


def _result(state: State) -> Result:
    if state is State.READY:
        return "passed"
    return "error" if state is State.UNKNOWN else "failure"


def as_xml(cases: Iterable[JUnitCase]) -> str:
    cases = list(cases)
    root = ElementTree.Element("testsuites", name="kubectl-op", attrib=_counts(cases))
    suites: dict[str, list[JUnitCase]] = {}
    for case in cases:
        suites.setdefault(case.context or "kubectl-op", []).append(case)
    for name, members in (suites or {"kubectl-op": []}).items():
        suite = ElementTree.SubElement(root, "testsuite", name=_text(name), attrib=_counts(members))
        suite.extend(map(_element, members))
    ElementTree.indent(root)
    # In ASCII, which no console's encoding can spoil.
    body: bytes = ElementTree.tostring(root, encoding="us-ascii")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body.decode()}'


def _counts(cases: Sequence[JUnitCase]) -> dict[str, str]:
    results = Counter(case.result for case in cases)
    counts = {"tests": len(cases), "failures": results["failure"], "errors": results["error"]}
    return {name: str(count) for name, count in (counts | {"skipped": results["skipped"]}).items()}


def _element(case: JUnitCase) -> ElementTree.Element:
    place = ".".join(filter(None, [case.context, case.namespace])) or "kubectl-op"
    element = ElementTree.Element("testcase", classname=_text(place), name=_text(case.name))
    lines = [_text(click.unstyle(line)) for line in case.lines] or [""]
    if case.result == "passed":
        detail = ElementTree.SubElement(element, "system-out")
    elif case.result == "skipped":
        detail = ElementTree.SubElement(element, "skipped", message=lines[0])
    else:
        detail = ElementTree.SubElement(element, case.result, message=lines[0], type=case.kind)
    detail.text = "\n".join(lines)
    return element


def _text(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", visible(text))
