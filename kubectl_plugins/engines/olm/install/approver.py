"""--approve-up-to: approves the plans on the way to a version, and leaves the Subscription to its owner."""

from __future__ import annotations

from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.checks import must_list
from kubectl_plugins.engines.olm.api.kinds import NAME, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.subscription import Install, pin_of
from kubectl_plugins.engines.olm.install.approval import approval
from kubectl_plugins.engines.olm.install.options import OlmOptions
from kubectl_plugins.engines.olm.status.goal import Goal, are_approvals_ahead
from kubectl_plugins.engines.olm.status.operator import judge_subscription
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import NOT_CREATED_YET
from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.writes import Patch
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.versions import is_newer


@dataclass(frozen=True, kw_only=True)
class Approvals(Change):
    engine: str = NAME
    goal: Goal

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now)
        if install := self._install(assessment.snapshot):
            return judge_subscription(snapshot, install.subscription, self.goal, now, Detail.CHAIN)
        if assessment.need(assessment.snapshot.list(SUBSCRIPTION, self.namespace), SUBSCRIPTION.name, self.namespace):
            message = f"there is no Subscription to {self.name} in {self.namespace} yet that allows {self.goal.version}"
            assessment.found(NOT_CREATED_YET.at(Ref(SUBSCRIPTION.name, self.name, self.namespace), message))
        return assessment.report(self.name, self.namespace, self.engine, target_version=self.goal.version)

    def _install(self, snapshot: Snapshot) -> Install | None:
        """One that is pinned to an earlier version is yet to be updated by its owner."""
        subscriptions = snapshot.list(SUBSCRIPTION, self.namespace)
        found = next(
            (subscription for subscription in subscriptions if subscription.text("spec.name") == self.name),
            subscriptions.named(self.name),
        )
        is_usable = found and not found.deleting and not is_newer(self.goal.version, pin_of(found))
        return Install.read(snapshot, found) if is_usable else None

    def due_write(self, snapshot: Snapshot, report: Report) -> PlannedWrite | None:
        return self.first_due_write(snapshot)

    def first_due_write(self, snapshot: Snapshot) -> PlannedWrite | None:
        return approval(self.goal, install) if (install := self._install(snapshot)) else None

    def has_writes_ahead(self, snapshot: Snapshot, report: Report, now: float) -> bool:
        return not (install := self._install(snapshot)) or are_approvals_ahead(install, self.goal, report.state, now)

    def resume_command(self, origin: Origin) -> ShellCommand:
        words = ("op-install", self.name, "--approve-up-to", self.goal.version, "--wait")
        return origin.plugin(*words, namespace=self.namespace)


@dataclass(frozen=True, kw_only=True)
class _NoWrites(Installation):
    approvals: Approvals

    def change(self, written: Obj) -> Change:
        return self.approvals


def plan_approvals(snapshot: Snapshot, options: OlmOptions) -> Installation:
    must_list(snapshot, SUBSCRIPTION, options.namespace, "OLM")
    version = str(options.approve_up_to).removeprefix("v")
    goal = Goal(version=version, exact=True, up_to=True, may_approve=True, may_approve_shared=options.approve_shared)
    approvals = Approvals(name=options.package, namespace=options.namespace, goal=goal)
    return _NoWrites(main=Patch(SUBSCRIPTION, Obj(), {}), approvals=approvals)
