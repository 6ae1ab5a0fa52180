"""op-uninstall: find the engine that has the operator, and apply its plan."""

from __future__ import annotations

import itertools
import os
from dataclasses import replace

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.actions.uninstall.removal import Removed, remove
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.api.registry import engines, uninstallers
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.consent import Consent, Finalizers
from kubectl_plugins.model.removal import Removal, UninstallOptions
from kubectl_plugins.ownership.controllers import by_certainty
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
    delete_volumes: bool = False,
    finalizers: Finalizers | None = None,
    accept_data_loss: bool = False,
) -> RemovalChange:
    """Removes an operator without asking, and returns the change to `wait` for: Ready then means gone.

    User data is saved first, to `backup` or the user's state folder; the change's `backup` is that file. Operands
    have `timeout` seconds to go. If they don't, the operator stays, and the change never becomes Ready.
    """
    options = UninstallOptions(
        name=name,
        namespace=namespace or cluster.namespace,
        engine=engine,
        delete_operands=delete_operands,
        delete_crds=delete_crds,
        delete_group=delete_group,
        seconds_for_operands=timeout,
    )
    consent = Consent(
        force=force, delete_volumes=delete_volumes, finalizers=finalizers, accept_data_loss=accept_data_loss
    )
    with Executor(cluster, dry_run=dry_run, backup=backup, consent=consent) as executor:
        return apply_uninstall(executor, options, ignore_not_found=ignore_not_found).change


def apply_uninstall(executor: Executor, options: UninstallOptions, *, ignore_not_found: bool) -> Removed:
    if not options.name:
        raise InvalidRequest("the operator's name is empty")

    def plan(cluster: Cluster) -> Removal:
        asked = replace(options, consent=executor.consent, chosen=executor.backups.going)
        return gather(cluster, lambda snapshot: plan_uninstall(snapshot, asked))

    return remove(executor, options.name, options.namespace, plan, ignore_not_found=ignore_not_found, options=options)


def plan_uninstall(snapshot: Snapshot, options: UninstallOptions) -> Removal:
    engine = options.engine
    names = dict.fromkeys([options.name, options.name.removesuffix(f".{options.namespace}")])
    tiers = [uninstallers(engine)] if engine else [uninstallers(among=tier) for tier in by_certainty(engines())]
    for tier, name in itertools.product(tiers, names):
        asked = replace(options, name=name)
        removals: list[Removal] = [removal for uninstaller in tier if (removal := uninstaller(snapshot, asked))]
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


def remove_leftovers(
    cluster: Cluster,
    target: str | None = None,
    *,
    namespace: str | None = None,
    force: bool = False,
    backup: str | os.PathLike[str] | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
    delete_volumes: bool = False,
    finalizers: Finalizers | None = None,
    accept_data_loss: bool = False,
) -> RemovalChange:
    """Clears what absent operators left behind, or what of that holds `TYPE/NAME` up, without asking."""
    consent = Consent(
        force=force, delete_volumes=delete_volumes, finalizers=finalizers, accept_data_loss=accept_data_loss
    )
    with Executor(cluster, dry_run=dry_run, timeout=Timeout(timeout), backup=backup, consent=consent) as executor:
        options = UninstallOptions(name=target or "", namespace=namespace or cluster.namespace)
        return apply_leftovers(executor, options).change


def apply_leftovers(executor: Executor, options: UninstallOptions, *, ignore_not_found: bool = False) -> Removed:
    """The name in `options` is a TYPE/NAME, or empty for all."""
    from kubectl_plugins.actions.uninstall.leftovers import plan_leftovers

    def plan(cluster: Cluster) -> Removal:
        force = executor.consent.force
        return gather(
            cluster, lambda seen: plan_leftovers(seen, options.name, options.namespace, cluster.now(), force=force)
        )

    return remove(executor, "leftovers", "", plan, ignore_not_found=ignore_not_found or not options.name)
