"""Where a Subscription is meant to arrive, and which approvals may take it there."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.subscriptions import Install, awaits_approval
from kubectl_plugins.versions import is_newer, is_same


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The empty goal is a plain status: wherever OLM is taking it by itself."""

    csv: str = ""
    version: str = ""
    exact: bool = False  # a later version is not success
    follow_channel: bool = False  # no target is known yet: aim at the channel's head, once that can be seen
    since: float = 0.0  # when the channel was changed
    versions: Mapping[str, str] = field(default_factory=dict)  # of the channel's CSVs, by name
    may_approve: bool = False
    may_approve_shared: bool = False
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

    def is_past(self, install: Install, csv_name: str) -> bool:
        return is_newer(self.version_of(install, csv_name), self.version)

    def is_met_by(self, install: Install, csv_name: str) -> bool:
        return self.is_target(install, csv_name) or (not self.exact and self.is_past(install, csv_name))

    def leads_here(self, install: Install, csv_name: str) -> bool:
        """Whether installing that CSV is a step to the target. A version that we can't read is not."""
        if not self.is_set:
            return not install.installed  # a first install, of whatever OLM resolves to
        return self.is_target(install, csv_name) or (
            bool(install.installed) and is_newer(self.version, self.version_of(install, csv_name))
        )

    def plan_to_approve(self, install: Install) -> Obj:
        plan = install.upcoming_plan
        allowed = (
            self.may_approve
            and awaits_approval(plan)
            and self.leads_here(install, install.upcoming)
            and not is_outdated(install, self)
            and (self.may_approve_shared or not install.others_in(plan, install.upcoming))
        )
        return plan if allowed else Obj()


def is_outdated(install: Install, goal: Goal) -> bool:
    """Whether the pending plan answers an earlier spec. OLM doesn't resolve again while it waits."""
    start = install.subscription.text("spec.startingCSV")
    if start and not install.installed:
        return install.upcoming != start
    return len(goal.versions) > 0 and install.upcoming not in goal.versions
