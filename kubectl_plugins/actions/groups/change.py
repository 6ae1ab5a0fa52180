"""op-groups' set-targets and repair."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.actions.groups.repair import Repair, plan_steps
from kubectl_plugins.actions.runtime.executor import Execution, Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.backups import Backup
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.olm.api.kinds import NAME, OPERATOR_GROUP
from kubectl_plugins.engines.olm.groups.change import GroupChange
from kubectl_plugins.engines.olm.groups.check import valid_namespace
from kubectl_plugins.engines.olm.groups.repair import RepairPlan
from kubectl_plugins.engines.olm.groups.set_targets import TargetOptions, TargetsDiff, diff_targets
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.finding import Finding, Ref, State
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.report import API_VERSION, verdict_fields
from kubectl_plugins.model.writes import Patch

_TIME_TO_REGRANT = 5.0


def set_targets(
    cluster: Cluster,
    name: str | None = None,
    *,
    namespace: str | None = None,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
    target_namespaces: Sequence[str] = (),
    selector: str | None = None,
    watch_all_namespaces: bool = False,
    force: bool = False,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
) -> GroupChange:
    """Changes a group's targets, and returns the change to `wait` for. Its `diff` says what that does.

    A change that would do harm raises Refused, unless it is forced. It deletes nothing: `repair_groups` does that.
    """
    options = TargetOptions(add, remove, target_namespaces, selector, watch_all_namespaces)
    with Executor(cluster, dry_run=dry_run, timeout=Timeout(timeout)) as executor:
        return GroupAction(executor, name, namespace).set_targets(options, force=force)


def repair_groups(
    cluster: Cluster,
    name: str | None = None,
    *,
    namespace: str | None = None,
    backup: str | os.PathLike[str] | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
    accept_data_loss: bool = False,
) -> GroupChange:
    """Repairs a namespace's group without asking, and returns the change to `wait` for.

    What it deletes is saved first, and the change's `backup` is that file.
    """
    consent = Consent(accept_data_loss=accept_data_loss)
    with Executor(cluster, backup=backup, dry_run=dry_run, timeout=Timeout(timeout), consent=consent) as executor:
        return GroupAction(executor, name, namespace).repair()


@dataclass(frozen=True)
class GroupResult:
    """How set-targets or repair ended. With no `outcome` it didn't wait, and claims nothing of what OLM does."""

    context: str
    change: GroupChange
    backups: Sequence[Backup]
    state: State | None
    findings: Sequence[Finding] = ()
    outcome: Outcome | None = None

    @property
    def exit_code(self) -> int:
        return self.outcome.exit_code if self.outcome else (self.state or State.READY).exit_code

    def to_dict(self) -> dict[str, Any]:
        change, report = self.change, self.outcome.report if self.outcome else None
        return {
            "apiVersion": API_VERSION,
            "kind": "OperatorGroupChange",
            "context": self.context,
            "name": change.group.name or None,
            "namespace": change.namespace,
            "state": self.state and str(self.state),
            "changed": change.changed,
            **({"effect": change.diff.to_dict()} if change.diff else {}),
            "writes": [{"verb": write.verb, **Ref.to(write.result).to_dict()} for write in change.writes],
            "backup": str(self.backups[0].path) if self.backups else None,
            "backups": [str(backup.path) for backup in self.backups],
            "components": [component.to_dict() for component in report.components] if report else [],
            **verdict_fields(self.findings, report.not_checked if report else ()),
        }


@dataclass(frozen=True, kw_only=True)
class Retargeting(Plan):
    """With no steps if it has objections that were not overruled."""

    diff: TargetsDiff


class GroupAction:
    """One run of set-targets or repair, which may go on to repair what only shows once OLM has caught up."""

    def __init__(self, executor: Executor, name: str | None, namespace: str | None) -> None:
        self.namespace = valid_namespace(namespace or executor.cluster.namespace)
        self._executor, self._name = executor, name
        self._group = Obj()
        self._diff: TargetsDiff | None = None
        self._repair: RepairPlan | None = None
        self._narrowed = False  # whether an operator has lost cluster-wide permissions

    @property
    def change(self) -> GroupChange:
        group, namespace = self._group, self.namespace
        title = f"OperatorGroup {namespace}/{group.name}" if group else f"Namespace {namespace}"
        return self._executor.stamp(
            GroupChange(name=title, namespace=namespace, engine=NAME, group=group, diff=self._diff, repair=self._repair)
        )

    def set_targets(self, options: TargetOptions, *, force: bool) -> GroupChange:
        def plan(snapshot: Snapshot) -> Retargeting:
            diff = diff_targets(snapshot, options, self._name, self.namespace)
            steps = [Patch(OPERATOR_GROUP, diff.group, diff.patch)] if force or not diff.objections else []
            return Retargeting(steps=steps, diff=diff)

        execution = self._executor.execute(lambda: gather(self._executor.cluster, plan))
        self._diff = execution.plan.diff
        self._group = next(iter(execution.results.values()), self._diff.group)
        if not execution.plan.steps:
            raise Refused(*self._diff.objections)
        return self.change

    def repair(self) -> GroupChange:
        self._repair = self._execute_repair(self._name).plan.found
        self._group = self._repair.group
        return self.change

    def finish(self, *, wait: bool, grace: float, stable_for: float) -> GroupResult:
        repair = self._repair
        left = repair.left if repair else []
        takes_a_person = any(not finding.retried for finding in left)
        if wait and (not takes_a_person or (repair and repair.repaired)):
            return self._concluded(self._settle(grace, stable_for))
        if self._narrowed:
            # Even without --wait, we stay long enough to see whether losing its permissions broke an operator.
            seconds = min(self._executor.timeout.left, stable_for + _TIME_TO_REGRANT)
            outcome = self._follow(grace, stable_for, Timeout(seconds))
            return self._concluded(outcome._replace(under_way=self.change.is_under_way(outcome.report)))
        return self._result(State.STUCK if takes_a_person else None, left)

    def refused(self, refusal: Refused) -> GroupResult:
        return self._result(State.REFUSED, refusal.findings)

    def _execute_repair(self, name: str | None, *, is_offer: bool = False) -> Execution[Repair]:
        executor = self._executor
        execution = executor.execute(lambda: plan_steps(executor.cluster, name, self.namespace, is_offer=is_offer))
        if execution.is_confirmed and execution.plan.found.narrowed:
            self._narrowed = True
        return execution

    def _settle(self, grace: float, stable_for: float) -> Outcome:
        """Some leftovers are safe to delete only once OLM has caught up, so those are offered in between."""
        outcome = self._follow(grace, stable_for)
        has_drift = (
            outcome.report.state is State.READY and self.change.conclude(outcome.report).state is not State.READY
        )
        if has_drift and self._execute_repair(None, is_offer=True).is_confirmed:
            return self._follow(grace, stable_for)
        return outcome

    def _follow(self, grace: float, stable_for: float, timeout: Timeout | None = None) -> Outcome:
        return self._executor.wait(self.change, WaitPolicy(grace, stable_for if self._narrowed else 0), timeout=timeout)

    def _concluded(self, outcome: Outcome) -> GroupResult:
        report = self.change.conclude(outcome.report)
        return self._result(report.state, report.findings, outcome._replace(report=report))

    def _result(self, state: State | None, findings: Sequence[Finding], outcome: Outcome | None = None) -> GroupResult:
        executor = self._executor
        return GroupResult(executor.cluster.context, self.change, executor.backups.files, state, findings, outcome)
