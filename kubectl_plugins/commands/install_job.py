"""What op-install does once its flags are parsed."""

from __future__ import annotations

from typing import Any

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.nowhere import Nowhere
from kubectl_plugins.cluster.writing import DryRun, Write
from kubectl_plugins.commands import options
from kubectl_plugins.commands.following import Clock, follow, print_report
from kubectl_plugins.commands.running import INTERRUPTED
from kubectl_plugins.commands.writing import announce, narrating_writer, print_refusal, print_rehearsal, print_warnings
from kubectl_plugins.engines.installing import carry_out
from kubectl_plugins.errors import Error, NoCluster
from kubectl_plugins.plans.causes import Refused, listed
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.patience import Patience
from kubectl_plugins.plans.report import Report, State
from kubectl_plugins.plans.requests import InstallRequest
from kubectl_plugins.terminal import narration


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
    clock = Clock(timeout)
    cluster = _connect(dry_run)
    explicit = "namespace" in options.connection_flags()
    request = InstallRequest(namespace=cluster.namespace, explicit_namespace=explicit, **asked)
    rehearsal = dry_run != "none"
    announce(f"Installing {request.label} into {request.namespace}", cluster, dry_run)
    writer = narrating_writer(clock.bound(cluster), dry_run)
    try:
        change = carry_out(request, writer, engine)
    except Refused as refusal:
        return print_refusal(refusal, output)
    except (Error, KeyboardInterrupt):
        if writer.writes and not rehearsal:
            narration.note(f"Left in the cluster: {_written(writer.writes)}. Run the same command again to finish.")
        raise
    print_warnings(change.warnings)
    if rehearsal:
        if write := change.rehearsed_write(writer):
            write(writer)
        return print_rehearsal(writer, output)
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
