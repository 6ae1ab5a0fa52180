"""What op-install --diff prints: the worst first, and one screen for an ordinary upgrade."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence

from kubectl_plugins.model.diff import Affected, Diff, Difference, FieldChange
from kubectl_plugins.model.finding import Finding, Severity
from kubectl_plugins.model.wording import counted, listed, shortened
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.reports import finding_lines, paragraphs
from kubectl_plugins.terminal.text import paint, visible

_MOST_LINES = 5
_VERDICTS = {
    "Safe": "is safe",
    "NoChange": "has nothing to change",
    "WillFail": "would fail",
    "LosesData": "would lose data",
    "AbandonsResources": "would abandon resources",
    "Unknown": "cannot be called safe, since not all of it can be seen",
}
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_COLOURS = {"added": "green", "removed": "red", "changed": "yellow"}
_LONGEST_FIELD = 600
_HEADINGS = {
    "permission": "Permissions",
    "operator": "Other operators in the plan",
    "crd": "CRDs",
    "api": "APIs",
    "drift": "Drift, from the release to the cluster",
}


def print_diff(diff: Diff, output: str | None) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(diff.to_dict(), output)
    else:
        print_diffs([diff], output)


def print_diffs(diffs: Sequence[Diff], output: str | None) -> None:
    if output in DOCUMENT_FORMATS:
        print_document(as_list(diff.to_dict() for diff in diffs), output)
    elif output == "junit":
        from kubectl_plugins.terminal.junit import case_of, print_junit

        print_junit(case_of(diff, lines=diff_lines(diff)) for diff in diffs)
    else:
        print_lines(paragraphs(map(diff_lines, diffs)))


def diff_lines(diff: Diff) -> list[str]:
    versions = " → ".join(dict.fromkeys(filter(None, [diff.version, diff.target_version])))
    name = diff.name if diff.namespace else f"applying the {diff.name}"
    title = " ".join(filter(None, [name, versions, diff.namespace and f"in {diff.namespace}", _VERDICTS[diff.verdict]]))
    warnings = sum(finding.severity is Severity.WARNING for finding in diff.findings)
    if warnings and diff.verdict == "Safe":
        title += f", with {counted(warnings, 'warning')}"
    blocks = [
        [paint(visible(title), "bold", sys.stdout)],
        *(_finding(finding, diff.affected) for finding in diff.findings),
    ]
    changes: list[str] = []
    for area in dict.fromkeys([*_HEADINGS, *(difference.area for difference in diff.differences)]):
        of_area = [difference for difference in diff.differences if difference.area == area]
        if lines := _objects(of_area, diff) if area in ("object", "drift") else _differences(of_area):
            changes += [f"{_HEADINGS.get(area, f'{area.title()}s')}:", *lines]
    return paragraphs([*blocks, changes])


def _finding(finding: Finding, affected: Sequence[Affected]) -> list[str]:
    title, *rest = finding_lines(finding, sys.stdout)
    resources = (
        resource
        for resource in affected
        if (resource.code, resource.kind.resource) == (finding.code, finding.object.name)
    )
    fields = {resource.object: listed(map(" ".join, resource.fields.items()), 3) for resource in resources}
    lines = [f"    {ref.namespace and f'{ref.namespace}/'}{ref.name}: {words}" for ref, words in fields.items()]
    return [title, *_capped(list(map(visible, lines)), _MOST_LINES, "    "), *rest]


def _differences(differences: list[Difference]) -> list[str]:
    """No CRD and no dangerous permission is left out."""
    differences = sorted(differences, key=lambda difference: (not difference.dangerous, difference.change != "added"))
    lines = [_difference_line(difference) for difference in differences]
    return _capped(lines, max(_MOST_LINES, sum(each.dangerous or each.area == "crd" for each in differences)), "  ")


def _objects(differences: list[Difference], diff: Diff) -> list[str]:
    """Each that is changed or removed is shown, since those are what a review is about."""
    added = [difference for difference in differences if difference.change == "added"]
    lines = _differences(added)
    has_permissions = any(difference.area == "permission" for difference in diff.differences)
    for difference in (difference for difference in differences if difference.change != "added"):
        is_role = difference.area == "object" and difference.subject.startswith(("Role ", "ClusterRole "))
        fields = (
            each for each in difference.fields if not (has_permissions and is_role and each.path.startswith("rules"))
        )
        lines += [_difference_line(difference), *map(_field_line, fields)]
    return lines


def _field_line(change: FieldChange) -> str:
    line = shortened(_short_digests(str(change)), _LONGEST_FIELD)
    return "      " + paint(visible(f"{_SIGNS[change.change]} {line}"), _COLOURS[change.change], sys.stdout)


def _difference_line(difference: Difference) -> str:
    detail = f": {_short_digests(difference.detail)}" if difference.detail else ""
    line = visible(f"  {_SIGNS[difference.change]} {difference.subject}{detail}")
    if difference.effect:
        line += paint(f" ({difference.effect.value})", "bold", sys.stdout)
    if difference.dangerous:
        line += paint(" (dangerous)", "red", sys.stdout)
    return line


def _short_digests(text: str) -> str:
    return re.sub(r"(@sha256:\w{12})\w{52}", r"\1…", text)


def _capped(lines: list[str], most: int, indent: str) -> list[str]:
    return (
        lines
        if len(lines) <= most + 1
        else [*lines[:most], f"{indent}and {len(lines) - most} more, which -o json lists"]
    )
