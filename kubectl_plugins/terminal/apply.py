"""What op-install -f prints: a line for each operator."""

from __future__ import annotations

import sys
from collections.abc import Collection

from kubectl_plugins.actions.apply.action import ApplyResult
from kubectl_plugins.cluster.writing import Write
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.report import verdict_fields
from kubectl_plugins.model.wording import counted
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.console import Console
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.reports import (
    after_change_lines,
    finding_lines,
    listing_lines,
    paragraphs,
    report_lines,
)


class ApplyConsole(Console):
    _said: Collection[Finding] = ()
    progress_stays = False

    def planned(self, plan: Plan) -> None:
        self.print_warnings(warning for warning in plan.warnings if warning not in self._said)
        self._said = {*self._said, *plan.warnings}

    def wrote(self, write: Write) -> None:
        if write.note:  # an approval; the rest are counted at the end
            super().wrote(write)

    def print_result(self, applied: ApplyResult) -> None:
        if applied.dry_run:
            self._print_dry_run(applied)
            return
        verbs = [write.verb for write in applied.writes if not write.note]
        counts = (f"{counted(verbs.count(verb), 'object')} {verb}" for verb in dict.fromkeys(verbs))
        narration.note(f"{', '.join(counts) or 'No object had to change'}.")
        if self.output in DOCUMENT_FORMATS:
            listing = as_list(report.to_dict() for report in applied.reports)
            print_document(
                listing | {"backup": applied.backup and str(applied.backup)} | verdict_fields(applied.warnings, ()),
                self.output,
            )
            return
        if self.output == "junit":
            self._print_junit(applied)
            return
        troubled = [
            member.report
            for member in applied.members
            if member.report.state is not State.READY and not member.under_way
        ]
        blocks = [listing_lines(applied.reports)] if applied.reports else []
        blocks += (report_lines(report, sys.stdout, chain=False) for report in troubled)
        blocks += (after_change_lines(report) for report in applied.reports if report not in troubled)
        blocks += (finding_lines(warning, sys.stdout) for warning in applied.warnings if warning not in self._said)
        if applied.resources and applied.resources.report.state is State.READY:
            blocks.append(["Its resources are ready."])
        print_lines(paragraphs(blocks))

    def _print_junit(self, applied: ApplyResult) -> None:
        from kubectl_plugins.terminal.junit import (
            case_of,
            case_of_component,
            case_of_finding,
            cases_after_change,
            print_junit,
        )

        cases = [case_of(member.report, under_way=member.under_way) for member in applied.members]
        cases += (case for report in applied.reports for case in cases_after_change(report))
        faults = (finding for finding in applied.warnings if finding.state is not State.READY)
        cases += (case_of_finding(self.origin.context, finding) for finding in faults)
        if applied.resources:
            report = applied.resources.report
            cases += (case_of_component(report, component) for component in report.components)
            if all(component.state is not report.state for component in report.components):
                cases.append(case_of(report))
        print_junit(cases)
