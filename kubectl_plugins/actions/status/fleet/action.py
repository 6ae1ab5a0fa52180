"""The library's functions for fleets. Each takes a Fleet, or one cluster."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Until
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.actions.status.fleet.question import Question
from kubectl_plugins.actions.status.fleet.survey import SECONDS_FOR_A_CLUSTER, Survey
from kubectl_plugins.cluster.fleet import Fleet
from kubectl_plugins.cluster.gathering import Source
from kubectl_plugins.cluster.threads import Task
from kubectl_plugins.model.fleet import FleetReport

OnChange = Callable[[FleetReport], object]
_BETWEEN_UPDATES = 0.1  # at the least, so that hundreds of clusters that answer at once make a few updates
_NOTICE = 1.0  # of a cancellation
_SECONDS_BETWEEN_SIGNS_OF_LIFE = 5.0


def survey(
    fleet: Fleet | Source, name: str | None = None, *, timeout: float = SECONDS_FOR_A_CLUSTER, **question: Any
) -> FleetReport:
    """The operators of every cluster, or the one that `name` stands for. Each cluster has `timeout` seconds.

    It takes the keywords of `status`, and `expect=`, `operands=` and `certificates=`. `in_full=` adds the Events
    of healthy parts. A cluster that fails is a part of the result, and raises nothing.
    """
    with _surveying(Survey(Fleet.of(fleet), Question.of(name, **question), timeout)) as running:
        running.check()
        return running.report


def wait_for_fleet(
    fleet: Fleet | Source,
    name: str | None = None,
    *,
    timeout: float = 300.0,
    grace: float = 30.0,
    stable_for: float = 0.0,
    fail_fast: bool = False,
    on_progress: OnChange | None = None,
    **question: Any,
) -> FleetReport:
    """As `wait_for` in each cluster, until every one has its final verdict. It takes the keywords of `survey`."""
    seconds, policy = min(timeout, SECONDS_FOR_A_CLUSTER), partial(WaitPolicy, grace, stable_for, fail_fast)
    waiting = Survey(Fleet.of(fleet), Question.of(name, waiting=True, **question), seconds, policy)
    return _follow(waiting, timeout, Until.FINAL, on_progress or (lambda report: None))


def watch_fleet(
    fleet: Fleet | Source,
    name: str | None = None,
    *,
    on_change: OnChange,
    timeout: float = float("inf"),
    **question: Any,
) -> FleetReport:
    """Passes each new report to `on_change` until time runs out, and returns the last.

    It takes the keywords of `survey`. A report is new also when only its times of checking are.
    """
    watching = Survey(Fleet.of(fleet), Question.of(name, **question), min(timeout, SECONDS_FOR_A_CLUSTER))
    return _follow(watching, timeout, Until.TIMEOUT, on_change)


def _follow(running: Survey, timeout: float, until: Until, on_change: OnChange) -> FleetReport:
    """The caller's own thread calls `on_change`."""
    has_ended = threading.Event()

    def follow() -> None:
        try:
            running.follow(Timeout(timeout), until)
        finally:
            has_ended.set()
            running.changed.set()

    with _surveying(running):
        task, last_update = Task(follow), time.monotonic()
        while not has_ended.is_set():
            if running.changed.wait(_NOTICE) or time.monotonic() - last_update > _SECONDS_BETWEEN_SIGNS_OF_LIFE:
                running.changed.clear()
                on_change(running.report)
                last_update = time.monotonic()
                running.cancellation.sleep(_BETWEEN_UPDATES)
            running.cancellation.check()
        task.result()
        on_change(report := running.report)
        return report


@contextmanager
def _surveying(running: Survey) -> Iterator[Survey]:
    try:
        yield running
    finally:
        running.cancellation.cancel()
