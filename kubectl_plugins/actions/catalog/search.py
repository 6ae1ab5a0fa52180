"""op-catalog's search, show and list, across the engines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.engines.api.catalog import CatalogProvider
from kubectl_plugins.engines.api.registry import catalog_providers
from kubectl_plugins.model.catalog import Catalog, Package, SearchResult
from kubectl_plugins.model.wording import listed, near_matches
from kubectl_plugins.support.errors import Error, NotFound

T = TypeVar("T")


def _ask_all(engine: str | None, ask: Callable[[CatalogProvider], SearchResult[T]]) -> SearchResult[T]:
    answers = in_parallel(ask, catalog_providers(engine))
    unsearched = [sentence for answer in answers for sentence in answer.unsearched]
    if not any(answer.searched or answer.items for answer in answers):
        fix = "Check that this is the cluster you mean, and that you may read its catalogs."
        raise Error("; ".join(unsearched) or "the cluster serves no catalogs of any engine", fix=fix)
    return SearchResult([item for answer in answers for item in answer.items], unsearched, searched=True)


def search_catalogs(
    cluster: Cluster,
    text: str = "",
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    engine: str | None = None,
) -> SearchResult[Package]:
    """The packages that match every word of `text`, in the catalogs that the namespace sees. Names rank first."""
    namespace = None if all_namespaces else namespace or cluster.namespace
    found = _ask_all(engine, lambda provider: provider.packages(cluster, namespace, None))
    matches = (package for package in found.items if package.matches(text))
    return replace(
        found,
        items=sorted(matches, key=lambda package: (text.casefold() not in package.name, package.name, package.catalog)),
    )


def show_package(
    cluster: Cluster, name: str, *, namespace: str | None = None, catalog: str | None = None, engine: str | None = None
) -> SearchResult[Package]:
    """The package in each catalog that has it, with its details. Raises NotFound if none does."""
    namespace = namespace or cluster.namespace
    found = _ask_all(engine, lambda provider: provider.packages(cluster, namespace, name))
    meant = [
        package for package in found.items if catalog in (None, package.catalog, package.catalog.rpartition("/")[2])
    ]
    if meant:
        return replace(found, items=sorted(meant, key=lambda package: package.catalog))
    if found.items:
        raise NotFound(
            f"catalog {catalog} has no package {name}",
            fix=f"It is in {listed(package.catalog for package in found.items)}.",
        )
    guesses = near_matches(
        name, (package.name for package in search_catalogs(cluster, namespace=namespace, engine=engine).items)
    )
    fix = (
        f"Did you mean {' or '.join(guesses)}?" if guesses else f"Try: {cluster.origin.plugin('op-catalog', 'search')}"
    )
    raise NotFound("; ".join([f"no catalog that we could search has a package {name}", *found.unsearched]), fix=fix)


def list_catalogs(
    cluster: Cluster, *, namespace: str | None = None, engine: str | None = None
) -> SearchResult[Catalog]:
    """The catalogs of one namespace, or else of all, with their health."""
    return _ask_all(engine, lambda provider: provider.catalogs(cluster, namespace))
