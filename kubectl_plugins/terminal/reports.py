"""A report for people: the verdict, the chain, then each cause with its evidence and fix."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TextIO

from kubectl_plugins.cluster.queries import Gap
from kubectl_plugins.health.codes import NO_DEPLOYMENTS
from kubectl_plugins.model.finding import Finding, Ref, SaidBy, Severity, State
from kubectl_plugins.model.operand import AfterChange, Impact
from kubectl_plugins.model.report import Component, ManagedBy, NotChecked, Report, ResourceReport, Summary, members_in
from kubectl_plugins.model.wording import counted, listed, plural
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines, table
from kubectl_plugins.terminal.text import paint, visible, visible_lines
from kubectl_plugins.terminal.tree import folded_tree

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
_SHORT_KINDS = {"ClusterServiceVersion": "CSV", "CustomResourceDefinition": "CRD"}
_GAPS = {
    "NotInDump": "not in the dump",
    "NotFetched": "no answer yet",
    "Skipped": "--no-probe",
}
_IMPACTS = {
    Impact.BROKEN: "Broken",
    Impact.RESTARTING: "Still restarting",
    Impact.RESTARTED: "Restarted",
    Impact.UPDATED: "Updated, with no restart yet",
    Impact.GONE: "Gone",
    Impact.BROKEN_BEFORE: "Broken before",
    Impact.UNTOUCHED: "Not touched",
}
_FOLDED_KINDS = ("CustomResourceDefinition", "Pod", "APIService")
_WIDEST_TITLE, _NARROWEST_TITLE, _ROOM_FOR_STATUS = 56, 20, 28


def mark(state: State, stream: TextIO) -> str:
    return paint(*_MARKS.get(state, ("✗", "red")), stream)


def title(component: Component) -> str:
    return visible(f"{_short(component.object.kind)} {component.object.name}").strip()


def headline(report: Report) -> str:
    if report.state is State.READY:
        if isinstance(report, ResourceReport) and report.is_gone:
            return visible(f"{report.name} is gone")
        ready = "ready" if members_in(report) else "is ready"
        return visible(
            " ".join(filter(None, (report.name, report.version, ready, report.namespace and f"in {report.namespace}")))
        )
    why = report.cause.message if report.cause else outstanding(report)
    if isinstance(report, Summary) and not report.members and why:
        return visible(why)
    verdict = "not all ready" if len(members_in(report)) > 1 else _VERDICTS[report.state]
    return visible(f"{report.name or 'the cluster'} {verdict}" + (f": {why}" if why else ""))


def outstanding(report: Report) -> str:
    step = report.outstanding
    return f"{title(step)}: {step.message}" if step else ""


def report_lines(
    report: Report, stream: TextIO, *, chain: bool = True, conditions: bool = False, wide: bool = False
) -> list[str]:
    """`conditions` adds those that explain trouble. `wide` has them all, and folds nothing."""
    blocks = [[paint(headline(report), "bold", stream)]]
    if chain:
        components = report.components if wide else folded(report.components)
        shown = [component for component in components if wide or (conditions and component.state is not State.READY)]
        quoted = "" if wide else "\n".join(finding.evidence for finding in report.findings)
        blocks.append(chain_lines(components, stream, detailed=shown, quoted=quoted))
    said = ""
    for finding in report.findings:
        blocks.append(finding_lines(finding, stream, titled=finding is not report.cause, said=said))
        said += finding.evidence
    if chain:
        blocks.append([_owner_line(owner) for owner in (report.owners if wide else report.owners[:1])])
    if report.resources and chain:
        blocks.append([f"Its resources: {report.resources}"])
    blocks += [after_change_lines(report), not_checked_lines(report.not_checked)]
    if report.rollback:
        first, *rest = report_lines(report.rollback, stream, chain=False)
        blocks.append([f"{'Rolled back' if report.rollback.changed else 'Not rolled back'}: {first}", *rest])
    return paragraphs(blocks)


def after_change_lines(report: Report) -> list[str]:
    lines = []
    for impact, heading in _IMPACTS.items():
        if titles := [_with_pods(each) for each in report.after_change if each.impact is impact]:
            lines.append(visible(f"{heading}: {listed(titles, 3 if impact is Impact.UNTOUCHED else 20)}"))
    return lines


def _with_pods(resource: AfterChange) -> str:
    restarted = f" ({resource.restarted_pods} of {counted(resource.pods, 'Pod')} restarted)"
    return resource.title + (restarted if resource.restarted_pods and resource.impact is not Impact.BROKEN else "")


def _owner_line(owner: ManagedBy) -> str:
    name = "/".join(filter(None, [owner.object.namespace, owner.object.name]))
    where = owner.where if owner.is_confirmed else "by its mark alone; it may be in another cluster"
    return visible(f"{owner.tool}: {owner.object.kind} {name}" + (where and f" ({where})"))


def print_report(report: Report, output: str | None) -> None:
    """The result of a wait, whose steps have been shown already if all went well."""
    if output in DOCUMENT_FORMATS:
        print_document(report.to_dict(), output)
    else:
        print_lines(report_lines(report, sys.stdout, chain=report.state is not State.READY))


def as_under_way(report: Report) -> Report:
    """For a command that exits 0 without waiting. What is wrong just now may pass."""
    return replace(
        report,
        state=State.READY if report.state is State.READY else State.PROGRESSING,
        findings=tuple(map(as_passing, report.findings)),
    )


def as_passing(finding: Finding) -> Finding:
    """Only what ends a command is shown as an error."""
    return replace(finding, severity=Severity.WARNING) if finding.severity is Severity.ERROR else finding


def say_how_to_resume(report: Report, command: str) -> None:
    """No wait can change a final failure, or give a package a workload."""
    has_no_workload = any(finding.code == NO_DEPLOYMENTS.code for finding in report.findings)
    if report.state not in (State.READY, State.FAILED, State.REFUSED) and not has_no_workload:
        needs_someone = report.state in (State.STUCK, State.NEEDS_APPROVAL)
        narration.note("After that, to wait again:" if needs_someone else "To resume waiting:")
        narration.note(f"  {command}")


def paragraphs(blocks: Iterable[Sequence[str]]) -> list[str]:
    return [line for block in blocks if block for line in ("", *block)][1:]


def folded(components: Sequence[Component]) -> list[Component]:
    """Healthy siblings that say the same become one step, such as `13 CRDs`."""
    components = folded_tree(components)
    groups: dict[object, list[Component]] = {}
    parents: list[int] = []
    for index, component in enumerate(components):
        parents[component.depth :] = [index]
        is_leaf = index + 1 == len(components) or components[index + 1].depth <= component.depth
        may_fold = (
            is_leaf
            and component.state is State.READY
            and component.object.kind in _FOLDED_KINDS
            and not component.is_owned
        )
        key = (*parents[:-1], component.object.kind, component.message) if may_fold else index
        groups.setdefault(key, []).append(component)
    return [
        replace(first, object=Ref(counted(len(rest) + 1, _short(first.object.kind)), "")) if rest else first
        for first, *rest in groups.values()
    ]


def chain_lines(
    components: Sequence[Component],
    stream: TextIO,
    *,
    detailed: Sequence[Component] = (),
    columns: int | None = None,
    quoted: str = "",
) -> list[str]:
    """Within `columns`, a name gives way to its status. What is `quoted` further down is left out."""
    widest = _WIDEST_TITLE if columns is None else max(_NARROWEST_TITLE, min(_WIDEST_TITLE, columns - _ROOM_FOR_STATUS))
    names = [
        title(component) if columns is None else _shortened(title(component), widest - 2 * component.depth)
        for component in components
    ]
    widths = (2 * component.depth + len(name) for component, name in zip(components, names, strict=True))
    width = max((needed for needed in widths if needed <= widest), default=0)
    lines = []
    for component, name in zip(components, names, strict=True):
        indent = "  " * (component.depth + 1)
        padded = name.ljust(width - 2 * component.depth)
        lines.append(f"{indent}{mark(component.state, stream)} {padded}   {visible(component.message)}".rstrip())
        if component in detailed:
            lines += (
                paint(line, "dim", stream)
                for detail in _details(component, quoted)
                for line in visible_lines(detail, f"{indent}    ")
            )
    return lines


def _shortened(name: str, most: int) -> str:
    """In the middle, since a Pod's name differs from the next at its end."""
    most = max(most, 12)
    return name if len(name) <= most else f"{name[: most - 6]}…{name[-5:]}"


def _short(kind: str) -> str:
    return _SHORT_KINDS.get(kind, kind)


def _details(component: Component, quoted: str) -> list[str]:
    """Where all is well, one line of conditions is enough. Elsewhere each gets its reason and message."""
    if component.state is State.READY:
        lines = [", ".join(f"{condition.type}={condition.status}" for condition in component.conditions)]
    else:
        lines = [
            condition.type
            + (f"={condition.status}" if condition.status else "")  # Argo CD's have none
            + (f" ({condition.reason})" if condition.reason else "")
            + (f": {condition.message}" if condition.message.strip() not in quoted else "")
            for condition in component.conditions
        ]
    for event in component.events:
        times = f" ({event.count} times)" if event.count > 1 else ""
        first_paragraph = event.message.strip().partition("\n\n")[0]  # Flux appends a whole log
        lines.append(f"Warning {event.reason}{times}" + ("" if first_paragraph in quoted else f": {first_paragraph}"))
    return [line for line in lines if line]


def finding_title(finding: Finding, stream: TextIO) -> str:
    severity = paint(f"{finding.severity}:", _SEVERITY_COLOURS[finding.severity], stream)
    return f"{severity} {visible(finding.message)} [{finding.code}]"


def finding_lines(finding: Finding, stream: TextIO, *, titled: bool = True, said: str = "") -> list[str]:
    """Not `titled`, it goes under a headline that has its message already. What was `said` is not quoted again."""
    indent = "  " if titled else ""
    lines = [finding_title(finding, stream)] if titled else []
    if finding.evidence and finding.evidence not in finding.message and finding.evidence not in said:
        speaker = finding.facts.program if isinstance(finding.facts, SaidBy) else "The cluster"
        lines += [f"{indent}{speaker} says:", *visible_lines(finding.evidence, indent + "  ")]
    return lines + visible_lines(finding.advice, indent) + visible_lines(finding.fix, indent + "  ")


def not_checked_lines(gaps: Iterable[NotChecked]) -> list[str]:
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for gap in gaps:
        if gap.reason != Gap.NOT_SERVED:  # what isn't there needs no check
            places[_GAPS.get(gap.reason, gap.reason.lower()), gap.kind] += filter(None, [gap.namespace])
    by_reason: dict[str, list[str]] = defaultdict(list)
    for (reason, kind), namespaces in places.items():
        by_reason[reason].append(plural(kind) + (f" in {listed(namespaces, 3)}" if namespaces else ""))
    return [visible(f"Not checked: {'; '.join(kinds)} ({reason})") for reason, kinds in by_reason.items()]


def listing_lines(
    reports: Sequence[Report], *, wide: bool = False, no_headers: bool = False, keeps_columns: bool = False
) -> list[str]:
    """Columns that are empty in every row are left out, unless it `keeps_columns` for rows that are yet to come."""
    columns: dict[str, Callable[[Report], object]] = {
        "NAMESPACE": lambda report: report.namespace,
        "NAME": lambda report: report.name,
        "VERSION": lambda report: report.version,
        "APP-VERSION": lambda report: report.app_version,
        "CHANNEL": lambda report: report.channel,
        "STATE": lambda report: report.state,
        "RESOURCES": lambda report: report.resources,
        "UPGRADE": lambda report: report.pending_upgrade,
        "ENGINE": lambda report: report.engine,
        "OWNER": lambda report: ",".join(f"{owner.object.kind}/{owner.object.name}" for owner in report.owners),
        "CAUSE": lambda report: cause_in_table(report, wide),
    }
    shown = (name for name in columns if wide or name not in ("ENGINE", "OWNER"))
    columns = {name: columns[name] for name in shown if keeps_columns or any(map(columns[name], reports))}
    rows = [[cell(report) for cell in columns.values()] for report in reports]
    return table(list(columns), rows, no_headers=no_headers)


def cause_in_table(report: Report, wide: bool) -> str:
    if finding := next(iter(report.findings), None):
        if wide:
            return finding.message
        if report.state is State.READY and finding.severity is Severity.WARNING:
            return f"warning: {finding.summary}"
        return finding.summary
    return outstanding(report) if report.state is not State.READY else ""
