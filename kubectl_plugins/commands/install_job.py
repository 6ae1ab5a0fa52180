"""What op-install does once its flags are parsed."""

from __future__ import annotations

import sys
import time
from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.nowhere import Nowhere
from kubectl_plugins.cluster.writing import DryRun, Write, Writer
from kubectl_plugins.commands import options
from kubectl_plugins.commands.following import Clock, follow, print_report
from kubectl_plugins.commands.running import INTERRUPTED
from kubectl_plugins.engines.installing import carry_out
from kubectl_plugins.errors import Error, NoCluster
from kubectl_plugins.plans.causes import Refused, listed
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.patience import Patience
from kubectl_plugins.plans.report import Report, State
from kubectl_plugins.plans.requests import InstallRequest
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, as_list, print_document, print_lines
from kubectl_plugins.terminal.reports import finding_lines, finding_title
from kubectl_plugins.terminal.text import visible


def run_install(
    *,
    wait: bool,
    timeout: float,
    grace: float,
    stable_for: float,
    engine: str | None,
    dry_run: DryRun,
    output: str | None,
    **asked: Any,
) -> int:
    clock = Clock(timeout, time.monotonic())
    cluster = _connect(dry_run)
    explicit = "namespace" in options.connection_flags()
    request = InstallRequest(namespace=cluster.namespace, explicit_namespace=explicit, **asked)
    rehearsal = "" if dry_run == "none" else f" ({dry_run} dry run)"
    narration.note(f"Installing {request.label} into {request.namespace}, context {cluster.context}{rehearsal}")
    writer = Writer(clock.bound(cluster), dry_run=dry_run, on_write=None if rehearsal else _narrate)
    try:
        change = carry_out(request, writer, engine)
    except Refused as refusal:
        return _refuse(refusal, output)
    except (Error, KeyboardInterrupt):
        if writer.writes and not rehearsal:
            narration.note(f"Left in the cluster: {_written(writer.writes)}. Run the same command again to finish.")
        raise
    for warning in change.warnings:
        print(finding_title(warning, sys.stderr), file=sys.stderr)
    if rehearsal:
        return _rehearse(change, writer, output, rehearsal)
    if not change.changed:
        narration.note("It is set up as asked already.")
    # Without --wait we still stay for the approvals that were asked for, since nobody else will make them.
    report, interrupted = follow(
        cluster, change, clock, Patience(grace, stable_for), enough=None if wait else lambda r: not r.approvals_due
    )
    print_report(report, output)
    if report.state is not State.READY:
        _say_how_to_resume(cluster, change, report, writer.writes, left_early=wait or interrupted)
    if interrupted:
        return INTERRUPTED
    return 0 if report.state is State.PROGRESSING and not (wait or report.approvals_due) else report.state.exit_code


def _connect(dry_run: DryRun) -> Cluster:
    try:
        return options.connected()
    except NoCluster as error:
        if dry_run != "client":
            raise
        return Nowhere(error, options.connection_flags().get("namespace", "default"))


def _narrate(write: Write) -> None:
    narration.success(str(write))


def _refuse(refusal: Refused, output: str | None) -> int:
    for finding in refusal.findings:
        print("\n".join(finding_lines(finding, sys.stderr)), file=sys.stderr)
    if refusal.report and not refusal.report.changed:
        narration.note("Nothing was written.")
    if refusal.report and output in DOCUMENT_FORMATS:
        print_report(refusal.report, output)
    return 1


def _rehearse(change: Change, writer: Writer, output: str | None, rehearsal: str) -> int:
    if write := change.rehearsed_write(writer):
        write(writer)
    if output in DOCUMENT_FORMATS:
        print_document(as_list(write.result for write in writer.writes), output)
    else:
        print_lines([visible(f"{write}{rehearsal}") for write in writer.writes] or ["Nothing would change."])
    return 0


def _written(writes: list[Write]) -> str:
    return listed(dict.fromkeys(f"{write.kind.name} {write.result.name}" for write in writes))


def _say_how_to_resume(cluster: Cluster, change: Change, report: Report, writes: list[Write], left_early: bool) -> None:
    if left_early:
        made = [f"{c.object.kind} {c.object.name}" for c in report.components if c.object.namespace == change.namespace]
        written = [f"{write.kind.name} {write.result.name}" for write in writes]
        narration.note("")
        narration.note(
            f"Nothing was rolled back. Left in the cluster: {listed(dict.fromkeys(written + made)) or 'nothing new'}."
        )
    narration.note("To resume waiting:" if left_early else "To wait until it runs:")
    narration.note(f"  {change.resume_command(cluster.origin)}")
