"""What op-dev --check prints: each finding with its smallest case, and then how far the checks got."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Iterator

from kubectl_plugins.dev.check.cases import Check, Symptom
from kubectl_plugins.dev.check.options import ACCEPTED
from kubectl_plugins.dev.check.result import CheckReport, Coverage
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.wording import counted, listed, shortened
from kubectl_plugins.support.durations import format_duration
from kubectl_plugins.support.yaml_writing import to_yaml
from kubectl_plugins.terminal.junit import JUnitCase, Result, print_junit
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines
from kubectl_plugins.terminal.reports import mark, paragraphs
from kubectl_plugins.terminal.text import paint, visible

_NO_POD = "No Pod ran: Pods were only marked ready, Jobs complete and claims bound."
_MOST_DETAILS, _LONGEST_DETAIL = 14, 300


def print_check_report(report: CheckReport, output: str | None) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(report.to_dict(), output)
    elif output == "junit":
        print_junit(_cases(report))
    else:
        shown = [*report.with_severity("bug"), *report.with_severity("warning")]
        blocks = [_finding(report, finding) for finding in shown]
        blocks += [_unconfirmed(report), _checks(report), *map(_coverage, report.coverage.values()), _ending(report)]
        print_lines(paragraphs(blocks))


def _finding(report: CheckReport, finding: Symptom) -> list[str]:
    label = paint(f"{report.severity(finding)}:", "yellow" if finding.is_warning else "red", sys.stdout)
    lines = [shortened(line, _LONGEST_DETAIL) for line in finding.details]
    if len(lines) > _MOST_DETAILS:
        lines[_MOST_DETAILS - 1 : -1] = [f"  and {len(lines) - _MOST_DETAILS} more lines, which -o json has"]
    if case := finding.case and finding.case.shared:
        lines += ["The resource:", *_yaml(case.resource)]
        if case.companions:
            lines.append(f"Beside it: {listed(f'{other.kind} {other.name}' for other in case.companions)}")
        if case.edited:
            changes = list(difflib.unified_diff(_yaml(case.resource), _yaml(case.edited), n=2, lineterm=""))
            lines += ["The edit:", *(line for line in changes[2:] if not line.startswith("@@"))]
        lines += ["To replay it:", f"  {report.commands[finding.id]}"]
    lines.append(f"Its id: {finding.id}")
    return [f"{label} {visible(finding.message)}", *(f"  {visible(line)}" for line in lines)]


def _yaml(document: object) -> list[str]:
    return [f"  {line}" for line in to_yaml(document).splitlines()]


def _unconfirmed(report: CheckReport) -> list[str]:
    if not report.unconfirmed:
        return []
    heading = f"There was no time to confirm {counted(len(report.unconfirmed), 'suspect')}, which may be nothing:"
    return [heading, visible(f"  {listed((suspect.id for suspect in report.unconfirmed), 5)}")]


def _checks(report: CheckReport) -> list[str]:
    lines = []
    for check in report.checks:
        bugs, warnings = (
            sum(finding.check is check for finding in report.with_severity(severity)) for severity in ("bug", "warning")
        )
        counts = ((report.cases[check], "case"), (bugs, "bug"), (warnings, "warning"))
        said = ", ".join(counted(count, noun) for count, noun in counts if count) or "not checked"
        is_open = not report.cases[check] or any(suspect.check is check for suspect in report.unconfirmed)
        state = State.STUCK if bugs else State.NEEDS_APPROVAL if warnings else State.UNKNOWN if is_open else State.READY
        lines.append(f"{mark(state, sys.stdout)} {check.value}: {said}")
    return lines


def _coverage(coverage: Coverage) -> list[str]:
    line = f"{coverage.kind}, from {listed(coverage.samples)}"
    lines = []
    if coverage.planned:
        line += f": {len(coverage.covered)} of {counted(len(coverage.planned), 'field')} covered"
        line += f", of which {len(coverage.effective)} reached a child by themselves" if coverage.effective else ""
        for title, fields in (
            ("Covered", coverage.covered),
            ("Refused by the server", coverage.refused - coverage.covered),
            ("Not covered", coverage.planned - coverage.covered - coverage.refused),
        ):
            if fields:
                lines.append(f"  {title}: {listed(sorted(fields, key=lambda name: (name.count('.'), name)), 6)}")
    lines += (f"  It stopped early with {why}" for why in coverage.stopped_early)
    return [visible(line) for line in (line, *lines)]


def _ending(report: CheckReport) -> list[str]:
    bugs, accepted = report.with_severity("bug"), report.with_severity("accepted")
    verdict = f"Found {counted(len(bugs), 'bug')}" if bugs else "Found no bug"
    if report.is_interrupted:
        verdict += " before it was interrupted,"
    elif report.doubt and not bugs:
        verdict = f"Cannot tell, since {report.doubt}. {verdict}"
    besides = f", besides {len(accepted)} accepted" if accepted else ""
    verdict += f" in {format_duration(report.seconds)}{besides}, with seed {report.seed}."
    covered, fields = report.fields_covered
    if fields:
        verdict += f" Covered {covered} of {counted(fields, 'field')}."
    how_to_accept = [f"To accept a bug, add a line to {ACCEPTED} with its id, a colon and your reason."] if bugs else []
    return [_NO_POD, *how_to_accept, paint(verdict, "bold", sys.stdout)]


def _cases(report: CheckReport) -> Iterator[JUnitCase]:
    def case(check: Check, name: str, result: Result, lines: list[str]) -> JUnitCase:
        return JUnitCase("op-dev", check.name.lower(), name, result, check.name.lower(), lines)

    if report.exit_code == 4 and report.cases:
        yield JUnitCase("op-dev", "coverage", "It checked enough", "error", "coverage", [report.doubt])
    for check in report.checks:
        findings = [finding for finding in report.findings if finding.check is check]
        for finding in findings:
            is_bug = report.severity(finding) == "bug"
            yield case(check, finding.id, "failure" if is_bug else "skipped", _finding(report, finding))
        for suspect in (suspect for suspect in report.unconfirmed if suspect.check is check):
            result: Result = "skipped" if suspect.is_warning else "error"
            yield case(check, suspect.id, result, [f"There was no time to confirm this: {suspect.message}"])
        if not findings:
            count = report.cases[check]
            result = "passed" if count else "skipped" if report.cases else "error"
            yield case(check, check.value, result, [counted(count, "case"), _NO_POD])
