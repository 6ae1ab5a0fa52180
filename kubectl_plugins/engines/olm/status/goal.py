"""Where a Subscription is meant to arrive, and which approvals may take it there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.installplan import awaits_approval, csvs_in
from kubectl_plugins.engines.olm.api.packagemanifest import Channel, subscribed_channel
from kubectl_plugins.engines.olm.api.subscription import Install, is_manual
from kubectl_plugins.model.finding import State
from kubectl_plugins.support.versions import is_newer, is_same

# With no package server to name the channel's head, this long a calm is our only sign that no hop follows.
QUIET_SECONDS = 20.0


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The empty goal is a plain status: wherever OLM is taking it by itself."""

    csv: str = ""
    version: str = ""
    exact: bool = False  # a later version is not success
    follow_channel: bool = False  # no target is known yet: aim at the channel's head, once that can be seen
    since: float = 0.0  # when the channel was changed
    versions: Mapping[str, str] = field(default_factory=dict)  # of the channel's CSVs, by name
    head: str = ""  # the last of them
    may_approve: bool = False
    may_approve_shared: bool = False
    companions: Mapping[str, Goal] = field(default_factory=dict)  # of the Subscriptions applied with it, by name
    up_to: bool = False  # it was asked for with --approve-up-to, so no advice may write the Subscription
    dropped_config: Obj = field(default_factory=Obj)  # the config before our change, whose traces must go

    @property
    def is_set(self) -> bool:
        return bool(self.csv or self.version)

    def version_of(self, install: Install, csv_name: str) -> str:
        return self.versions.get(csv_name) or install.version_of(csv_name)

    def is_target(self, install: Install, csv_name: str) -> bool:
        if self.csv:
            return csv_name == self.csv
        return bool(csv_name) and is_same(self.version_of(install, csv_name), self.version)

    def position_of(self, install: Install, csv_name: str) -> int:
        """-1 before the target, 1 past it, and else 0. In the upgrade graph, 1.0.1-1 may follow 1.0.1."""
        if not csv_name or self.is_target(install, csv_name):
            return 0
        edges = [(csv.text("spec.replaces"), csv.name) for csv in install.csvs] + [
            (install.installed, install.upcoming)
        ]
        for earlier, later in edges + [(name, self.head) for name in self.versions]:
            if csv_name in (earlier, later) and self.is_target(install, later if csv_name == earlier else earlier):
                return -1 if csv_name == earlier else 1
        version = self.version_of(install, csv_name)
        return is_newer(version, self.version) - is_newer(self.version, version)

    def is_past(self, install: Install, csv_name: str) -> bool:
        return self.position_of(install, csv_name) > 0

    def within(self, channel: Channel | None) -> Goal:
        return replace(self, versions=channel.all_versions, head=channel.head_csv) if channel else self

    def is_met_by(self, install: Install, csv_name: str) -> bool:
        return self.is_target(install, csv_name) or (not self.exact and self.is_past(install, csv_name))

    def leads_here(self, install: Install, csv_name: str) -> bool:
        """Whether installing that CSV is a step to the target. A version that we can't read is not."""
        if not self.is_set:
            return not install.installed  # a first install, of whatever OLM resolves to
        is_on_the_way = bool(install.installed) or csv_name == install.subscription.text("spec.startingCSV")
        return self.is_target(install, csv_name) or (is_on_the_way and self.position_of(install, csv_name) < 0)

    def unwanted_in(self, install: Install, plan: Obj) -> list[str]:
        """The plan's CSVs that neither this goal nor a companion's asks for."""
        others = install.others_in(plan, install.upcoming)
        for neighbour, goal in self._with_companions(install):
            if goal.may_approve and goal.leads_here(neighbour, neighbour.upcoming):
                others = [name for name in others if name in neighbour.others_in(plan, neighbour.upcoming)]
        return others

    def awaits_companions(self, install: Install) -> bool:
        """Once it ran, a plan without them would put this operator's next version into theirs."""
        planned = csvs_in(install.upcoming_plan)
        return any(
            not (companion.installed or companion.upcoming in planned)
            for companion, _ in self._with_companions(install)
        )

    def _with_companions(self, install: Install) -> list[tuple[Install, Goal]]:
        return [
            (install.of(neighbour), self.companions[neighbour.name])
            for neighbour in install.neighbours
            if neighbour.name in self.companions
        ]

    def plan_to_approve(self, install: Install) -> Obj:
        plan = install.upcoming_plan
        allowed = (
            self.may_approve
            and awaits_approval(plan)
            and self.leads_here(install, install.upcoming)
            and not is_outdated(install, self)
            and (self.may_approve_shared or not self.unwanted_in(install, plan))
            and not self.awaits_companions(install)
        )
        return plan if allowed else Obj()


def is_outdated(install: Install, goal: Goal) -> bool:
    """Whether the pending plan answers an earlier spec. OLM doesn't resolve again while it waits."""
    start = install.subscription.text("spec.startingCSV")
    if start and not install.installed:
        return install.upcoming != start
    return len(goal.versions) > 0 and install.upcoming not in goal.versions


def aimed(snapshot: Snapshot, install: Install, goal: Goal) -> Goal:
    if goal.follow_channel and not goal.is_set and (channel := subscribed_channel(snapshot, install.subscription)):
        return replace(goal, csv=channel.head_csv, version=channel.head.text("version")).within(channel)
    return goal


def has_arrived(install: Install, goal: Goal, now: float) -> bool:
    """Whether the installed CSV is the one to judge, with no other to come first."""
    if not install.installed:
        return False
    if goal.is_set:
        # An upgrade beyond the goal that is under way already has the installed CSV on its way out.
        leaving = bool(install.csvs.named(install.upcoming))
        return goal.is_met_by(install, install.installed) and not leaving
    if goal.follow_channel:
        last_move = max(goal.since, install.csvs.named(install.installed).time("status.lastTransitionTime") or 0)
        unsettled = install.subscription.condition("BundleUnpacking", "True") or install.upcoming
        return not unsettled and abs(now - last_move) >= QUIET_SECONDS
    waits = awaits_approval(install.upcoming_plan) or (
        not install.plans.seen
        and install.subscription.condition("InstallPlanPending").get("reason") == "RequiresApproval"
    )
    return not install.upcoming or waits


def are_approvals_ahead(install: Install, goal: Goal, state: State, now: float) -> bool:
    """Whether we have yet to approve the last plan, and nothing says that it won't come."""
    if not goal.may_approve or has_arrived(install, goal, now) or state is State.NEEDS_APPROVAL:
        return False
    if install.upcoming_plan.at("spec.approved") is True:
        return goal.is_set and not goal.is_met_by(install, install.upcoming) and is_manual(install.subscription)
    return state is not State.FAILED and (goal.is_set or not install.installed)
