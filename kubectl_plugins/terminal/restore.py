"""What op-uninstall --restore prints."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace

from kubectl_plugins.actions.restore.settling import Restored
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.cluster.backups import BackupFile
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.report import verdict_fields
from kubectl_plugins.model.wording import counted
from kubectl_plugins.support.durations import format_time
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.console import Console
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines, table
from kubectl_plugins.terminal.reports import report_lines


class RestoreConsole(Console):
    progress_stays = False

    def print_result(self, change: Restored, outcome: Outcome | None) -> None:
        findings = outcome.report.findings if outcome else change.warnings
        for why in change.left_alone:
            narration.warning(why)
        if self.output in DOCUMENT_FORMATS:  # by name, since they hold secrets
            writes = ({"verb": write.verb, **Ref.to(write.result).to_dict()} for write in change.writes)
            about = {"state": outcome and str(outcome.report.state), "backup": change.backup and str(change.backup)}
            print_document(as_list(writes) | about | verdict_fields(findings, ()), self.output)
        elif not outcome:
            self.print_change(change)
        elif outcome.exit_code:
            print_lines(report_lines(replace(outcome.report, name="the restore"), sys.stdout, chain=not findings))
        else:
            self.print_findings(findings)
            objects = {(write.kind.group, Ref.to(write.result)) for write in change.writes}
            print_lines([f"{counted(len(objects), 'object')} restored" if objects else "Nothing had to be restored"])


def print_backups(files: Sequence[BackupFile], context: str, output: str | None) -> None:
    rows = [{"savedAt": format_time(file.saved_at), "holds": file.holds, "path": str(file.path)} for file in files]
    if output in DOCUMENT_FORMATS:
        print_document(as_list(rows), output)
    elif rows:
        print_lines(table(["SAVED", "HOLDS", "FILE"], (list(row.values()) for row in rows)))
    else:
        narration.note(f"There are no backups of context {context} in your state folder.")
