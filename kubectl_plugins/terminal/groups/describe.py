"""What op-groups describe and check print."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, Targets, describe_targets
from kubectl_plugins.engines.olm.groups.reports import GroupCheckReport, GroupReport, MemberReport, Permissions
from kubectl_plugins.model.finding import Finding, Severity, State
from kubectl_plugins.model.report import NotChecked
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines, table
from kubectl_plugins.terminal.reports import finding_lines, not_checked_lines, paragraphs
from kubectl_plugins.terminal.text import paint, visible

_MOST_ROWS = 20
_MOST_COLUMNS = 3


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def field_lines(*pairs: tuple[str, str]) -> list[str]:
    return [visible(f"{label + ':':<20}{value}") for label, value in pairs if value]


def _some(names: Iterable[str], most: int = 8) -> str:
    return listed(sorted(names), most)


def _title(report: GroupReport) -> str:
    return f"OperatorGroup {report.namespace}/{report.name}" if report.name else f"Namespace {report.namespace}"


def _verdict(subject: str, problems: Sequence[Finding], gaps: Sequence[NotChecked]) -> str:
    words = counted(len(problems), "problem") if problems else "no problem found"
    return paint(visible(f"{subject}: {words}{', but some checks could not run' if gaps else ''}"), "bold", sys.stdout)


def findings_lines(findings: Sequence[Finding]) -> list[str]:
    """Apart: what takes someone, and what only takes time."""
    sections: dict[str, list[str]] = {
        "OLM will not repair:": [],
        "OLM will repair by itself, within about 5 minutes:": [],
        "Harmless:": [],
    }
    lasting, passing, harmless = sections.values()
    for finding in findings:
        if finding.severity is Severity.INFO:
            section = harmless
        elif finding.retried:
            section = passing
        else:
            section = lasting
        section += finding_lines(finding, sys.stdout)
    return [line for heading, lines in sections.items() if lines for line in (heading, *indented(lines))]


def scope_of(report: GroupCheckReport) -> str:
    return f"namespace {report.namespace}" if report.namespace else "any namespace"


def print_description(report: GroupReport, output: str | None) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(report.to_dict(), output)
    else:
        print_lines(description_lines(report))


def print_check(report: GroupCheckReport, state: State, output: str | None) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(report.to_dict(), output)
    else:
        print_lines(check_lines(report))
    if state is State.UNKNOWN:
        narration.failure("some checks could not run", "To accept that, add --allow-partial.")


def check_lines(report: GroupCheckReport) -> list[str]:
    count = counted(sum(1 for group in report.groups if group.name), "OperatorGroup")
    where = (f" in {report.namespace}" if report.namespace else "") + (report.context and f", context {report.context}")
    homes = {group.namespace: group for group in reversed(report.groups) if group.findings}
    blocks = ([visible(_title(group)), *indented(findings_lines(group.findings))] for _, group in sorted(homes.items()))
    verdict = _verdict(count + where, report.problems, report.not_checked)
    return paragraphs([[verdict], *blocks, not_checked_lines(report.not_checked)])


def description_lines(report: GroupReport) -> list[str]:
    choice = {"list": "a list", "selector": f"the selector {report.selector}", "all": "nothing: it targets all"}
    ignored = f" (its selector {report.selector} is ignored)" if report.chosen_by == "list" and report.selector else ""
    fields = field_lines(
        ("Context", report.context),
        ("Targets chosen by", choice.get(report.chosen_by, "") + ignored),
        ("Install mode", report.mode),
        ("Targets by spec", _counted_targets(report.targets)),
        ("Targets in status", _against(report.status_targets, report.targets)),
        ("Service account", report.service_account or "<none>: OLM installs with its own permissions"),
        ("Provided APIs", (_some(report.provided_apis) or "<none>") + (" (static)" if report.static_apis else "")),
        ("Overlaps", _overlaps(report)),
    )
    return paragraphs(
        [
            [_verdict(_title(report), report.problems, report.not_checked)],
            findings_lines(report.findings),
            fields if report.name else [],
            ["Members:", *indented(_member_lines(report))] if report.members else field_lines(("Members", "<none>")),
            ["Copies and access:", *indented(_matrix_lines(report.members))] if report.members else [],
            not_checked_lines(report.not_checked),
        ]
    )


def _counted_targets(targets: Targets) -> str:
    return describe_targets(targets) + (f" ({len(targets)} in all)" if len(targets) > 8 else "")


def _against(status: Targets, spec: Targets) -> str:
    if status == spec:
        return "the same"
    if not status or GLOBAL in (status, spec):
        return _counted_targets(status)
    differences = (("lacks", spec - status), ("still has", status - spec))
    return "; ".join(f"{words} {_some(names)}" for words, names in differences if names)


def _overlaps(report: GroupReport) -> str:
    if report.overlaps is None:
        return "<unknown>"
    described = []
    for overlap in sorted(report.overlaps, key=lambda overlap: not overlap.shared_apis):
        shared = f"also provides {listed(overlap.shared_apis)}" if overlap.shared_apis else "no API shared"
        described.append(f"{overlap.namespace}/{overlap.name} ({shared})")
    return listed(described) or "<none>"


def _member_lines(report: GroupReport) -> list[str]:
    rows = []
    for member in report.members:
        phase = member.phase
        if phase in ("Failed", "Pending") and member.reason:
            phase += f" ({member.reason})"
        if member.modes_lacking:
            install_mode = f"lacks {', '.join(member.modes_lacking)}"
        elif report.targets:
            install_mode = "fits"
        else:
            install_mode = ""
        rows.append([member.name, phase, install_mode, ",".join(member.accounts)])
    return table(["OPERATOR", "PHASE", "INSTALL MODE", "ACCOUNTS"], rows)


def _matrix_lines(members: Sequence[MemberReport]) -> list[str]:
    """Namespaces down and operators across. A long one shows counts, and then only the unusual rows."""
    places = list(members[0].namespaces)
    lines: list[str] = []
    if len(places) > _MOST_ROWS:
        lines += table(["OPERATOR", "COPIES", "ACCESS"], map(_counts, members))
        usual = len(places)
        places = [place for place in places if not all(member.namespaces[place].is_usual for member in members)]
        lines.append(f"{usual - len(places)} of {usual} namespaces are as they should be.")
    for start in range(0, len(members), _MOST_COLUMNS):
        some = members[start : start + _MOST_COLUMNS]
        rows = [[place, *(_cell(member, place) for member in some)] for place in places[:_MOST_ROWS]]
        cluster_wide = [member.cluster_wide_access or Permissions.UNKNOWN for member in some]
        rows.append(["(cluster-wide)", *(f"access {access.value}" for access in cluster_wide)])
        lines += table(["NAMESPACE", *(visible(member.name) for member in some)], rows)
    if len(places) > _MOST_ROWS:
        lines.append(f"… and {len(places) - _MOST_ROWS} more exceptions; -o json has them all.")
    return lines


def _cell(member: MemberReport, place: str) -> str:
    cell = member.namespaces[place]
    return f"{'' if cell.copy.value == 'original' else 'copy '}{cell.copy.value}, access {cell.access.value}"


def _counts(member: MemberReport) -> list[str]:
    cells = member.namespaces.values()
    tallies = Counter(cell.copy.value for cell in cells), Counter(cell.access.value for cell in cells)
    return [member.name, *(", ".join(f"{count} {word}" for word, count in tally.most_common()) for tally in tallies)]
