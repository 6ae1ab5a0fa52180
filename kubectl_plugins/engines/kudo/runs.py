"""Runs of plans, as an Instance shows them. A run is known by the uid that KUDO's webhook gives it."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj

COMPLETE = "COMPLETE"
FATAL = "FATAL_ERROR"
LIFECYCLE_PLANS = ("deploy", "update", "upgrade")


class Run(NamedTuple):
    plan: str
    uid: str


def scheduled(instance: Obj) -> Run | None:
    """The run that the spec asks for. The webhook clears it just before the status shows the result."""
    plan = instance.text("spec.planExecution.planName")
    return Run(plan, instance.text("spec.planExecution.uid")) if plan else None


def last_runs(instance: Obj) -> dict[Run, Obj]:
    """Each plan's last run, the latest first. Times are whole seconds, so of equals a failure counts as later."""
    entries = [
        (str(plan), Obj(entry)) for plan, entry in instance.part("status.planStatus").items() if isinstance(entry, dict)
    ]
    entries.sort(key=lambda named: _recency(named[1]), reverse=True)
    return {
        Run(plan, status.text("uid")): status
        for plan, status in entries
        if status.text("status") not in ("", "NEVER_RUN")
    }


def _recency(entry: Obj) -> tuple[float, bool, bool]:
    return entry.time("lastUpdatedTimestamp") or 0, not has_ended(entry), entry.text("status") == FATAL


def latest(instance: Obj) -> Run | None:
    return scheduled(instance) or next(iter(last_runs(instance)), None)


def has_ended(entry: Obj) -> bool:
    return entry.text("status") in (COMPLETE, FATAL)


def known_uids(instance: Obj) -> frozenset[str]:
    return frozenset(run.uid for run in (scheduled(instance), *last_runs(instance)) if run)


def first_new(instance: Obj, plan: str, earlier: frozenset[str]) -> Run | None:
    """The run of `plan` that isn't one of the `earlier` ones, if it shows yet."""
    runs = (*last_runs(instance), scheduled(instance))
    return next((run for run in runs if run and run.plan == plan and run.uid and run.uid not in earlier), None)


def trouble(entry: Obj, status: str) -> tuple[str, str]:
    """Which part of a run has this status, and its message: the deepest one that says why."""
    for phase in entry.parts("phases"):
        for step in phase.parts("steps"):
            if step.text("status") == status:
                message = step.text("message") or phase.text("message") or entry.text("message")
                return f"step {step.text('name')} of phase {phase.text('name')}", message
    for phase in entry.parts("phases"):
        if phase.text("status") == status:
            return f"phase {phase.text('name')}", phase.text("message") or entry.text("message")
    return "", entry.text("message")
