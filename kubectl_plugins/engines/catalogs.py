"""op-catalog's jobs, across the engines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.threads import in_parallel
from kubectl_plugins.engines.registry import shelves
from kubectl_plugins.errors import Error, InvalidRequest, NotFound
from kubectl_plugins.plans.catalogs import Catalog, CatalogRequest, Found, Package, Shelf
from kubectl_plugins.plans.causes import listed, near_matches
from kubectl_plugins.plans.installing import despite_conflicts, is_object_name

if TYPE_CHECKING:
    from kubectl_plugins.cluster.writing import Writer
    from kubectl_plugins.plans.change import Change
    from kubectl_plugins.plans.removal import Removal

T = TypeVar("T")


def _ask_all(engine: str | None, ask: Callable[[Shelf], Found[T]]) -> Found[T]:
    answers = in_parallel(ask, shelves(engine))
    unsearched = [sentence for answer in answers for sentence in answer.unsearched]
    if not any(answer.searched or answer.items for answer in answers):
        fix = "Check that this is the cluster you mean, and that you may read its catalogs."
        raise Error("; ".join(unsearched) or "the cluster serves no catalogs of any engine", fix=fix)
    return Found([item for answer in answers for item in answer.items], unsearched, searched=True)


def search(cluster: Cluster, text: str, namespace: str | None, engine: str | None) -> Found[Package]:
    """Matches by name come first."""
    found = _ask_all(engine, lambda shelf: shelf.packages(cluster, namespace, None))
    matches = (package for package in found.items if package.matches(text))
    return replace(found, items=sorted(matches, key=lambda p: (text.casefold() not in p.name, p.name, p.catalog)))


def show(cluster: Cluster, name: str, namespace: str, catalog: str | None, engine: str | None) -> Found[Package]:
    found = _ask_all(engine, lambda shelf: shelf.packages(cluster, namespace, name))
    meant = [each for each in found.items if catalog in (None, each.catalog, each.catalog.rpartition("/")[2])]
    if meant:
        return replace(found, items=sorted(meant, key=lambda package: package.catalog))
    if found.items:
        raise NotFound(
            f"catalog {catalog} has no package {name}", fix=f"It is in {listed(p.catalog for p in found.items)}."
        )
    guesses = near_matches(name, (package.name for package in search(cluster, "", namespace, engine).items))
    fix = (
        f"Did you mean {' or '.join(guesses)}?" if guesses else f"Try: {cluster.origin.plugin('op-catalog', 'search')}"
    )
    raise NotFound("; ".join([f"no catalog that we could search has a package {name}", *found.unsearched]), fix=fix)


def list_catalogs(cluster: Cluster, namespace: str | None, engine: str | None) -> Found[Catalog]:
    return _ask_all(engine, lambda shelf: shelf.catalogs(cluster, namespace))


def add_catalog(request: CatalogRequest, writer: Writer, engine: str | None) -> Change:
    if not is_object_name(request.name):
        raise InvalidRequest(
            f'"{request.name}" cannot be a catalog\'s name', fix="Use lower-case letters, digits and dashes."
        )
    able = (shelf for shelf in shelves(engine) if shelf.can_add(writer.cluster, request))
    if (shelf := next(able, None)) is None:
        who = f"engine {engine} cannot" if engine else "no engine can"
        fix = "An image needs OLM or OLM v1 in the cluster, and --address needs OLM."
        raise Error(f"in context {writer.cluster.context}, {who} add this catalog", fix=fix)
    return replace(despite_conflicts(lambda: shelf.add(request, writer)), changed=bool(writer.writes))


def plan_catalog_removal(cluster: Cluster, name: str, namespace: str, engine: str | None) -> Removal:
    removals = [removal for shelf in shelves(engine) if (removal := shelf.removal(cluster, name, namespace))]
    if len(removals) > 1:
        raise Error(f'"{name}" is a catalog of {" and ".join(r.engine for r in removals)}', fix="Choose with --engine.")
    if removals:
        return removals[0]
    homes = [
        each.namespace for each in list_catalogs(cluster, None, engine).items if each.name == name and each.namespace
    ]
    fix = (
        f"There is one in {listed(homes)}: add -n." if homes else f"Try: {cluster.origin.plugin('op-catalog', 'list')}"
    )
    raise NotFound(f'no catalog "{name}" to remove in namespace {namespace}', fix=fix)
