"""What op-uninstall prints: what will go and what will stay, and then the result."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.cluster.crds import group_of
from kubectl_plugins.cluster.kinds import API_SERVICE, CONFIG_MAP, CRD, MUTATING_WEBHOOKS, SECRET, VALIDATING_WEBHOOKS
from kubectl_plugins.cluster.writing import Write
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import BRING_IT_BACK, OPERATOR_STAYS
from kubectl_plugins.model.plan import Deletion, Plan, RunProgram
from kubectl_plugins.model.removal import Kept, Removal, census
from kubectl_plugins.model.report import State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.console import Console
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines
from kubectl_plugins.terminal.reports import finding_lines, finding_title, paragraphs, report_lines
from kubectl_plugins.terminal.text import visible

_MOST_NAMED = 3


class RemovalConsole(Console):
    def planned(self, plan: Plan) -> None:
        assert isinstance(plan, Removal)
        narration.lines(["", *removal_lines(plan), ""])

    def describe_unfinished(self, writes: Sequence[Write]) -> str:
        return "It is partly removed."

    def print_change(self, change: Change) -> None:
        if isinstance(change, RemovalChange) and change.not_found:
            narration.note(f"Nothing to do: {change.not_found}")
        elif change.dry_run:  # its warnings were shown with the plan
            self._print_dry_run(change)

    def print_outcome(self, change: RemovalChange, outcome: Outcome) -> None:
        report = outcome.report
        if self.output in DOCUMENT_FORMATS:
            print_document(report.to_dict(), self.output)
        elif report.state is State.READY or outcome.under_way:
            stays = next((each for each in change.warnings if each.code == OPERATOR_STAYS.code), None)
            what = (
                f"the resources of {report.name} are" if stays else f"{report.name} {'is' if report.engine else 'are'}"
            )
            print_lines([visible(f"{what} {'being removed' if outcome.under_way else 'removed'}")])
            narration.lines([visible(stays.advice)] if stays else [])
        else:
            print_lines(report_lines(replace(report, name=f"the removal of {report.name}"), sys.stdout))
        if change.unfinished:
            narration.note("The operator is still installed. Run the same command again to finish.")


def removal_lines(removal: Removal) -> list[str]:
    programs = [step.summary for step in removal.steps if isinstance(step, RunProgram)]
    sections = {
        "Will delete:": [*_named(removal.own_deletions), *programs],
        "Will change (saved first):": [
            f"{e.kind.name} {'/'.join(filter(None, [e.object.namespace, e.object.name]))}: {e.note}"
            for e in removal.edits
        ],
        "The cluster then deletes:": _named(removal.follows),
        "Will stay:": _staying(removal.kept),
    }
    blocks = [[heading, *(f"  {visible(line)}" for line in lines)] for heading, lines in sections.items() if lines]
    first_choice = [each for each in removal.warnings if each.code == BRING_IT_BACK.code]
    warnings = [finding_title(each, sys.stderr) for each in removal.warnings if each not in first_choice]
    return paragraphs([*(finding_lines(each, sys.stderr) for each in first_choice), *blocks, warnings])


def _named(deletions: Sequence[Deletion]) -> list[str]:
    lines = []
    for kind in dict.fromkeys(each.kind for each in deletions):
        objects = [each.object for each in deletions if each.kind == kind]
        saved = any(each.is_data for each in deletions if each.kind == kind)
        if kind not in (CONFIG_MAP, SECRET, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, API_SERVICE) and (
            (saved and kind != CRD) or len(objects) > _MOST_NAMED
        ):
            lines.append(census(kind.resource, objects) + (" (your data; saved first)" if saved else ""))
        else:
            lines += (f"{kind.name} {each.name}" + (" (saved first)" if saved else "") for each in objects)
    return lines


def _staying(kept: Sequence[Kept]) -> list[str]:
    """Many CRDs share a line, so that the data among them stands out."""
    crds = [each for each in kept if each.crd_name and not each.why]
    if len(crds) <= _MOST_NAMED:
        return [each.what + (f" ({each.why})" if each.why else "") for each in kept]
    groups = listed(dict.fromkeys(group_of(each.crd_name) for each in crds), _MOST_NAMED)
    return [f"{len(crds)} CRDs of {groups}", *_staying([each for each in kept if each not in crds])]
