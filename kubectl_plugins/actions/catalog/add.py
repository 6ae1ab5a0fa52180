"""op-catalog add."""

from __future__ import annotations

from kubectl_plugins.actions.runtime.executor import Executor
from kubectl_plugins.actions.runtime.timeout import Timeout
from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.cluster.writing import DryRun
from kubectl_plugins.engines.api.registry import catalog_providers
from kubectl_plugins.model.catalog import CatalogOptions
from kubectl_plugins.model.change import Change
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.support.errors import Error


def add_catalog(
    cluster: Cluster,
    name: str,
    image: str | None = None,
    *,
    address: str | None = None,
    display_name: str | None = None,
    namespace: str | None = None,
    engine: str | None = None,
    dry_run: DryRun | bool = False,
    timeout: float = 0.0,
) -> Change:
    """Adds a catalog, or points one at another source, and returns the change to `wait` for."""
    namespace = namespace or cluster.namespace
    options = CatalogOptions(name=name, namespace=namespace, image=image, address=address, display_name=display_name)
    with Executor(cluster, dry_run=dry_run, timeout=Timeout(timeout)) as executor:
        return apply_add(executor, options, engine)


def apply_add(executor: Executor, options: CatalogOptions, engine: str | None) -> Change:
    def plan(snapshot: Snapshot) -> Installation:
        for provider in catalog_providers(engine):
            if found := provider.plan_add(snapshot, options):
                return found
        who = f"engine {engine} cannot" if engine else "no engine can"
        fix = "An image needs OLM or OLM v1 in the cluster, and --address needs OLM."
        raise Error(f"in context {snapshot.origin.context}, {who} add this catalog", fix=fix)

    return executor.make_change(lambda: gather(executor.cluster, plan).as_plan(options.name))
