"""`uninstall`: find the engine that has the operator, and carry out its plan."""

from __future__ import annotations

import os
from pathlib import Path

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import Writer
from kubectl_plugins.engines.registry import removers
from kubectl_plugins.engines.status import Search
from kubectl_plugins.errors import Error, InvalidRequest
from kubectl_plugins.plans.change import Change
from kubectl_plugins.plans.removal import Removal, UninstallRequest
from kubectl_plugins.plans.removing import remove
from kubectl_plugins.plans.report import State
from kubectl_plugins.plans.waiting import wait


def uninstall(
    cluster: Cluster,
    name: str,
    *,
    namespace: str | None = None,
    engine: str | None = None,
    delete_operands: bool = False,
    delete_crds: bool = False,
    delete_group: bool = False,
    force: bool = False,
    backup: str | os.PathLike[str] | None = None,
    timeout: float = 300.0,
) -> Change:
    """Removes an operator without asking, and returns the change to `wait` for: Ready then means gone.

    User data is saved first, to `backup` or the current folder; the change's `backup` is that file. Operands
    have `timeout` seconds to go. If they don't, the operator stays, and the change never becomes Ready.
    """
    flags = {"delete_operands": delete_operands, "delete_crds": delete_crds, "delete_group": delete_group}
    request = UninstallRequest(name=name, namespace=namespace or cluster.namespace, force=force, **flags)
    return remove(
        plan_removal(cluster, request, engine),
        Writer(cluster),
        await_gone=lambda change: wait(cluster, change, timeout=timeout).state is State.READY,
        backup=Path(backup) if backup else None,
    )


def plan_removal(cluster: Cluster, request: UninstallRequest, engine: str | None) -> Removal:
    if not request.name:
        raise InvalidRequest("the operator's name is empty")

    def plan(snapshot: Snapshot) -> Removal:
        removals = [removal for each in removers(engine) if (removal := each.removal(snapshot, request))]
        if len(removals) > 1:
            names = " and ".join(removal.engine for removal in removals)
            raise Error(f'"{request.name}" is an operator of {names}', fix="Choose with --engine.")
        if not removals:
            # The search explains it best: with near matches, or with what we weren't allowed to see.
            report = Search(name=request.name, namespace=request.namespace, engine=engine or "").one(snapshot, 0)
            raise Error(f"{report.name} is in namespace {report.namespace}", fix=f"Add -n {report.namespace}.")
        return removals[0]

    return gather(cluster, plan)
