"""kubectl op-status, for many clusters, with --expect, or as an exporter."""

from __future__ import annotations

import time
from typing import Any

from kubectl_plugins.actions.status.fleet.action import survey, wait_for_fleet, watch_fleet
from kubectl_plugins.actions.status.fleet.survey import SECONDS_FOR_A_CLUSTER
from kubectl_plugins.cluster.fleet import Fleet, connect_fleet
from kubectl_plugins.commands import options
from kubectl_plugins.commands.status_requests import FleetRequest, ListOperands, Look, Serve, WaitRequest, WatchRequest
from kubectl_plugins.model.fleet import FleetReport
from kubectl_plugins.model.wording import counted
from kubectl_plugins.support.memory import share_one_heap
from kubectl_plugins.support.signals import INTERRUPTED, acknowledge_interrupt
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.fleet import FleetView, FleetWatchView, as_progress
from kubectl_plugins.terminal.progress import Progress
from kubectl_plugins.terminal.ticker import ticking


def status_of_fleet(request: FleetRequest) -> int:
    if isinstance(request, Look) and request.dumps:
        fleet = Fleet.of(options.source(request.dumps))
    else:
        fleet = connect_fleet(*request.patterns, **options.connection_flags())
    question: dict[str, Any] = request.scope | {
        "name": request.name,
        "namespace": options.given_namespace(),
        "expect": request.expect,
        "health_rules": request.health_rules,
        "probe": not request.no_probe,
        "operands": isinstance(request, ListOperands),
        "certificates": isinstance(request, Serve) or request.output == "prometheus",
    }
    view = FleetView(request.output, request.no_headers, is_fleet=bool(request.patterns))
    if isinstance(request, Serve):
        return _serve(fleet, question, *request.serve_metrics)
    if isinstance(request, WaitRequest):
        return _wait(fleet, question, view, request)
    if isinstance(request, WatchRequest):
        timeout = options.given_timeout(otherwise=float("inf"))
        return watch_fleet(fleet, on_change=FleetWatchView(view).show, timeout=timeout, **question).exit_code
    with ticking():
        report = survey(fleet, timeout=options.given_timeout(otherwise=SECONDS_FOR_A_CLUSTER), **question)
    view.show(report)
    return report.exit_code


def _wait(fleet: Fleet, question: dict[str, Any], view: FleetView, request: WaitRequest) -> int:
    timeout = options.since_start(request.timeout)
    policy: dict[str, Any] = {"grace": request.grace, "stable_for": request.stable_for, "fail_fast": request.fail_fast}
    latest: FleetReport | None = None
    narration.note(f"Waiting for {request.name or 'every operator'} in {_described(fleet)}")

    def on_progress(report: FleetReport) -> None:
        nonlocal latest
        latest = report
        progress.update(as_progress(report))

    try:
        with Progress(timeout.seconds, started=timeout.started, clock=time.monotonic, stays=False) as progress:
            report = wait_for_fleet(fleet, timeout=timeout.left, on_progress=on_progress, **policy, **question)
    except KeyboardInterrupt:
        if latest is None:
            raise
        acknowledge_interrupt()
        narration.note("Interrupted.")
        view.show(latest)
        return INTERRUPTED
    view.show(report)
    return report.exit_code


def _serve(fleet: Fleet, question: dict[str, Any], host: str, port: int) -> int:
    from kubectl_plugins.terminal.exporter import Exporter

    share_one_heap()
    exporter = Exporter(host, port)
    narration.note(f"Serving the metrics of {_described(fleet)} at {exporter.url}")
    watch_fleet(fleet, on_change=exporter.update, timeout=options.given_timeout(otherwise=float("inf")), **question)
    return 0


def _described(fleet: Fleet) -> str:
    return f"context {fleet.contexts[0]}" if len(fleet.contexts) == 1 else counted(len(fleet.contexts), "context")
