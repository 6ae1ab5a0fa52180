"""kubectl op-status, for one cluster or a dump of one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Any

from kubectl_plugins.actions.status.judging import judging
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.actions.status.subject import subject_of
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import Source
from kubectl_plugins.commands import options
from kubectl_plugins.commands.status_requests import (
    ExportRequest,
    ListOperands,
    Look,
    Observe,
    Request,
    WaitRequest,
    WatchRequest,
)
from kubectl_plugins.model.finding import State
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.durations import format_duration
from kubectl_plugins.terminal import narration
from kubectl_plugins.terminal.status import StatusView
from kubectl_plugins.terminal.ticker import ticking


@singledispatch
def status_of_cluster(request: Request) -> int:
    """Returns the exit code."""
    raise NotImplementedError(type(request))


@status_of_cluster.register(Look)
@ticking()
def _look(request: Look) -> int:
    source = _source(request, request.dumps)
    request = _as_it_was_asked(request, source) if request.dumps else request
    subject, view = _subject(request, source), _view(request)
    _save(request, source)
    if isinstance(subject, Search) and not subject.name:
        view.show_all(
            found := subject.read_all(source, *(["tabulate"] if view.output in (None, "wide") else [])), subject
        )
        return State.UNKNOWN.exit_code if request.dumps and found.blind_spots and not found else 0
    report: Report = subject.read_one(source)
    view.show_one(report)
    return report.state.exit_code


@status_of_cluster.register(ListOperands)
@ticking()
def _list_operands(request: ListOperands) -> int:
    from kubectl_plugins.actions.status.operands import list_operands

    source = _source(request, request.dumps)
    _save(request, source)
    _view(request).show_operands(list_operands(source, request.name, **request.scope))
    return 0


@status_of_cluster.register(Observe)
def _observe(request: Observe) -> int:
    from kubectl_plugins.actions.status.action import check_observation, observed

    cluster = _cluster(request)
    subject = _subject(request, cluster)
    check_observation(cluster, request.name, request.observe)
    cluster = options.since_start(request.timeout and request.timeout + request.observe).bound(cluster)
    _save(request, cluster)
    report = subject.read_one(cluster)
    narration.note(f"Watching the resources of {report.name} for {format_duration(request.observe)}.")
    _view(request).show_one(report := observed(cluster, report, request.observe))
    return report.state.exit_code


@status_of_cluster.register(ExportRequest)
def _export(request: ExportRequest) -> int:
    from kubectl_plugins.actions.status.export import export

    scope: dict[str, Any] = {"all_namespaces": request.all_namespaces, "engine": request.engine}
    exported = export(_source(request, request.dumps), request.name, show_secrets=request.show_secrets, **scope)
    _view(request).show_export(exported)
    return 0


@status_of_cluster.register(WaitRequest)
def _wait(request: WaitRequest) -> int:
    from kubectl_plugins.actions.runtime.executor import Executor
    from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
    from kubectl_plugins.terminal.console import Console

    cluster = _cluster(request)
    subject, console = _subject(request, cluster), Console(cluster, request.output)
    console.announce(f"Waiting for {subject.name or 'every operator'} in {subject.scope}")
    executor = Executor(cluster, timeout=options.since_start(request.timeout), observer=console)
    outcome = executor.wait(subject, WaitPolicy(request.grace, request.stable_for, request.fail_fast))
    _view(request).show_waited(outcome.report, subject, cluster.origin)
    _save(request, cluster)
    return outcome.exit_code


@status_of_cluster.register(WatchRequest)
def _watch(request: WatchRequest) -> int:
    from kubectl_plugins.actions.status.action import watch
    from kubectl_plugins.terminal.watch import WatchView

    cluster, timeout = _cluster(request), options.given_timeout(otherwise=float("inf"))
    view = WatchView(_view(request), _subject(request, cluster))
    last = watch(cluster, request.name, on_change=view.show, timeout=timeout, **request.scope)
    return last.state.exit_code if request.name or request.nodes else 0


def _cluster(request: Request) -> Cluster:
    return judging(options.connected(), not request.no_probe, request.health_rules)


def _source(request: Request, dumps: Sequence[str]) -> Source:
    if dumps:
        return judging(options.source(dumps), not request.no_probe, request.health_rules)
    return options.since_start(request.timeout).bound(_cluster(request))


def _subject(request: Request, source: Source) -> Any:
    all_events = request.output not in (None, "junit")
    return subject_of(
        source, request.name, waiting=isinstance(request, WaitRequest), all_events=all_events, **request.scope
    )


def _view(request: Request) -> StatusView:
    return StatusView(request.output, request.no_headers)


def _as_it_was_asked(request: Look, dump: Source) -> Look:
    """Unless it is asked something else."""
    from kubectl_plugins.actions.status.dumps import QUESTION

    if request.all_namespaces or any(getattr(request, key) for key in QUESTION):
        return request
    question = getattr(dump, "question", {})
    return replace(
        request, **{key: question[key] for key, kind in QUESTION.items() if isinstance(question.get(key), kind)}
    )


def _save(request: Look | WaitRequest | Observe, source: Source) -> None:
    if path := request.dump:
        from kubectl_plugins.actions.status.dumps import save_dump

        save_dump(
            source,
            path,
            request.name,
            with_logs=request.with_logs,
            waiting=isinstance(request, WaitRequest),
            **request.scope,
        )
        narration.note(f"Saved what was looked at to {path}.")
