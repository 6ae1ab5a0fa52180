"""op-uninstall: find the engine that has the operator, and apply its plan."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from kubectl_plugins.actions.operation import Timeout
from kubectl_plugins.actions.removal import RemovalOperation
from kubectl_plugins.actions.removal_change import RemovalChange
from kubectl_plugins.actions.search import Search
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.registry import uninstallers
from kubectl_plugins.errors import Error, InvalidRequest
from kubectl_plugins.model.removal import Removal, UninstallOptions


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
    flags = {"delete_operands": delete_operands, "delete_crds": delete_crds, "delete_group": delete_group}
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

    def plan(snapshot: Snapshot) -> Removal:
        removals = [removal for each in uninstallers(engine) if (removal := each(snapshot, options))]
        if not removals and (name := options.name.removesuffix(f".{options.namespace}")) != options.name:
            removals = [
                found for each in uninstallers(engine) if (found := each(snapshot, replace(options, name=name)))
            ]
        if len(removals) > 1:
            names = " and ".join(removal.engine for removal in removals)
            raise Error(f'"{options.name}" is an operator of {names}', fix="Choose with --engine.")
        if not removals:
            # The search explains it best: with near matches, or with what we weren't allowed to see.
            report = Search(name=options.name, namespace=options.namespace, engine=engine or "").one(snapshot, 0)
            raise Error(f"{report.name} is in namespace {report.namespace}", fix=f"Add -n {report.namespace}.")
        return removals[0]

    return gather(cluster, plan)
