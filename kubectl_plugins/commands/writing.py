"""What every command that writes says: its context first, then each write, a refusal, or a dry run's result."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.writing import DryRun, Writer
from kubectl_plugins.plans.causes import Refused
from kubectl_plugins.plans.report import Finding
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.reports import finding_lines, finding_title
from kubectl_plugins.terminal.text import visible


def announce(doing: str, cluster: Cluster, dry_run: DryRun) -> None:
    narration.note(f"{doing}, context {cluster.context}" + ("" if dry_run == "none" else f" ({dry_run} dry run)"))


def narrating_writer(cluster: Cluster, dry_run: DryRun) -> Writer:
    narrate = (lambda write: narration.success(str(write))) if dry_run == "none" else None
    return Writer(cluster, dry_run=dry_run, on_write=narrate)


def print_warnings(warnings: Iterable[Finding]) -> None:
    for warning in warnings:
        print(finding_title(warning, sys.stderr), file=sys.stderr)


def print_refusal(refusal: Refused, output: str | None) -> int:
    for finding in refusal.findings:
        print("\n".join(finding_lines(finding, sys.stderr)), file=sys.stderr)
    if refusal.report and not refusal.report.changed:
        narration.note("Nothing was written.")
    if refusal.report and output in DOCUMENT_FORMATS:
        print_document(refusal.report.to_dict(), output)
    return 1


def print_rehearsal(writer: Writer, output: str | None) -> int:
    if output in DOCUMENT_FORMATS:
        print_document(as_list(write.result for write in writer.writes), output)
    else:
        lines = [visible(f"{write} ({writer.dry_run} dry run)") for write in writer.writes]
        print_lines(lines or ["Nothing would change."])
    return 0
