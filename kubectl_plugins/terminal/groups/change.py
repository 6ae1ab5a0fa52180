"""What op-groups set-targets and repair print."""

from __future__ import annotations

import sys

from kubectl_plugins.actions.groups.change import GroupResult, Retargeting
from kubectl_plugins.actions.groups.repair import Repair
from kubectl_plugins.engines.olm.api.operatorgroup import GLOBAL, describe_targets
from kubectl_plugins.engines.olm.groups.change import GroupChange
from kubectl_plugins.engines.olm.groups.repair import RepairPlan
from kubectl_plugins.engines.olm.groups.set_targets import TargetsDiff
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.console import Console
from kubectl_plugins.terminal.groups.describe import field_lines, findings_lines, indented
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines
from kubectl_plugins.terminal.reports import not_checked_lines, report_lines
from kubectl_plugins.terminal.text import visible


class GroupConsole(Console):
    def planned(self, plan: Plan) -> None:
        if isinstance(plan, Retargeting):
            self._print_targets(plan.diff)
        elif isinstance(plan, Repair) and plan.steps:
            self._print_repair(plan.found)

    def _print_targets(self, diff: TargetsDiff) -> None:
        narration.lines(diff_lines(diff) if diff.patch else ["It is set up as asked already."])
        narration.lines(not_checked_lines(diff.not_checked))
        for name in diff.not_targets:
            narration.warning(f"{name} is not among its targets")
        self.print_findings(diff.warnings)

    def _print_repair(self, plan: RepairPlan) -> None:
        narration.lines(plan_lines(plan))
        if plan.narrowed:
            narration.warning(
                f"{listed(plan.narrowed)} will break without cluster-wide permissions if it ignores WATCH_NAMESPACE"
            )
        if plan.ignoring_targets:
            narration.warning(
                f"that is likely for {listed(plan.ignoring_targets)}, whose pods don't read olm.targetNamespaces"
            )

    def print_change(self, change: Change) -> None:
        assert isinstance(change, GroupChange)
        for objection in change.diff.objections if change.diff else ():
            narration.warning(f"forced, although {objection.message}")
        if change.dry_run and change.repair:
            self.print_findings(change.repair.left)
        super().print_change(change)

    def print_result(self, result: GroupResult) -> None:
        if result.state is State.REFUSED:
            self.print_findings(result.findings)
            diff = result.change.diff
            advice = " To go ahead all the same, add --force." if diff and diff.objections else ""
            narration.note(f"Nothing was written.{advice}")
        elif not result.outcome:
            self._say_how_to_follow(result.change)
        if self.output in DOCUMENT_FORMATS:
            print_document(result.to_dict(), self.output)
        elif result.state is not State.REFUSED:
            print_lines(_result_lines(result))
        if result.outcome and result.state is not State.READY:
            for backup in result.backups:
                narration.note(f"If an operator needs what was deleted: {backup.restore_command(self.origin)}")
        if result.state in (State.PROGRESSING, State.UNKNOWN):
            narration.note(f"Nothing was rolled back. To resume: {result.change.resume_command(self.origin)}")

    def _say_how_to_follow(self, change: GroupChange) -> None:
        if not (change.diff and (change.diff.promoted or change.diff.patch)):
            return
        if change.diff.promoted:
            narration.warning(f"OLM never takes the cluster-wide permissions of {listed(change.diff.promoted)} away")
            narration.note("An operator that ignores WATCH_NAMESPACE breaks without them. To delete them and check:")
        else:
            narration.note("To wait until OLM has followed:")
        narration.note(f"  {change.resume_command(self.origin)}")


def _result_lines(result: GroupResult) -> list[str]:
    change = result.change
    if result.state is State.READY:
        return [visible(f"{change.name} is settled: status, copies, permissions and rollouts match its targets.")]
    if result.outcome:
        return report_lines(result.outcome.report, sys.stdout)
    if change.diff:
        summary = f"{change.name} targets {describe_targets(change.diff.new)}."
    elif change.repair and change.repair.repaired:
        summary = f"{change.name}: OLM is left to finish; to follow it, run this again with --wait."
    else:
        summary = f"{change.name}: nothing {'that this command can repair' if result.findings else 'to repair'}."
    return [visible(summary), *findings_lines(result.findings)]


def diff_lines(diff: TargetsDiff) -> list[str]:
    def places(names: list[str]) -> str:
        return f"{counted(len(names), 'namespace')}: {listed(names)}" if names else ""

    promoted, declared = listed(diff.promoted), listed(diff.declared)
    later = ", and every namespace yet to be created"
    gains = places(diff.gained) + (later if diff.new == GLOBAL != diff.old and diff.gained else "")
    return indented(
        field_lines(
            ("Targets", f"{describe_targets(diff.old)} → {describe_targets(diff.new)}"),
            ("Gains", gains),
            ("Loses", places(diff.lost)),
            ("Restarts", listed(diff.restarts) or "no operator"),
            ("Left behind", promoted and f"the cluster-wide permissions of {promoted}"),
            ("Keeps", declared and f"the clusterPermissions that {declared} asks for"),
        )
    )


def plan_lines(plan: RepairPlan) -> list[str]:
    """Every object, however many: this is what the user consents to."""
    lines = [visible(f"{drift.finding.message} [{drift.finding.code}]") for drift in plan.repaired]
    steps = [("delete", item) for item in plan.deletions] + [("have OLM reconcile", item) for item in plan.reconciles]
    actions = (
        visible(f"{verb} {resource.kind} {resource.namespace + '/' if resource.namespace else ''}{resource.name}")
        for verb, resource in steps
    )
    return ["Found:", *indented(lines), "To repair that:", *indented(actions)]
