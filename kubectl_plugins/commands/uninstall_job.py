"""What op-uninstall does once its flags are parsed. op-catalog removes a catalog in the same way."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kubectl_plugins.cluster.backups import restore_command
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.commands import options
from kubectl_plugins.commands.following import Clock, follow
from kubectl_plugins.commands.running import INTERRUPTED
from kubectl_plugins.commands.writing import announce, narrating_writer, print_refusal, print_rehearsal
from kubectl_plugins.engines.uninstalling import plan_removal
from kubectl_plugins.errors import Error, NotFound
from kubectl_plugins.plans.causes import Refused, counted
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.patience import Patience
from kubectl_plugins.plans.removal import Removal, UninstallRequest
from kubectl_plugins.plans.removing import remove
from kubectl_plugins.plans.report import Report, State
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.output import DOCUMENT_FORMATS, print_document, print_lines
from kubectl_plugins.terminal.removals import removal_lines
from kubectl_plugins.terminal.reports import report_lines
from kubectl_plugins.terminal.text import visible

_GRACE = 10.0


def run_uninstall(
    *,
    name: str,
    delete_operands: bool,
    delete_crds: bool,
    delete_group: bool,
    force: bool,
    engine: str | None,
    **how: Any,
) -> int:
    cluster = options.connected()
    request = UninstallRequest(
        name=name,
        namespace=cluster.namespace,
        delete_operands=delete_operands,
        delete_crds=delete_crds,
        delete_group=delete_group,
        force=force,
    )
    return RemovalJob(cluster, **how).run("operator", name, lambda bounded: plan_removal(bounded, request, engine))


@dataclass
class RemovalJob:
    cluster: Cluster
    wait: bool
    timeout: float
    yes: bool
    dry_run: DryRun
    output: str | None
    ignore_not_found: bool
    backup: str | None = None

    def run(self, noun: str, name: str, plan: Callable[[Cluster], Removal]) -> int:
        cluster, clock = self.cluster, Clock(self.timeout)
        rehearsal = self.dry_run != "none"
        announce(f"Removing {noun} {name} from {cluster.namespace}", cluster, self.dry_run)
        try:
            removal = plan(clock.bound(cluster))
            print("\n".join(["", *removal_lines(removal), ""]), file=sys.stderr)
            if not (rehearsal or self.yes):
                narration.confirm(f"Remove {removal.name} from context {cluster.context}?", yes=False)
                clock = replace(clock, started=time.monotonic())
                removal = _as_confirmed(plan(clock.bound(cluster)), removal)
        except NotFound as absence:
            if not self.ignore_not_found:
                raise
            narration.note(f"Nothing to do: {absence.message}.")
            return 0
        except Refused as refusal:
            report = Report(cluster.context, name, cluster.namespace, "", State.REFUSED, findings=refusal.findings)
            refusal.report = replace(report, changed=False)
            return print_refusal(refusal, self.output)
        if rehearsal:
            writer = narrating_writer(clock.bound(cluster), self.dry_run)
            remove(removal, writer, await_gone=lambda _: True)
            return print_rehearsal(writer, self.output)
        return self._remove(removal, clock)

    def _remove(self, removal: Removal, clock: Clock) -> int:
        outcomes: list[tuple[Report, bool]] = []

        def await_gone(change: Change) -> bool:
            outcomes.append(follow(self.cluster, change, clock, Patience(_GRACE, 0)))
            return outcomes[-1][0].state is State.READY

        def on_backup(path: Path) -> None:
            narration.success(f"{counted(len(removal.data), 'object')} saved. To restore:")
            with_crds = any(item.kind == CRD.name for item in removal.data)
            narration.note(f"  {restore_command(self.cluster.origin, path, with_crds=with_crds)}")

        writer = narrating_writer(clock.bound(self.cluster), "none")
        try:
            backup = Path(self.backup) if self.backup else None
            change = remove(removal, writer, await_gone=await_gone, backup=backup, on_backup=on_backup)
        except (Error, KeyboardInterrupt):
            if writer.writes:
                narration.note("It is partly removed. Run the same command again to finish.")
            raise
        if not change.unfinished:
            enough = None if self.wait else lambda _: True
            outcomes.append(follow(self.cluster, change, clock, Patience(_GRACE, 0), enough))
        report, interrupted = outcomes[-1]
        on_its_way = report.state is State.PROGRESSING and not (self.wait or change.unfinished)
        self._show(report, on_its_way)
        if change.unfinished:
            narration.note("The operator is still installed. Run the same command again to finish.")
        return INTERRUPTED if interrupted else 0 if on_its_way else report.state.exit_code

    def _show(self, report: Report, on_its_way: bool) -> None:
        if self.output in DOCUMENT_FORMATS:
            print_document(report.to_dict() | {"kind": "RemovalReport"}, self.output)
        elif report.state is State.READY or on_its_way:
            print_lines([visible(f"{report.name} is {'being removed' if on_its_way else 'removed'}")])
        else:
            print_lines(report_lines(replace(report, name=f"the removal of {report.name}"), sys.stdout))


def _as_confirmed(fresh: Removal, shown: Removal) -> Removal:
    """The plan is made again after the question, so that the backup is current. It may not have grown."""
    confirmed = {each.object.uid for each in shown.doomed}
    direct = (each for stage in fresh.stages for each in stage.deletes)
    if any(each.object.uid not in confirmed for each in (*direct, *(e for e in fresh.follows if e.is_data))):
        raise Error("there is more to delete now than was shown, so nothing was changed", fix="Run the command again.")
    return fresh
