"""op-uninstall: find the engine that has the operator, and apply its plan."""

from __future__ import annotations

import itertools
import os
from dataclasses import replace
from typing import Any

from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.actions.uninstall.removal import RemovalOperation
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.api.registry import by_certainty, engines, uninstallers
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.support.errors import Error, InvalidRequest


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
    dry_run: DryRun | bool = False,
    ignore_not_found: bool = False,
) -> RemovalChange:
    """Removes an operator without asking, and returns the change to `wait` for: Ready then means gone.

    User data is saved first, to `backup` or the current folder; the change's `backup` is that file. Operands
    have `timeout` seconds to go. If they don't, the operator stays, and the change never becomes Ready.
    """
    flags: dict[str, Any] = {
        "delete_operands": delete_operands,
        "delete_crds": delete_crds,
        "delete_group": delete_group,
    }
    options = UninstallOptions(name=name, namespace=namespace or cluster.namespace, force=force, **flags)
    operation = RemovalOperation(cluster, dry_run=dry_run, timeout=Timeout())
    return apply_uninstall(
        operation, options, engine, backup=backup, ignore_not_found=ignore_not_found, stage_timeout=timeout
    )


def apply_uninstall(
    operation: RemovalOperation, options: UninstallOptions, engine: str | None, **how: Any
) -> RemovalChange:
    return operation.remove(options.name, options.namespace, lambda cluster: _plan(cluster, options, engine), **how)


def _plan(cluster: Cluster, options: UninstallOptions, engine: str | None) -> Removal:
    if not options.name:
        raise InvalidRequest("the operator's name is empty")
    names = dict.fromkeys([options.name, options.name.removesuffix(f".{options.namespace}")])
    tiers = [uninstallers(engine)] if engine else [uninstallers(among=tier) for tier in by_certainty(engines())]

    def plan(snapshot: Snapshot) -> Removal:
        for tier, name in itertools.product(tiers, names):
            asked = replace(options, name=name, engine=engine)
            removals: list[Removal] = [removal for each in tier if (removal := each(snapshot, asked))]
            if len(removals) > 1:
                which = " and ".join(removal.engine for removal in removals)
                raise Error(f'"{options.name}" is an operator of {which}', fix="Choose with --engine.")
            if removals:
                return removals[0]
            if snapshot.missing:
                raise Error("the engines have not all answered yet")
        # The search explains it best: with near matches, or with what we weren't allowed to see.
        report = Search(name=options.name, namespace=options.namespace, engine=engine or "").one(snapshot, 0)
        raise Error(f"{report.name} is in namespace {report.namespace}", fix=f"Add -n {report.namespace}.")

    return gather(cluster, plan)


def remove_leftovers(
    cluster: Cluster,
    target: str | None = None,
    *,
    namespace: str | None = None,
    force: bool = False,
    backup: str | os.PathLike[str] | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
) -> RemovalChange:
    """Clears what absent operators left behind, or what of that holds `TYPE/NAME` up, without asking."""
    operation = RemovalOperation(cluster, dry_run=dry_run, timeout=Timeout(timeout))
    return apply_leftovers(operation, target, namespace or cluster.namespace, force=force, backup=backup)


def apply_leftovers(
    operation: RemovalOperation,
    target: str | None,
    namespace: str,
    *,
    force: bool,
    ignore_not_found: bool = False,
    **how: Any,
) -> RemovalChange:
    from kubectl_plugins.actions.uninstall.leftovers import plan_leftovers

    def plan(cluster: Cluster) -> Removal:
        return gather(cluster, lambda snapshot: plan_leftovers(snapshot, target, namespace, cluster.now(), force=force))

    return operation.remove("leftovers", "", plan, ignore_not_found=ignore_not_found or target is None, **how)
