"""OLM can finish a step of an install after its Subscription has gone. Pure."""

from __future__ import annotations

from dataclasses import dataclass

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import originals, package_of
from kubectl_plugins.engines.olm.api.installplan import awaits_approval
from kubectl_plugins.engines.olm.api.kinds import CSV, INSTALL_PLAN, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.subscription import Install
from kubectl_plugins.model.codes import SUPERSEDED, Refused
from kubectl_plugins.model.effects import Deletion


def is_installing(install: Install) -> bool:
    if awaits_approval(install.upcoming_plan):
        return False
    return bool(install.upcoming) or install.csvs.named(install.installed).text("status.phase") not in (
        "Succeeded",
        "Failed",
    )


@dataclass(frozen=True)
class Stragglers:
    subscription: Obj

    @classmethod
    def of(cls, snapshot: Snapshot, subscription: Obj) -> Stragglers | None:
        """None unless this was the package's only Subscription."""
        if not subscription or len(_subscribers(snapshot, subscription)) > 1:
            return None
        return cls(subscription)

    def __call__(self, snapshot: Snapshot) -> list[Deletion]:
        subscription, package = self.subscription, self.subscription.text("spec.name")
        if again := [
            subscriber for subscriber in _subscribers(snapshot, subscription) if subscriber.uid != subscription.uid
        ]:
            message = f"{package} has Subscription {again[0].name} again, so OLM installs it anew"
            raise Refused(
                SUPERSEDED.at(again[0], message, advice="Remove it from whatever manages it, or from what needs it.")
            )
        if not snapshot.list(SUBSCRIPTION, subscription.namespace).seen:
            return []
        plans = [
            Deletion(INSTALL_PLAN, plan)
            for plan in snapshot.list(INSTALL_PLAN, subscription.namespace)
            if {owner.get("uid") for owner in plan.parts("metadata.ownerReferences")} == {subscription.uid}
            and plan.text("status.phase") not in ("Complete", "Failed")
        ]
        csvs = (
            csv
            for csv in originals(snapshot, subscription.namespace)
            if package_of(csv) == package or csv.name == subscription.text("status.currentCSV")
        )
        return [*plans, *(Deletion(CSV, csv) for csv in csvs)]


def _subscribers(snapshot: Snapshot, subscription: Obj) -> list[Obj]:
    neighbours = snapshot.list(SUBSCRIPTION, subscription.namespace)
    return [neighbour for neighbour in neighbours if neighbour.text("spec.name") == subscription.text("spec.name")]
