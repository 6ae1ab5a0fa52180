"""A write to a Subscription, as something to wait for."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.config import is_same_config
from kubectl_plugins.engines.olm.api.kinds import NAME, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.subscription import Install, is_manual, pin_of
from kubectl_plugins.engines.olm.install.approval import approval
from kubectl_plugins.engines.olm.status.goal import Goal, aimed, are_approvals_ahead
from kubectl_plugins.engines.olm.status.operator import judge_subscription
from kubectl_plugins.engines.olm.status.remedies import RETRY_MARK
from kubectl_plugins.engines.olm.status.resolution import unreferenced_csv
from kubectl_plugins.health.assessment import Assessment, Detail
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.codes import DELETED, SUPERSEDED
from kubectl_plugins.model.finding import Finding
from kubectl_plugins.model.plan import PlannedWrite
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.wording import listed
from kubectl_plugins.model.writes import Patch
from kubectl_plugins.support.quoting import ShellCommand


@dataclass(frozen=True, kw_only=True)
class SubscriptionChange(Change):
    engine: str = NAME
    written: Obj = field(repr=False)  # the Subscription, as our write left it
    goal: Goal

    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now)
        subscriptions = assessment.snapshot.list(SUBSCRIPTION, self.namespace)
        subscription = subscriptions.named(self.written.name)
        if assessment.need(subscriptions, SUBSCRIPTION.name, self.namespace):
            if not (overtaken := self._overtaken(snapshot.origin, subscription)):
                return judge_subscription(snapshot, subscription, self.goal, now, Detail.CHAIN)
            assessment.found(overtaken)
        return assessment.report(self.name, self.namespace, self.engine, target_version=self.goal.version or None)

    def _overtaken(self, origin: Origin, subscription: Obj) -> Finding | None:
        """Whether what OLM works on is no longer what we asked for, so that its success wouldn't be ours."""
        advice = "Find out who did that. To see what is there now:"
        fix = origin.plugin("op-status", namespace=self.namespace)
        if subscription.uid != self.written.uid or subscription.deleting:
            message = (
                f"Subscription {self.written.name} was {'replaced' if subscription else 'deleted'} while we waited"
            )
            return DELETED.at(self.written, message, advice=advice, fix=fix)
        ours, theirs = _terms(self.written), _terms(subscription)
        changed = [term for term in ours if ours[term] != theirs[term]]
        if not is_same_config(self.written.part("spec.config"), subscription.part("spec.config")):
            changed.append("config")
        if changed:
            message = f"someone changed the {listed(changed)} of Subscription {subscription.name} while we waited"
            return SUPERSEDED.at(subscription, message, advice=advice, fix=fix)
        return None

    def due_write(self, snapshot: Snapshot, report: Report) -> PlannedWrite | None:
        install = self._to_approve_for(snapshot)
        return (approval(self.goal, install) or _another_resolution(install)) if install else None

    def _to_approve_for(self, snapshot: Snapshot) -> Install | None:
        subscription = snapshot.list(SUBSCRIPTION, self.namespace).named(self.written.name)
        if not self.goal.may_approve or self._overtaken(snapshot.origin, subscription):
            return None
        return Install.read(snapshot, subscription)

    def resume_command(self, origin: Origin) -> ShellCommand:
        if is_manual(self.written) and not self.goal.exact and self.goal.version:  # only the command remembers the aim
            return origin.plugin(
                "op-status", self.name, "--version", self.goal.version, "--wait", namespace=self.namespace
            )
        return super().resume_command(origin)

    def first_due_write(self, snapshot: Snapshot) -> PlannedWrite | None:
        if not self.goal.may_approve:
            return None
        stored = snapshot.list(SUBSCRIPTION, self.namespace).named(self.written.name)
        install = replace(self, written=stored)._to_approve_for(snapshot) if stored else None
        return approval(self.goal, install) if install else None

    def has_writes_ahead(self, snapshot: Snapshot, report: Report, now: float) -> bool:
        subscription = snapshot.list(SUBSCRIPTION, self.namespace).named(self.written.name)
        if self._overtaken(snapshot.origin, subscription):
            return False
        install = Install.read(snapshot, subscription)
        return are_approvals_ahead(install, aimed(snapshot, install, self.goal), report.state, now)


def _another_resolution(install: Install) -> PlannedWrite | None:
    """Between two versions, OLM may trip over the CSV that it is replacing, and then not try again by itself."""
    subscription, csvs = install.subscription, install.csvs
    name = unreferenced_csv(subscription.condition("ResolutionFailed", "True").text("message"))
    if not (name and csvs.seen) or csvs.named(name) or subscription.annotations.get(RETRY_MARK) == name:
        return None
    patch = {"metadata": {"annotations": {RETRY_MARK: name}}}
    return Patch(SUBSCRIPTION, subscription, patch, "to have OLM resolve it again")


def _terms(subscription: Obj) -> dict[str, object]:
    return {
        "package": subscription.text("spec.name"),
        "channel": subscription.text("spec.channel"),
        "catalog": (subscription.text("spec.sourceNamespace"), subscription.text("spec.source")),
        "pin": pin_of(subscription),
    }
