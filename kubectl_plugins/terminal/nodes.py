"""What op-status --nodes prints: a row for each node, and each blocker once."""

from __future__ import annotations

import sys
from collections import defaultdict

from kubectl_plugins.model.finding import Severity, State
from kubectl_plugins.model.report import Report, members_in
from kubectl_plugins.model.wording import listed
from kubectl_plugins.terminal.output import table
from kubectl_plugins.terminal.reports import cause_in_table, finding_lines, not_checked_lines, paragraphs
from kubectl_plugins.terminal.text import visible

_MOST_WARNINGS = 5


def node_lines(report: Report, *, wide: bool, no_headers: bool) -> list[str]:
    nodes, places = members_in(report), defaultdict(list)
    rows = ([node.name, node.state, node.components[0].message, cause_in_table(node, wide)] for node in nodes)
    blocks = [table(["NODE", "STATE", "PODS", "CAUSE"], rows, no_headers=no_headers) if nodes else []]
    if no_headers:
        return blocks[0]
    for node in nodes:
        for finding in node.findings:
            places[finding.code, finding.object].append(node.name)
    blockers = [finding for finding in report.findings if finding.state is not State.READY]
    warnings = [each for each in report.findings if each.state is State.READY and each.severity is Severity.WARNING]
    for finding in (*blockers, *(warnings if wide else warnings[:_MOST_WARNINGS])):
        title, *rest = finding_lines(finding, sys.stdout)
        where = places[finding.code, finding.object] if finding.state is not State.READY else []
        blocks.append([title, *([visible(f"  It holds up {listed(where)}.")] if where else []), *rest])
    if not wide and warnings[_MOST_WARNINGS:]:
        blocks.append([f"And {len(warnings) - _MOST_WARNINGS} more warnings, which -o wide shows."])
    return paragraphs([*blocks, not_checked_lines(report.not_checked)])
