"""op-catalog's add and remove."""

from __future__ import annotations

from typing import Any

from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.commands import options
from kubectl_plugins.commands.following import Clock, follow, print_report
from kubectl_plugins.commands.running import INTERRUPTED
from kubectl_plugins.commands.uninstall_job import RemovalJob
from kubectl_plugins.commands.writing import announce, narrating_writer, print_refusal, print_rehearsal, print_warnings
from kubectl_plugins.engines.catalogs import add_catalog, plan_catalog_removal
from kubectl_plugins.plans.catalogs import CatalogRequest
from kubectl_plugins.plans.causes import Refused
from kubectl_plugins.plans.patience import Patience
from kubectl_plugins.plans.report import State
from kubectl_plugins.terminal import narration

_GRACE = 30.0


def run_add(
    *, wait: bool, timeout: float, engine: str | None, dry_run: DryRun, output: str | None, **asked: Any
) -> int:
    clock, cluster = Clock(timeout), options.connected()
    request = CatalogRequest(namespace=cluster.namespace, **asked)
    announce(f"Adding catalog {request.name}", cluster, dry_run)
    writer = narrating_writer(clock.bound(cluster), dry_run)
    try:
        change = add_catalog(request, writer, engine)
    except Refused as refusal:
        return print_refusal(refusal, output)
    print_warnings(change.warnings)
    if dry_run != "none":
        return print_rehearsal(writer, output)
    report, interrupted = follow(cluster, change, clock, Patience(_GRACE, 0), None if wait else lambda _: True)
    print_report(report, output)
    if report.state is not State.READY:
        narration.note("The catalog stays. To wait until it serves:")
        narration.note(f"  {change.resume_command(cluster.origin)}")
    # A catalog that was only just written reads as down until its server has started.
    done = not wait and (change.changed or report.state is State.PROGRESSING)
    return INTERRUPTED if interrupted else 0 if done else report.state.exit_code


def run_remove(*, name: str, engine: str | None, **how: Any) -> int:
    cluster = options.connected()
    job = RemovalJob(cluster, **how)
    return job.run("catalog", name, lambda bounded: plan_catalog_removal(bounded, name, cluster.namespace, engine))
