"""The approval of an InstallPlan, and what OLM then does to the cluster."""

from __future__ import annotations

from dataclasses import dataclass, replace

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.olm.api.installplan import csvs_in
from kubectl_plugins.engines.olm.api.kinds import INSTALL_PLAN
from kubectl_plugins.engines.olm.api.subscription import Install
from kubectl_plugins.engines.olm.status.goal import Goal
from kubectl_plugins.model.plan import Plan
from kubectl_plugins.model.wording import listed
from kubectl_plugins.model.writes import Patch


@dataclass(frozen=True, eq=False, kw_only=True)
class Approval(Patch):
    subscription: Obj

    def plan(self, cluster: Cluster) -> Plan:
        from kubectl_plugins.engines.olm.install.preview import diff_plan

        diff = gather(cluster, lambda snapshot: diff_plan(snapshot, Install.read(snapshot, self.subscription)))
        assert diff.plan
        return replace(diff.plan, steps=[self], warnings=diff.check(even_passing=False))


def approval(goal: Goal, install: Install) -> Approval | None:
    if not (plan := goal.plan_to_approve(install)):
        return None
    note = f"approved for {listed(csvs_in(plan))}"
    return Approval(INSTALL_PLAN, plan, {"spec": {"approved": True}}, note, subscription=install.subscription)
