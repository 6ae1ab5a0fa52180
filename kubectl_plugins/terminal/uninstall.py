"""What op-uninstall prints: what will go and what will stay, and then the result."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.cluster.crds import group_of, is_built_in
from kubectl_plugins.cluster.kinds import (
    API_SERVICE,
    CONFIG_MAP,
    MUTATING_WEBHOOKS,
    SECRET,
    VALIDATING_WEBHOOKS,
    VOLUME,
    VOLUME_CLAIM,
)
from kubectl_plugins.cluster.writing import Write
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import BRING_IT_BACK, OPERATOR_STAYS, VOLUMES_KEPT
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.plan import Edit, Kept, Plan, RunProgram
from kubectl_plugins.model.removal import Removal, census
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.console import Console
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines
from kubectl_plugins.terminal.reports import finding_lines, finding_title, paragraphs, report_lines
from kubectl_plugins.terminal.text import visible

_MOST_NAMED, _MOST_LISTED = 3, 20
_ALWAYS_NAMED = (CONFIG_MAP, SECRET, VOLUME_CLAIM, VOLUME, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, API_SERVICE)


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
            print_lines([visible(_what_was_removed(change, "being removed" if outcome.under_way else "removed"))])
            for finding in change.warnings:
                if finding.code == OPERATOR_STAYS.code:
                    narration.note(finding.advice)
                elif finding.code == VOLUMES_KEPT.code:
                    self.print_findings([finding])
        else:
            print_lines(report_lines(replace(report, name=f"the removal of {report.name}"), sys.stdout))
        if change.unfinished:
            narration.note("The rest has not been removed yet. Run the same command again to finish.")


def _what_was_removed(change: RemovalChange, removed: str) -> str:
    if not change.operator_stays:
        return f"{change.name} {'is' if change.engine else 'are'} {removed}"
    staying = sum(kept.resources for kept in change.kept)
    if not staying:
        return f"the resources of {change.name} are {removed}"
    stay = f"{counted(staying, 'resource')} {'stays' if staying == 1 else 'stay'}"
    if not change.deletions:
        return f"nothing of {change.name} was deleted, and {stay}"
    return f"only some of the resources of {change.name} are deleted, and {stay}"


def removal_lines(removal: Removal) -> list[str]:
    programs = [step.summary for step in removal.steps if isinstance(step, RunProgram)]
    sections = {
        "Will delete:": [*_named(removal.own_deletions), *programs],
        "Will change (saved first):": [_edit_line(edit) for edit in removal.edits if edit.note],
        "Will change, to keep your data:": _folded(removal.protections),
        "The cluster then deletes:": _named(removal.follows),
        "Will stay:": _staying(removal.kept),
    }
    blocks = [[heading, *(f"  {visible(line)}" for line in lines)] for heading, lines in sections.items() if lines]
    first_choice = [finding for finding in removal.warnings if finding.code == BRING_IT_BACK.code]
    warnings = [
        finding_title(finding, sys.stderr)
        for finding in removal.warnings
        if finding.code not in (BRING_IT_BACK.code, VOLUMES_KEPT.code)
    ]
    return paragraphs([*(finding_lines(finding, sys.stderr) for finding in first_choice), *blocks, warnings])


def _edit_line(edit: Edit) -> str:
    return f"{edit.kind.name} {'/'.join(filter(None, [edit.object.namespace, edit.object.name]))}: {edit.note}"


def _folded(edits: Sequence[Edit]) -> list[str]:
    alike = defaultdict(list)
    for edit in edits:
        alike[edit.kind, edit.note].append(edit)
    lines = []
    for (kind, note), group in alike.items():
        if len(group) > _MOST_NAMED:
            lines.append(f"{census(kind.resource, (edit.object for edit in group))}: {note}")
        else:
            lines += map(_edit_line, group)
    return lines


def _named(deletions: Sequence[Deletion]) -> list[str]:
    alike = defaultdict(list)
    for deletion in deletions:
        alike[deletion.kind, deletion.is_saved, deletion.note].append(deletion.object)
    lines = []
    for (kind, is_saved, note), objects in alike.items():
        is_resource = is_saved and not is_built_in(kind.group)
        suffix = f" ({note})" if note else ""
        if is_resource:
            lines.append(f"{census(kind.resource, objects)}: {listed((item.name for item in objects), 4)}{suffix}")
        elif len(objects) > (_MOST_LISTED if kind in _ALWAYS_NAMED else _MOST_NAMED):
            lines.append(census(kind.resource, objects) + suffix)
        else:
            lines += (f"{kind.name} {item.name}{suffix}" for item in objects)
    return lines


def _staying(kept: Sequence[Kept]) -> list[str]:
    """Many CRDs share a line, so that the data among them stands out."""
    crds = defaultdict(list)
    for item in kept:
        if item.crd_name:
            crds[item.why].append(item)
    many = {why: items for why, items in crds.items() if len(items) > _MOST_NAMED}
    lines = [
        Kept(
            f"{len(items)} CRDs of {listed(dict.fromkeys(group_of(item.crd_name) for item in items), _MOST_NAMED)}", why
        )
        for why, items in many.items()
    ]
    lines += [item for item in kept if not (item.crd_name and item.why in many)]
    return [f"{line.what} ({line.why})" if line.why else line.what for line in lines]
