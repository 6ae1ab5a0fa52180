"""A report for people: the verdict, the chain, then each cause with its evidence and fix."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TextIO

from kubectl_plugins.model.report import (
    Component,
    Finding,
    NotChecked,
    Report,
    ResourceReport,
    Severity,
    State,
    members_in,
)
from kubectl_plugins.model.wording import listed, plural
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines, table
from kubectl_plugins.terminal.text import paint, visible, visible_lines

_MARKS = {
    State.READY: ("✔", "green"),
    State.PROGRESSING: ("◎", "cyan"),
    State.NEEDS_APPROVAL: ("!", "yellow"),
    State.UNKNOWN: ("?", "yellow"),
}
_VERDICTS = {
    State.READY: "is ready",
    State.PROGRESSING: "is still progressing",
    State.NEEDS_APPROVAL: "needs approval",
    State.STUCK: "is stuck",
    State.FAILED: "has failed",
    State.UNKNOWN: "is in an unknown state",
    State.REFUSED: "was refused",
}
_SEVERITY_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "cyan"}
_SHORT_KINDS = {"ClusterServiceVersion": "CSV", "CustomResourceDefinition": "CRD", "Rights": "Permissions"}
_GAPS = {
    "NotServed": "not served",
    "NotInDump": "not in the dump",
    "NotFetched": "no answer yet",
    "Skipped": "--no-probe",
}
_WIDEST_TITLE = 56


def mark(state: State, stream: TextIO) -> str:
    return paint(*_MARKS.get(state, ("✗", "red")), stream)


def title(component: Component) -> str:
    return visible(f"{_SHORT_KINDS.get(component.object.kind, component.object.kind)} {component.object.name}").strip()


def headline(report: Report) -> str:
    if report.state is State.READY:
        if isinstance(report, ResourceReport) and report.is_gone:
            return visible(f"{report.name} is gone")
        ready = "ready" if members_in(report) else "is ready"
        return visible(
            " ".join(filter(None, (report.name, report.version, ready, report.namespace and f"in {report.namespace}")))
        )
    why = report.cause.message if report.cause else outstanding(report)
    verdict = "not all ready" if members_in(report) else _VERDICTS[report.state]
    return visible(f"{report.name} {verdict}" + (f": {why}" if why else ""))


def outstanding(report: Report) -> str:
    """The deepest step that isn't done."""
    waiting = [component for component in report.components if component.state is not State.READY]
    deepest = max(waiting, key=lambda component: component.depth, default=None)
    return f"{title(deepest)}: {deepest.message}" if deepest else ""


def report_lines(report: Report, stream: TextIO, *, chain: bool = True, conditions: bool = False) -> list[str]:
    blocks = [[paint(headline(report), "bold", stream)]]
    if chain:
        blocks.append(chain_lines(report.components, stream, conditions=conditions))
    blocks += (finding_lines(finding, stream, titled=finding is not report.cause) for finding in report.findings)
    blocks.append(not_checked_lines(report.not_checked))
    return paragraphs(blocks)


def print_report(report: Report, output: str | None) -> None:
    """The result of a wait, whose steps have been shown already if all went well."""
    if output in DOCUMENT_FORMATS:
        print_document(report.to_dict(), output)
    else:
        print_lines(report_lines(report, sys.stdout, chain=report.state is not State.READY))


def paragraphs(blocks: Iterable[Sequence[str]]) -> list[str]:
    return [line for block in blocks if block for line in ("", *block)][1:]


def chain_lines(components: Sequence[Component], stream: TextIO, *, conditions: bool = False) -> list[str]:
    widths = (2 * component.depth + len(title(component)) for component in components)
    width = max((each for each in widths if each <= _WIDEST_TITLE), default=0)
    lines = []
    for component in components:
        indent = "  " * (component.depth + 1)
        name = title(component).ljust(width - 2 * component.depth)
        lines.append(f"{indent}{mark(component.state, stream)} {name}   {visible(component.message)}".rstrip())
        if conditions:
            lines += (paint(f"{indent}    {visible(line)}", "dim", stream) for line in _details(component))
    return lines


def _details(component: Component) -> list[str]:
    """Where all is well, one line of conditions is enough. Elsewhere each gets its reason and message."""
    if component.state is State.READY:
        lines = [", ".join(f"{condition.type}={condition.status}" for condition in component.conditions)]
    else:
        lines = [
            f"{c.type}={c.status}" + (f" ({c.reason})" if c.reason else "") + (f": {c.message}" if c.message else "")
            for c in component.conditions
        ]
    for event in component.events:
        lines.append(f"Warning {event.reason}{f' ({event.count} times)' if event.count > 1 else ''}: {event.message}")
    return [line for line in lines if line]


def finding_title(finding: Finding, stream: TextIO) -> str:
    severity = paint(f"{finding.severity}:", _SEVERITY_COLOURS[finding.severity], stream)
    return f"{severity} {visible(finding.message)} [{finding.code}]"


def finding_lines(finding: Finding, stream: TextIO, *, titled: bool = True) -> list[str]:
    """Not `titled`, it goes under a headline that has its message already."""
    indent = "  " if titled else ""
    lines = [finding_title(finding, stream)] if titled else []
    if finding.evidence:
        lines += [f"{indent}The cluster says:", *visible_lines(finding.evidence, indent + "  ")]
    return lines + visible_lines(finding.advice, indent) + visible_lines(finding.fix, indent + "  ")


def not_checked_lines(gaps: Iterable[NotChecked]) -> list[str]:
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for gap in gaps:
        places[_GAPS.get(gap.reason, gap.reason.lower()), gap.kind] += filter(None, [gap.namespace])
    by_reason: dict[str, list[str]] = defaultdict(list)
    for (reason, kind), namespaces in places.items():
        by_reason[reason].append(plural(kind) + (f" in {listed(namespaces, 3)}" if namespaces else ""))
    return [visible(f"Not checked: {'; '.join(kinds)} ({reason})") for reason, kinds in by_reason.items()]


def listing_lines(reports: Sequence[Report], *, wide: bool = False, no_headers: bool = False) -> list[str]:
    headers = ["NAMESPACE", "NAME", "VERSION", "CHANNEL", "STATE", "UPGRADE", *(["ENGINE"] * wide), "CAUSE"]
    rows = (
        [r.namespace, r.name, r.version, r.channel, r.state, r.pending_upgrade, *([r.engine] * wide), _why(r, wide)]
        for r in reports
    )
    return table(headers, rows, no_headers=no_headers)


def _why(report: Report, wide: bool) -> str:
    if finding := next(iter(report.findings), None):
        return finding.message if wide else finding.summary
    return outstanding(report) if report.state is not State.READY else ""
