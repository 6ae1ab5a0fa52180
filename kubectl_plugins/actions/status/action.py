"""op-status: report on operators, wait for them and watch them. None of it writes."""

from __future__ import annotations

from typing import Any

from kubectl_plugins.actions.runtime.wait import wait
from kubectl_plugins.actions.runtime.wait_loop import OnProgress, Until, Wait
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.judging import RulesFile, judging
from kubectl_plugins.actions.status.search import Operators, Search
from kubectl_plugins.actions.status.subject import subject_of
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import Source
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.durations import format_duration
from kubectl_plugins.support.errors import InvalidRequest

_SHORTEST_OBSERVATION = 5.0


def status(
    cluster: Source,
    name: str,
    *,
    namespace: str | None = None,
    engine: str | None = None,
    all_components: bool = False,
    probe: bool = True,
    health_rules: RulesFile = None,
    observe: float = 0.0,
    **scope: Any,
) -> Report:
    """The report on one operator, by its package, Subscription, CSV or instance.

    With `observe`, it then watches for that many seconds, to find hot loops and fights.
    It also takes `all_namespaces=` and `version=`. Raises NotFound if nothing answers to `name`.
    """
    search = Search.of(cluster, name, namespace=namespace, engine=engine, all_components=all_components, **scope)
    check_observation(cluster, name, observe)
    cluster = judging(cluster, probe, health_rules)
    return observed(cluster, search.read_one(cluster), observe)


def check_observation(source: Source, name: str | None, seconds: float) -> None:
    if not seconds:
        return
    if not name or "/" in name or not isinstance(source, Cluster):
        raise InvalidRequest("--observe needs an operator's NAME, and a live cluster")
    if seconds < _SHORTEST_OBSERVATION:
        raise InvalidRequest(
            f"--observe needs at least {format_duration(_SHORTEST_OBSERVATION)} to tell a loop from a burst"
        )


def observed(source: Source, report: Report, seconds: float) -> Report:
    if not (seconds and isinstance(source, Cluster)):
        return report
    from kubectl_plugins.actions.status.observe import observe

    return observe(source, report, seconds)


def list_operators(
    cluster: Source,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    engine: str | None = None,
    probe: bool = True,
    health_rules: RulesFile = None,
) -> Operators:
    """A list of reports, one an operator.

    Its `problems` are all that is broken, by root cause, and its `not_checked` says where more could be hiding.
    """
    search = Search.of(cluster, None, namespace=namespace, all_namespaces=all_namespaces, engine=engine)
    return search.read_all(judging(cluster, probe, health_rules))


def wait_for(
    cluster: Cluster,
    name: str | None = None,
    *,
    timeout: float = 300.0,
    grace: float = 30.0,
    stable_for: float = 0.0,
    fail_fast: bool = False,
    probe: bool = True,
    health_rules: RulesFile = None,
    on_progress: OnProgress | None = None,
    **scope: Any,
) -> Report:
    """Waits for an install that something else started, or with no `name` for every operator in the namespace.

    It takes the keywords of `status` and of `wait`.
    """
    search = subject_of(cluster, name, waiting=True, **scope)
    return wait(
        judging(cluster, probe, health_rules),
        search,
        timeout=timeout,
        grace=grace,
        stable_for=stable_for,
        fail_fast=fail_fast,
        probe=probe,
        on_progress=on_progress,
    )


def watch(
    cluster: Cluster,
    name: str | None = None,
    *,
    on_change: OnProgress,
    timeout: float = float("inf"),
    probe: bool = True,
    health_rules: RulesFile = None,
    **scope: Any,
) -> Report:
    """Passes each new report to `on_change` until time runs out, and returns the last. It takes `status`'s keywords."""
    cluster = judging(cluster, probe, health_rules)
    return Wait(cluster, subject_of(cluster, name, **scope), WaitPolicy(0), until=Until.TIMEOUT).run(timeout, on_change)
