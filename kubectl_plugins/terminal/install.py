"""What op-install prints."""

from __future__ import annotations

from kubectl_plugins.actions.install.migrate import Migration
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import DELETED
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.wording import listed
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.console import Console
from kubectl_plugins.terminal.output import print_lines
from kubectl_plugins.terminal.reports import as_under_way, print_report, say_how_to_resume
from kubectl_plugins.terminal.text import visible


class InstallConsole(Console):
    def print_outcome(self, change: Change, outcome: Outcome, *, waited: bool) -> None:
        report, left_early = outcome.report, waited or outcome.interrupted
        if isinstance(change, Migration) and report.state is State.READY and not self.output:
            print_lines([visible(f"The resources of {change.name} are all stored in their CRDs' storage versions.")])
            return
        if report.state is State.READY and report.changed is False:
            narration.note("Nothing had to change.")
        if self.output == "junit":
            from kubectl_plugins.terminal.junit import case_of, cases_after_change, print_junit

            print_junit([case_of(report, under_way=outcome.under_way), *cases_after_change(report)])
        else:
            print_report(as_under_way(report) if outcome.under_way and not self.output else report, self.output)
        if report.state is State.READY or (report.rollback and report.rollback.changed):
            return
        if left_early and report.changed is not False:
            made = [
                f"{component.object.kind} {component.object.name}"
                for component in report.components
                if component.object.namespace == change.namespace
            ]
            gone = {
                f"{finding.object.kind} {finding.object.name}"
                for finding in report.findings
                if finding.code == DELETED.code
            }
            titles = dict.fromkeys([*(write.title for write in change.writes), *made])
            left = listed(title for title in titles if title not in gone)
            narration.note("")
            narration.note(f"Nothing was rolled back. Left in the cluster: {left or 'nothing new'}.")
        if outcome.under_way:
            narration.note("To wait until it works:")
            narration.note(f"  {change.resume_command(self.origin)}")
        else:
            say_how_to_resume(report, change.resume_command(self.origin))
