"""Runs plans that the gate has cleared: all of one action's, under one timeout and one cancellation."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from kubectl_plugins.actions.runtime.baselines import forget_baselines, keep_baselines, take_baselines
from kubectl_plugins.actions.runtime.observer import Observer
from kubectl_plugins.actions.runtime.saving import Backups
from kubectl_plugins.actions.runtime.steps import StepRunner
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome, Until, Wait
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.retrying import despite_conflicts, is_conflict
from kubectl_plugins.cluster.writing import DryRun, Write, Writer
from kubectl_plugins.model.awaited import Awaited
from kubectl_plugins.model.baseline import Baseline
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import FINALIZERS_WOULD_RUN, LOSSES, Refused
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.finding import Finding, State
from kubectl_plugins.model.installation import ChangePlan
from kubectl_plugins.model.plan import Await, ClearAgain, Confirm, Edit, HandOver, Plan, PlanAgain, PlannedWrite, Step
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.cancellation import Cancellation
from kubectl_plugins.support.errors import ApiError, Error, InvalidRequest

if TYPE_CHECKING:
    from kubectl_plugins.safety.gate import Clearance

SomePlan = TypeVar("SomePlan", bound=Plan)
SomeChange = TypeVar("SomeChange", bound=Change)
_DRY_RUNS: dict[object, DryRun] = {
    False: "none",
    True: "client",
    "none": "none",
    "client": "client",
    "server": "server",
}
_MOST_PLANS = 7
_SECONDS_FOR_LAST_WRITES = 5.0


@dataclass
class Execution(Generic[SomePlan]):
    shown: SomePlan
    plan: SomePlan  # as it was made last
    results: dict[Step, Obj]
    is_confirmed: bool = False
    stopped_at: Outcome | None = None  # the wait that didn't get Ready


class Executor:
    """Once its `with` block has ended, however it ended, none of its threads sends another write."""

    def __init__(
        self,
        cluster: Cluster,
        *,
        dry_run: DryRun | bool = False,
        timeout: Timeout | None = None,
        observer: Observer | None = None,
        backup: str | os.PathLike[str] | None = None,
        consent: Consent | None = None,
        follows_resources: bool = True,
    ) -> None:
        mode = _DRY_RUNS.get(dry_run)
        if mode is None:
            raise InvalidRequest(f'"{dry_run}" is not a kind of dry run', fix="Choose none, client or server.")
        self.dry_run = mode
        self.is_dry_run = mode != "none"
        self.timeout = timeout or Timeout()
        self.observer = observer or Observer()
        self.consent = consent or Consent()
        self.follows_resources = follows_resources
        self.backups = Backups(cluster, backup, self.observer)
        cluster = cluster.for_looking() if self.is_dry_run else cluster
        self._cluster = cluster.cancelled_by(Cancellation(cluster.cancellation))
        self._writer = Writer(self._cluster, dry_run=mode, on_write=None if self.is_dry_run else self.observer.wrote)

    def __enter__(self) -> Executor:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        cancellation, left = self._cluster.cancellation, self.timeout.left
        cancellation.cancel()
        cancellation.await_writes(min(left or _SECONDS_FOR_LAST_WRITES, _SECONDS_FOR_LAST_WRITES))

    @property
    def cluster(self) -> Cluster:
        return self.timeout.bound(self._cluster)

    @property
    def writes(self) -> Sequence[Write]:
        return self._writer.writes

    @property
    def changed(self) -> bool:
        return bool(self.writes) and not self.is_dry_run

    def stamp(self, change: SomeChange) -> SomeChange:
        """The change, with what this run has written and saved."""
        return replace(
            change,
            changed=self.changed,
            dry_run=self.is_dry_run,
            writes=tuple(self.writes),
            backup=self.backups.main_file,
            consent=self.consent,
        )

    @contextmanager
    def reporting_refusals(self, name: str, namespace: str, engine: str) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            report = Report(self._cluster.context, name, namespace, engine, State.REFUSED, findings=refusal.findings)
            refusal.report = replace(report, changed=self.changed)
            raise

    def execute(self, make_plan: Callable[[], SomePlan]) -> Execution[SomePlan]:
        """Plans, shows the plan, and runs it. After a conflict the plan rests on a state that is gone: all again."""
        try:
            return despite_conflicts(self.cluster, lambda: self._execute(make_plan))
        except ApiError as error:
            if not is_conflict(error):
                raise
            raise Error(f"others keep changing the same object: {error.message}", fix="Try again.") from error

    def _execute(self, make_plan: Callable[[], SomePlan]) -> Execution[SomePlan]:
        clearance = self._clear(make_plan, self.cluster)
        self.observer.planned(clearance.plan)
        execution = Execution(clearance.plan, clearance.plan, {})
        for _ in range(_MOST_PLANS):
            if not (step := self._run_until_stale(execution, clearance)):
                return execution
            plan_anew = partial(clearance.rest_after, step) if isinstance(step, ClearAgain) else make_plan
            clearance = self._clear(plan_anew, self.cluster, clearance)
            execution.plan = clearance.plan
            if self.observer.asks_first and execution.is_confirmed:
                execution.plan.check_against(
                    execution.shown, "the rest stays" if self.changed else "nothing was changed"
                )
        raise Error("resources keep being made, so the operator stays", fix="Stop whatever makes them.")

    def _clear(
        self, make_plan: Callable[[], SomePlan], cluster: Cluster, earlier: Clearance[SomePlan] | None = None
    ) -> Clearance[SomePlan]:
        """If only finalizers are in the way, the user can decide on the spot."""
        from kubectl_plugins.actions.runtime.reactions import with_reactions
        from kubectl_plugins.safety.gate import clear

        plan = make_plan() if self.consent.is_sandbox else with_reactions(cluster, make_plan())
        try:
            return gather(cluster, lambda snapshot: clear(snapshot, plan, self.consent, earlier))
        except Refused as refusal:
            if [finding.code for finding in refusal.findings] != [FINALIZERS_WOULD_RUN.code]:
                raise
            with self._asking():
                choice = self.observer.choose_finalizers(refusal.findings[0])
            if not choice:
                raise
        self.consent = replace(self.consent, finalizers=choice)
        return self._clear(make_plan, self.cluster, earlier)

    def _run_until_stale(self, execution: Execution[SomePlan], clearance: Clearance[SomePlan]) -> Step | None:
        """Returns the step at which it stopped because the cluster has moved on, as it does during a question."""
        permits, writes_before = clearance.permits, len(self.writes)
        for step in clearance.plan.steps:
            if not isinstance(step, Confirm | Await | PlanAgain | HandOver):
                runner = StepRunner(self._writer.cleared_for(permits, self.cluster), self.backups)
                runner.run(step)
                execution.results |= runner.results
            elif self.is_dry_run or (isinstance(step, Confirm) and execution.is_confirmed):
                continue
            elif isinstance(step, HandOver):
                return None
            elif isinstance(step, PlanAgain):
                if len(self.writes) > writes_before:
                    return step
            elif isinstance(step, Confirm):
                execution.is_confirmed = self._ask(step)
                if self.observer.asks_first or not execution.is_confirmed:
                    return step if execution.is_confirmed else None
            elif step.is_optional:
                self._wait_briefly(step)
            else:
                awaited = self.stamp(step.awaited) if isinstance(step.awaited, Change) else step.awaited
                timeout = None if step.seconds is None else Timeout(step.seconds)
                outcome = self.wait(awaited, WaitPolicy(step.grace), timeout=timeout)
                if outcome.report.state is not State.READY:
                    execution.stopped_at = outcome
                    return None
        return None

    def _ask(self, step: Confirm) -> bool:
        with self._asking():
            if step.is_offer:
                return self.observer.offer(step.question)
            self.observer.confirm(step.question, required=step.required)
            return True

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """The time that someone takes to answer doesn't count against the timeout."""
        asked = time.monotonic()
        yield
        self.timeout = replace(self.timeout, started=self.timeout.started + time.monotonic() - asked)

    def write(self, write: PlannedWrite | Edit, deadline: float | None = None) -> Sequence[Finding]:
        """A plan of one write, which is not shown. It gives the warnings, and may raise a conflict."""
        cluster = self.cluster if deadline is None else self._cluster.until(deadline)
        clearance = self._clear(
            lambda: Plan(steps=[write]) if isinstance(write, Edit) else write.plan(cluster), cluster
        )
        runner = StepRunner(self._writer.cleared_for(clearance.permits, cluster), self.backups)
        for step in clearance.plan.steps:
            if not isinstance(step, Await):
                runner.run(step)
            elif not self.is_dry_run:
                self._wait_briefly(step)
        return clearance.plan.warnings

    def _wait_briefly(self, step: Await) -> None:
        seconds = min(step.seconds or 0.0, self.timeout.left or float("inf"))
        Wait(self._cluster, step.awaited, WaitPolicy(step.grace)).run(seconds)

    def make_change(self, make_plan: Callable[[], ChangePlan]) -> Change:
        """Returns what to wait for. A dry run goes on to the write that a wait would begin with."""
        baselines: list[Baseline] = []

        def plan_and_note() -> ChangePlan:
            plan = make_plan()
            if plan.operators and self.follows_resources and not self.is_dry_run and len(self.writes) == start:
                baselines[:] = take_baselines(self.cluster, plan.operators, is_changing=plan.is_changing)
            return plan

        start = len(self.writes)
        try:
            execution = self.execute(plan_and_note)
        finally:
            keep_baselines(self._cluster, baselines if len(self.writes) > start else ())
        change = replace(execution.plan.change(execution.results), baselines=baselines)
        agreed = [warning for warning in execution.shown.warnings if warning.code in LOSSES]
        warnings = [*agreed, *execution.plan.warnings, *change.warnings]
        if self.is_dry_run and (write := gather(self.cluster, change.first_due_write)):
            warnings += self.write(write)
        return self.stamp(replace(change, warnings=tuple(dict.fromkeys(warnings))))

    def wait(
        self, awaited: Awaited, policy: WaitPolicy, *, to_the_end: bool = True, timeout: Timeout | None = None
    ) -> Outcome:
        """Even if not `to_the_end`, it stays for the approvals that were asked for: nobody else will make them."""
        has_written = self.changed or (isinstance(awaited, Change) and awaited.changed)
        cluster = self._cluster if has_written else self._cluster.for_looking()  # a cache may lag behind a write
        wait = Wait(cluster, awaited, policy, until=Until.FINAL if to_the_end else Until.HANDED_OVER, write=self.write)
        outcome = self.observer.follow(wait, timeout or self.timeout)
        if isinstance(awaited, Change) and awaited.baselines:
            if to_the_end and outcome.report.state is State.READY:
                forget_baselines(self._cluster, awaited.baselines)
            elif outcome.report.changed:  # the wait itself may have written, as it does an approval
                keep_baselines(self._cluster, awaited.baselines)
        return outcome
