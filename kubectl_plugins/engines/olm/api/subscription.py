"""A Subscription, together with the objects around it."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import dependencies, originals
from kubectl_plugins.engines.olm.api.installplan import csvs_in, new_dependencies, version_in
from kubectl_plugins.engines.olm.api.kinds import INSTALL_PLAN, SUBSCRIPTION

PIN = "kubectl-op/pinned-version"


def is_manual(subscription: Obj) -> bool:
    return subscription.text("spec.installPlanApproval") == "Manual"


def is_generated(subscription: Obj) -> bool:
    return "olm.generated-by" in subscription.annotations


def pin_of(subscription: Obj) -> str:
    return subscription.annotations.get(PIN, "") if is_manual(subscription) else ""


class Install(NamedTuple):
    subscription: Obj
    neighbours: tuple[Obj, ...]
    csvs: Listing
    plans: Listing

    @classmethod
    def read(cls, snapshot: Snapshot, subscription: Obj) -> Install:
        namespace = subscription.namespace
        neighbours = tuple(other for other in snapshot.list(SUBSCRIPTION, namespace) if other.name != subscription.name)
        return cls(subscription, neighbours, originals(snapshot, namespace), snapshot.list(INSTALL_PLAN, namespace))

    def of(self, neighbour: Obj) -> Install:
        others = (
            subscription
            for subscription in (self.subscription, *self.neighbours)
            if subscription.name != neighbour.name
        )
        return Install(neighbour, tuple(others), self.csvs, self.plans)

    @property
    def package(self) -> str:
        return self.subscription.text("spec.name")

    @property
    def namespace(self) -> str:
        return self.subscription.namespace

    @property
    def installed(self) -> str:
        """Set as soon as a CSV of that name exists, in any phase, and even if it is a copy."""
        return self.subscription.text("status.installedCSV")

    @property
    def upcoming(self) -> str:
        """The CSV that OLM has resolved to, and not yet seen."""
        current = self.subscription.text("status.currentCSV")
        return current if current != self.installed else ""

    @property
    def upcoming_plan(self) -> Obj:
        plan = self.plans.named(self.subscription.text("status.installPlanRef.name"))
        return plan if self.upcoming in csvs_in(plan) else Obj()

    def subscription_for(self, csv_name: str) -> Obj:
        subscriptions = (self.subscription, *self.neighbours)
        return next((each for each in subscriptions if each.text("status.currentCSV") == csv_name), Obj())

    def plan_that_delivered(self, csv_name: str) -> Obj:
        """Empty once OLM has pruned it."""
        approved = (plan for plan in self.plans if csv_name in csvs_in(plan) and plan.at("spec.approved") is True)
        return max(approved, key=lambda plan: plan.number("spec.generation"), default=Obj())

    def version_of(self, csv_name: str) -> str:
        planned = (version_in(plan, csv_name) for plan in self.plans if csv_name in csvs_in(plan))
        return self.csvs.named(csv_name).text("spec.version") or next(filter(None, planned), "")

    @property
    def own_dependencies(self) -> list[Obj]:
        """The Subscriptions that OLM generated for it, unless someone has taken one over by making it manual."""
        needed = {csv.name for csv in dependencies(self.csvs.named(self.installed), self.csvs)}
        return [
            other
            for other in self.neighbours
            if is_generated(other) and not is_manual(other) and other.text("status.installedCSV") in needed
        ]

    def others_in(self, plan: Obj, own_csv: str) -> list[str]:
        """The plan's CSVs that can't be shown to be ours or our dependencies'."""
        ours = {
            own_csv,
            *new_dependencies(plan),
            *(dependency.text("status.currentCSV") for dependency in self.own_dependencies),
        }
        return [name for name in csvs_in(plan) if name not in ours]
