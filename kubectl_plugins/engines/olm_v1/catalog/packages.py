"""What the ClusterCatalogs offer, for search and show. Pure."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION, NAME, package_of
from kubectl_plugins.engines.olm_v1.content import CatalogPackage, read_content
from kubectl_plugins.health.operators.samples import examples_in
from kubectl_plugins.model.catalog import Package, SearchResult


def offered_packages(snapshot: Snapshot, name: str | None) -> SearchResult[Package]:
    catalogs = snapshot.list(CATALOG)
    if catalogs.gap is Gap.NOT_SERVED:
        return SearchResult(unsearched=[])
    if catalogs.gap:
        return SearchResult(unsearched=[f"ClusterCatalogs cannot be listed ({catalogs.gap.value})"])
    content, extensions = read_content(snapshot, catalogs), snapshot.list(EXTENSION)
    packages = [
        _described(snapshot.origin, offer, extensions, whole=bool(name))
        for offer in (content.of(name) if name else content.offers)
    ]
    unsearched = [
        f"the packages of ClusterCatalog {catalog} cannot be read ({why})" for catalog, why in content.unread.items()
    ]
    return SearchResult(packages, unsearched, searched=bool(content.offers) or not unsearched)


def _described(origin: Origin, offer: CatalogPackage, extensions: Listing, *, whole: bool) -> Package:
    name, head = offer.entry.name, next(iter(offer.bundles(offer.default_channel)), Obj())
    place = head.table("annotations").get("operatorframework.io/suggested-namespace") or name.replace(".", "-")[:63]
    flags = ("--engine", NAME, "--catalog", offer.catalog, "--channel", offer.default_channel, "--create-namespace")
    package = Package(
        name=name,
        engine=NAME,
        catalog=offer.catalog,
        version=head.text("version"),
        default_channel=offer.default_channel,
        display_name=head.text("displayName"),
        description=f"{head.text('annotations.description')}\n\n{head.text('description')}".strip(),
        keywords=head.texts("keywords"),
        kinds=head.texts("apis"),
        installed_in=[extension.text("spec.namespace") for extension in extensions if package_of(extension) == name]
        if extensions.seen
        else None,
        install_command=origin.plugin("op-install", name, *flags, "--wait", namespace=place),
    )
    if not whole:
        return package
    problems = ["it depends on other operators, which OLM v1 does not support"] if head.get("needs_others") else []
    details: dict[str, Any] = {
        "provider": head.text("provider.name"),
        "installModes": [mode.text("type") for mode in head.parts("installModes") if mode.get("supported")],
        "providedAPIs": head.texts("apis"),
        "minKubeVersion": head.text("minKubeVersion"),
        "channels": [{"name": channel, "versions": offer.versions(channel)} for channel in offer.channels],
        "problems": problems,
    }
    return replace(package, details=details, examples=examples_in(head.table("annotations")) or [])
