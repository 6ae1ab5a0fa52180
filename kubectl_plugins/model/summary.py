"""One verdict on several operators."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kubectl_plugins.model.finding import Finding, Ref, State, in_order, worst
from kubectl_plugins.model.operand import Impact
from kubectl_plugins.model.report import Component, NodeReport, Report, Summary
from kubectl_plugins.model.wording import counted


def summary_of(context: str, members: Sequence[Report], findings: Iterable[Finding] = ()) -> Summary:
    causes = [*causes_of(members), *findings]
    return Summary(
        context,
        counted(len(members), "operator"),
        "",
        "",
        worst(*(member.state for member in members), *(cause.state for cause in causes)),
        findings=in_order(causes),
        components=tuple(map(_as_step, members)),
        members=tuple(members),
    )


def _as_step(report: Report) -> Component:
    words = [report.version, str(report.state)]
    if report.cause:
        words.append(f"({report.cause.summary})")
    elif restarting := sum(each.impact is Impact.RESTARTING for each in report.after_change):
        words.append(f"({restarting} of {counted(len(report.after_change), 'resource')} restarting)")
    elif report.state is not State.READY and (step := report.outstanding):
        words.append(f"({f'{step.object.kind} {step.object.name}'.strip()}: {step.message})")
    return Component(
        Ref("Node" if isinstance(report, NodeReport) else "Operator", report.name, report.namespace),
        report.state,
        " ".join(filter(None, words)),
    )


def causes_of(members: Sequence[Report]) -> list[Finding]:
    return [
        replace(finding, message=f"{member.name}: {finding.message}")
        for member in members
        for finding in member.findings
        if finding.state is not State.READY
    ]
