"""Applies as much of a repair plan as still holds."""

from __future__ import annotations

import os

from kubectl_plugins.actions.runtime.deleting import delete_saved
from kubectl_plugins.actions.runtime.executor import Operation
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import COPIED_FROM
from kubectl_plugins.engines.olm.api.kinds import CSV
from kubectl_plugins.engines.olm.groups.reconcile import request_reconcile
from kubectl_plugins.engines.olm.groups.repair import DELETED_KINDS, RepairPlan, plan_repair
from kubectl_plugins.engines.olm.groups.scope import labelled, usual_queries
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import Error


def read_repair_plan(cluster: Cluster, name: str | None, namespace: str) -> RepairPlan:
    """A plan that rests on having seen everything."""
    plan = gather(cluster, lambda seen: plan_repair(seen, name, namespace), expecting=usual_queries(namespace))
    if plan.not_checked:
        unseen = listed(dict.fromkeys(f"{gap.kind}s ({gap.reason})" for gap in plan.not_checked))
        fix = "A repair has to see all of them across the cluster. Ask an administrator for those permissions."
        raise Error(f"cannot tell what is safe to repair without listing {unseen}", fix=fix)
    return plan


def apply_repair(operation: Operation, plan: RepairPlan, backup: str | os.PathLike[str] | None = None) -> None:
    """Deletes first, so that what OLM sees when it reconciles is what it has to repair."""
    cluster, writer = operation.cluster, operation.writer
    deletions = _whole(cluster, _still_due(cluster, plan), plan.namespace)
    operation.save(deletions, backup, f"repair-{plan.namespace}")

    def stop(edited: list[Obj]) -> None:
        """An edit may mean that someone relies on it."""
        operation.save(edited, backup, f"repair-{plan.namespace}")
        raise _changed(edited[0])

    for name, kind in DELETED_KINDS.items():
        delete_saved(writer, kind, [item for item in deletions if item.kind == name], stop)
    for item in plan.reconciles:
        request_reconcile(writer, item)


def _still_due(cluster: Cluster, plan: RepairPlan) -> list[Obj]:
    """While the question was on the screen, someone may have widened the group again. No precondition sees that."""
    if not plan.deletions:
        return []
    fresh = {item.uid: item for item in read_repair_plan(cluster, None, plan.namespace).deletions}
    for item in plan.deletions:
        if item.uid not in fresh and cluster.get(DELETED_KINDS[item.kind], item.name, item.namespace).uid == item.uid:
            raise _changed(item)
    return [fresh[item.uid] for item in plan.deletions if item.uid in fresh]


def _changed(item: Obj) -> Error:
    message = f"{item.kind} {item.name}, or its group, has changed since it was listed, so it was not deleted"
    return Error(message, fix="Run the same command again.")


def _whole(cluster: Cluster, items: list[Obj], source: str) -> list[Obj]:
    """Of copies we have read only the metadata. One that is gone by now needs no saving."""

    def read(snapshot: Snapshot) -> list[Obj]:
        copies = [item for item in items if item.kind == CSV.name]
        listings = [snapshot.list(CSV, copy.namespace, labels=labelled(COPIED_FROM, source)) for copy in copies]
        if not all(listing.seen for listing in listings):
            raise Error("cannot read the copied CSVs to save them, so nothing was deleted", fix="Try again.")
        uids = {copy.uid for copy in copies}
        bodies = (listing.named(copy.name) for copy, listing in zip(copies, listings, strict=True))
        return [*(item for item in items if item.kind != CSV.name), *(each for each in bodies if each.uid in uids)]

    return gather(cluster, read)
