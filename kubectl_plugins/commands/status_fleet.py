"""kubectl op-status, for many clusters, with --expect, or as an exporter."""

from __future__ import annotations

import time
from typing import Any

from kubectl_plugins.actions.status.fleet.action import survey, wait_for_fleet, watch_fleet
from kubectl_plugins.actions.status.fleet.survey import SECONDS_FOR_A_CLUSTER
from kubectl_plugins.cluster.fleet import Fleet, connect_fleet
from kubectl_plugins.commands import options
from kubectl_plugins.model.fleet import FleetReport
from kubectl_plugins.model.wording import counted
from kubectl_plugins.support.memory import share_one_heap
from kubectl_plugins.support.signals import INTERRUPTED, acknowledge_interrupt
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.fleet import FleetView, FleetWatchView, as_progress
from kubectl_plugins.terminal.progress import Progress


def status_of_fleet(flags: dict[str, Any], scope: dict[str, Any]) -> int:
    patterns = _patterns(flags)
    if flags["dumps"]:
        fleet = Fleet.of(options.source(flags["dumps"]))
    else:
        fleet = connect_fleet(*patterns, **options.connection_flags())
    is_metrics = bool(flags["serve_metrics"]) or flags["output"] == "prometheus"
    question = scope | {key: flags[key] for key in ("name", "expect", "operands", "health_rules")}
    question |= {"namespace": options.given_namespace(), "probe": not flags["no_probe"]}
    question |= {"in_full": is_metrics or flags["output"] == "junit", "certificates": is_metrics}
    is_brief = not (flags["name"] or flags["wait"] or flags["operands"])
    view = FleetView(flags["output"], flags["no_headers"], is_fleet=bool(patterns), is_brief=is_brief)
    if flags["serve_metrics"]:
        return _serve(fleet, question, *flags["serve_metrics"])
    if flags["wait"]:
        return _wait(fleet, question, view, flags)
    if flags["watch"]:
        timeout = options.given_timeout(otherwise=float("inf"))
        return watch_fleet(fleet, on_change=FleetWatchView(view).show, timeout=timeout, **question).exit_code
    report = survey(fleet, timeout=options.given_timeout(otherwise=SECONDS_FOR_A_CLUSTER), **question)
    view.show(report)
    return report.exit_code


def _patterns(flags: dict[str, Any]) -> list[str]:
    if flags["contexts"] is not None:
        return [pattern.strip() for pattern in flags["contexts"].split(",")]
    return ["*"] if flags["all_contexts"] else []


def _wait(fleet: Fleet, question: dict[str, Any], view: FleetView, flags: dict[str, Any]) -> int:
    timeout = options.since_start(flags["timeout"])
    policy = {key: flags[key] for key in ("grace", "stable_for", "fail_fast")}
    latest: FleetReport | None = None
    narration.note(f"Waiting for {flags['name'] or 'every operator'} in {_described(fleet)}")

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
