"""op-groups' set-targets and repair."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.actions.groups.repair import apply_repair, read_repair_plan
from kubectl_plugins.actions.runtime.executor import Operation
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.runtime.wait_loop import Outcome
from kubectl_plugins.actions.runtime.wait_policy import WaitPolicy
from kubectl_plugins.cluster.backups import Backup
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.writing import DryRun, Patch, despite_conflicts
from kubectl_plugins.engines.olm.api.kinds import NAME, OPERATOR_GROUP
from kubectl_plugins.engines.olm.groups.change import GroupChange
from kubectl_plugins.engines.olm.groups.check import valid_namespace
from kubectl_plugins.engines.olm.groups.repair import RepairPlan
from kubectl_plugins.engines.olm.groups.set_targets import TargetOptions, TargetsDiff, diff_targets
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.report import API_VERSION, Finding, Ref, State, verdict_fields
from kubectl_plugins.model.wording import counted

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
    operation = GroupOperation(cluster, name, namespace, dry_run=dry_run, timeout=Timeout(timeout))
    return operation.set_targets(options, force=force)


def repair_groups(
    cluster: Cluster,
    name: str | None = None,
    *,
    namespace: str | None = None,
    backup: str | os.PathLike[str] | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
) -> GroupChange:
    """Repairs a namespace's group without asking, and returns the change to `wait` for.

    What it deletes is saved first, and the change's `backup` is that file.
    """
    return GroupOperation(cluster, name, namespace, backup=backup, dry_run=dry_run, timeout=Timeout(timeout)).repair()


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
            "backups": [str(backup.path) for backup in self.backups],
            "components": [component.to_dict() for component in report.components] if report else [],
            **verdict_fields(self.findings, report.not_checked if report else ()),
        }


class GroupOperation(Operation):
    def __init__(
        self,
        cluster: Cluster,
        name: str | None,
        namespace: str | None,
        *,
        backup: str | os.PathLike[str] | None = None,
        **how: Any,
    ) -> None:
        super().__init__(cluster, **how)
        self.namespace = valid_namespace(namespace or cluster.namespace)
        self._name = name
        self._backup = backup
        self._group = Obj()
        self._diff: TargetsDiff | None = None
        self._plan: RepairPlan | None = None
        self._narrowed = False  # whether an operator has lost cluster-wide permissions

    @property
    def change(self) -> GroupChange:
        group, namespace = self._group, self.namespace
        title = f"OperatorGroup {namespace}/{group.name}" if group else f"Namespace {namespace}"
        backup = self.backups[-1].path if self.backups else None
        return self.stamp(
            GroupChange(
                name=title,
                namespace=namespace,
                engine=NAME,
                group=group,
                diff=self._diff,
                repair=self._plan,
                backup=backup,
            )
        )

    def set_targets(self, options: TargetOptions, *, force: bool) -> GroupChange:
        def attempt() -> None:
            diff = gather(self.cluster, lambda snapshot: diff_targets(snapshot, options, self._name, self.namespace))
            self._group, self._diff = diff.group, diff
            self.observer.planned(diff)
            if diff.objections and not force:
                raise Refused(*diff.objections)
            self._group = Patch(OPERATOR_GROUP, diff.group, diff.patch).apply(self.writer)

        despite_conflicts(attempt)
        return self.change

    def repair(self) -> GroupChange:
        plan = self._plan = read_repair_plan(self.cluster, self._name, self.namespace)
        self._group = plan.group
        if plan.repaired:
            self.observer.planned(plan)
            if not self.is_dry_run:
                self.paused(lambda: self.observer.confirm("Go ahead?", required=bool(plan.deletions)))
            self._apply(plan)
        return self.change

    def finish(self, *, wait: bool, grace: float, stable_for: float) -> GroupResult:
        plan = self._plan
        left = plan.left if plan else []
        takes_a_person = any(not finding.retried for finding in left)
        if wait and (not takes_a_person or (plan and plan.repaired)):
            return self._result(self._settle(grace, stable_for))
        if self._narrowed:
            # Even without --wait, we stay long enough to see whether losing its permissions broke an operator.
            outcome = self._follow(grace, stable_for, Timeout(min(self.timeout.left, stable_for + _TIME_TO_REGRANT)))
            return self._result(outcome._replace(under_way=self.change.is_under_way(outcome.report)))
        return GroupResult(
            self.cluster.context, self.change, self.backups, State.STUCK if takes_a_person else None, left
        )

    def refused(self, refusal: Refused) -> GroupResult:
        return GroupResult(self.cluster.context, self.change, self.backups, State.REFUSED, refusal.findings)

    def _apply(self, plan: RepairPlan) -> None:
        apply_repair(self, plan, self._backup)
        self._narrowed = self._narrowed or bool(plan.narrowed)

    def _settle(self, grace: float, stable_for: float) -> Outcome:
        """Some leftovers are safe to delete only once OLM has caught up, so those are offered in between."""
        outcome = self._follow(grace, stable_for)
        if outcome.report.state is State.READY and self.change.conclude(outcome.report).state is not State.READY:
            plan = read_repair_plan(self.cluster, None, self.namespace)
            if plan.deletions:
                self.observer.planned(plan)
                if self.paused(lambda: self.observer.offer(f"Delete {counted(len(plan.deletions), 'object')}?")):
                    self._apply(plan)
                    return self._follow(grace, stable_for)
        return outcome

    def _follow(self, grace: float, stable_for: float, timeout: Timeout | None = None) -> Outcome:
        return self.wait(self.change, WaitPolicy(grace, stable_for if self._narrowed else 0), timeout=timeout)

    def _result(self, outcome: Outcome) -> GroupResult:
        report = self.change.conclude(outcome.report)
        outcome = outcome._replace(report=report)
        return GroupResult(self.cluster.context, self.change, self.backups, report.state, report.findings, outcome)
