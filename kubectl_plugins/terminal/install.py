"""What op-install prints."""

from __future__ import annotations

from kubectl_plugins.actions.migrate import Migration
from kubectl_plugins.actions.wait import Outcome
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import DELETED
from kubectl_plugins.model.report import State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.console import Console
from kubectl_plugins.terminal.output import print_lines
from kubectl_plugins.terminal.reports import print_report
from kubectl_plugins.terminal.text import visible


class InstallConsole(Console):
    def print_change(self, change: Change) -> None:
        super().print_change(change)
        if not (change.changed or change.dry_run):
            narration.note("It is set up as asked already.")

    def print_outcome(self, change: Change, outcome: Outcome, *, waited: bool) -> None:
        report, left_early = outcome.report, waited or outcome.interrupted
        if isinstance(change, Migration) and report.state is State.READY and not self.output:
            print_lines([visible(f"The resources of {change.name} are all stored in their CRDs' storage versions.")])
            return
        print_report(report, self.output)
        if report.state is State.READY:
            return
        if left_early:
            made = [
                f"{c.object.kind} {c.object.name}" for c in report.components if c.object.namespace == change.namespace
            ]
            gone = {f"{f.object.kind} {f.object.name}" for f in report.findings if f.code == DELETED.code}
            titles = dict.fromkeys([*(write.title for write in change.writes), *made])
            left = listed(title for title in titles if title not in gone)
            narration.note("")
            narration.note(f"Nothing was rolled back. Left in the cluster: {left or 'nothing new'}.")
        narration.note("To resume waiting:" if left_early else "To wait until it runs:")
        narration.note(f"  {change.resume_command(self.origin)}")
