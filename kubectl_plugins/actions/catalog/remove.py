"""op-catalog remove."""

from __future__ import annotations

import os

from kubectl_plugins.actions.catalog.search import list_catalogs
from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.actions.uninstall.removal import Removed, remove
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.api.registry import catalog_providers
from kubectl_plugins.health.resources.removal import RemovalChange
from kubectl_plugins.model.consent import Consent
from kubectl_plugins.model.removal import Removal
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import Error, NotFound


def remove_catalog(
    cluster: Cluster,
    name: str,
    *,
    namespace: str | None = None,
    engine: str | None = None,
    ignore_not_found: bool = False,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
    backup: str | os.PathLike[str] | None = None,
    accept_data_loss: bool = False,
) -> RemovalChange:
    """Removes a catalog without asking, and returns the change to `wait` for: Ready then means gone."""
    consent = Consent(accept_data_loss=accept_data_loss)
    with Executor(cluster, dry_run=dry_run, timeout=Timeout(timeout), backup=backup, consent=consent) as executor:
        return apply_remove(executor, name, namespace, engine, ignore_not_found=ignore_not_found).change


def apply_remove(
    executor: Executor, name: str, namespace: str | None, engine: str | None, *, ignore_not_found: bool
) -> Removed:
    place = namespace or executor.cluster.namespace
    return remove(
        executor,
        name,
        place,
        lambda cluster: plan_catalog_removal(cluster, name, place, engine),
        ignore_not_found=ignore_not_found,
    )


def plan_catalog_removal(cluster: Cluster, name: str, namespace: str, engine: str | None) -> Removal:
    providers = catalog_providers(engine)
    plans = gather(
        cluster, lambda snapshot: [provider.plan_remove(snapshot, name, namespace) for provider in providers]
    )
    removals = list(filter(None, plans))
    if len(removals) > 1:
        engine_names = " and ".join(removal.engine for removal in removals)
        raise Error(f'"{name}" is a catalog of {engine_names}', fix="Choose with --engine.")
    if removals:
        return removals[0]
    namespaces = [
        catalog.namespace
        for catalog in list_catalogs(cluster, engine=engine).items
        if catalog.name == name and catalog.namespace
    ]
    fix = (
        f"There is one in {listed(namespaces)}: add -n."
        if namespaces
        else f"Try: {cluster.origin.plugin('op-catalog', 'list')}"
    )
    raise NotFound(f'no catalog "{name}" to remove in namespace {namespace}', fix=fix)
