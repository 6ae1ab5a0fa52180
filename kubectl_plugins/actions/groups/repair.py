"""The steps of a repair."""

from __future__ import annotations

from dataclasses import dataclass

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.engines.olm.groups.reconcile import request_reconcile
from kubectl_plugins.engines.olm.groups.repair import DELETED_KINDS, RepairPlan, plan_repair
from kubectl_plugins.engines.olm.groups.scope import usual_queries
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.plan import Confirm, Delete, Plan, Step, changed_since_listed
from kubectl_plugins.model.wording import counted, listed
from kubectl_plugins.support.errors import Error


def read_repair_plan(cluster: Cluster, name: str | None, namespace: str) -> RepairPlan:
    """A plan that rests on having seen everything."""
    plan = gather(cluster, lambda seen: plan_repair(seen, name, namespace), expecting=usual_queries(namespace))
    if plan.not_checked:
        unseen = listed(dict.fromkeys(f"{gap.kind}s ({gap.reason})" for gap in plan.not_checked))
        fix = "A repair has to see all of them across the cluster. Ask an administrator for those permissions."
        raise Error(f"cannot tell what is safe to repair without listing {unseen}", fix=fix)
    return plan


@dataclass(frozen=True, kw_only=True)
class Repair(Plan):
    found: RepairPlan
    cluster: Cluster

    def check_against(self, agreed: Plan, outcome: str) -> None:
        """While the question was on the screen, someone may have widened the group again. No precondition sees that."""
        due = {item.uid for item in self.at_stake}
        for deletion in agreed.own_deletions:
            item = deletion.object
            if item.uid not in due and self.cluster.get(deletion.kind, item.name, item.namespace).uid == item.uid:
                raise changed_since_listed(item)
        super().check_against(agreed, outcome)


def plan_steps(cluster: Cluster, name: str | None, namespace: str, *, is_offer: bool = False) -> Repair:
    """It deletes first, so that what OLM sees when it reconciles is what it has to repair."""
    found = read_repair_plan(cluster, name, namespace)
    if not (found.deletions if is_offer else found.repaired):
        return Repair(steps=(), found=found, cluster=cluster)
    question = f"Delete {counted(len(found.deletions), 'object')}?" if is_offer else "Go ahead?"
    steps: list[Step] = [
        Confirm(question, required=bool(found.deletions), is_offer=is_offer),
        Delete(
            [Deletion(DELETED_KINDS[item.kind], item, is_only_copy=True) for item in found.deletions],
            stop_if_edited=True,
        ),
        *map(request_reconcile, found.reconciles),
    ]
    return Repair(steps=steps, label=f"repair-{namespace}", found=found, cluster=cluster)
