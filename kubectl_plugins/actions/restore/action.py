"""Brings a backup back, and checks that it stays so once its operator has seen it."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from kubectl_plugins.actions.restore.plan import bystanders, plan_reclaim_policies, plan_restore
from kubectl_plugins.actions.restore.settling import Restored, has_an_operator
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.backups import read_backup
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.finding import State
from kubectl_plugins.ownership.marks import is_of_an_engine
from kubectl_plugins.support.errors import Error

_MOST_ROUNDS = 3
_SECONDS_OF_QUIET = 5.0  # an operator may go on for a moment after it has written a status
_SECONDS_TO_SETTLE = 120.0  # where there is no timeout


def restore(
    cluster: Cluster,
    path: str | os.PathLike[str],
    *,
    backup: str | os.PathLike[str] | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
    force: bool = False,
    delete_volumes: bool = False,
    accept_data_loss: bool = False,
) -> Change:
    """Makes the objects of a backup again. One that exists with other content is saved, and then overwritten.

    It raises Error if they don't stay as they were saved.
    """
    consent = Consent(force=force, delete_volumes=delete_volumes, accept_data_loss=accept_data_loss)
    with Executor(cluster, dry_run=dry_run, timeout=Timeout(timeout), backup=backup, consent=consent) as executor:
        change, outcome = apply_restore(executor, path)
    if outcome and outcome.exit_code:
        cause = outcome.report.cause
        raise Error(
            cause.message if cause else "time ran out before all of it was back", fix=cause.advice if cause else ""
        )
    return change


def apply_restore(executor: Executor, path: str | os.PathLike[str]) -> tuple[Restored, Outcome | None]:
    """A dry run has no outcome."""
    objects = read_backup(os.fspath(path))
    with executor.reporting_refusals("backup", "", ""):
        others = gather(executor.cluster, partial(bystanders, objects=objects))
    plan = partial(plan_restore, objects=[*objects, *others])
    has_an_engine = any(is_of_an_engine(f".{item.text('apiVersion').partition('/')[0]}") for item in objects)
    for _ in range(_MOST_ROUNDS):
        with executor.reporting_refusals("backup", "", ""):
            made = executor.make_change(lambda: gather(executor.cluster, plan))
        assert isinstance(made, Restored)
        change = made
        if change.dry_run:
            return change, None
        executor.backups.forget(Path(path))
        outcome = _settle(executor, change, is_acted_on=bool(others) or has_an_engine)
        if outcome.report.state is not State.STUCK:
            break
    if executor.changed and not outcome.exit_code:  # only now: an operator may delete a claim that it has no use for
        safe = [item for item in objects if not any(backup.has(item) for backup in executor.backups.files)]
        executor.execute(lambda: gather(executor.cluster, partial(plan_reclaim_policies, objects=safe)))
    return executor.stamp(change), outcome


def _settle(executor: Executor, change: Restored, *, is_acted_on: bool) -> Outcome:
    seconds = executor.timeout.left or _SECONDS_TO_SETTLE
    is_served = gather(executor.cluster, partial(has_an_operator, expected=change.expected))
    change = replace(change, has_an_operator=is_served)
    quiet = min(_SECONDS_OF_QUIET, seconds / 4) if (is_served or is_acted_on) and change.changed else 0.0
    return executor.wait(change, WaitPolicy(grace=quiet / 2, stable_for=quiet), timeout=Timeout(seconds))
