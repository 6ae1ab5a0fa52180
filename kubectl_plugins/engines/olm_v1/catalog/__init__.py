"""OLM v1's side of op-catalog: ClusterCatalogs, and their packages."""

from __future__ import annotations

from dataclasses import dataclass

from kubectl_plugins.cluster.client import Cluster
from kubectl_plugins.cluster.gathering import gather
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Gap, Query
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.catalog import CatalogProvider
from kubectl_plugins.engines.api.checks import managed_elsewhere, must_list
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION, NAME, selects
from kubectl_plugins.engines.olm_v1.catalog.packages import offered_packages
from kubectl_plugins.engines.olm_v1.status.clustercatalog import catalog_health
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.catalog import Catalog, CatalogOptions, Package, SearchResult
from kubectl_plugins.model.change import CatalogChange, Change
from kubectl_plugins.model.codes import CANNOT_CHECK, DELETED, SUPERSEDED, as_warning
from kubectl_plugins.model.effects import Deletion
from kubectl_plugins.model.installation import Installation
from kubectl_plugins.model.plan import Delete, Kept
from kubectl_plugins.model.removal import Removal
from kubectl_plugins.model.report import Report
from kubectl_plugins.model.writes import Create, Patch
from kubectl_plugins.support.errors import InvalidRequest
from kubectl_plugins.support.quoting import ShellCommand

_IMAGE = "spec.source.image.ref"


class OlmV1Catalogs(CatalogProvider):
    def packages(self, cluster: Cluster, namespace: str | None, name: str | None) -> SearchResult[Package]:
        return gather(cluster, lambda snapshot: offered_packages(snapshot, name))

    def catalogs(self, cluster: Cluster, namespace: str | None) -> SearchResult[Catalog]:
        listing = cluster.fetch(Query(CATALOG))
        if listing.gap is Gap.NOT_SERVED:
            return SearchResult()
        if listing.gap:
            return SearchResult(unsearched=[f"ClusterCatalogs cannot be listed ({listing.gap.value})"])
        return SearchResult([_described(cluster.origin, catalog) for catalog in listing], searched=True)

    def plan_add(self, snapshot: Snapshot, options: CatalogOptions) -> Installation | None:
        if not (image := options.image) or snapshot.list(CATALOG).gap is Gap.NOT_SERVED:
            return None
        if options.display_name:
            raise InvalidRequest("a ClusterCatalog has no display name", fix="Leave --display-name out.")
        if not (present := must_list(snapshot, CATALOG, None, "OLM v1").named(options.name)):
            spec = {"source": {"type": "Image", "image": {"ref": image}}}
            return _AddClusterCatalog(main=Create(CATALOG, {"metadata": {"name": options.name}, "spec": spec}, image))
        # The server refuses to poll an image that is named by its digest.
        polling = {"pollIntervalMinutes": None} if "@" in image else {}
        patch = {"spec": {"source": {"image": {"ref": image, **polling}}}} if present.text(_IMAGE) != image else {}
        main = Patch(CATALOG, present, patch, f"{image}, was {present.text(_IMAGE)}")
        return _AddClusterCatalog(main=main, warnings=tuple(filter(None, [managed_elsewhere(present)])))

    def plan_remove(self, snapshot: Snapshot, name: str, namespace: str) -> Removal | None:
        return _removal(snapshot, name)


@dataclass(frozen=True, kw_only=True)
class _AddClusterCatalog(Installation):
    def change(self, written: Obj) -> Change:
        return ClusterCatalogChange(name=written.name, namespace="", engine=NAME, written=written)


@dataclass(frozen=True, kw_only=True)
class ClusterCatalogChange(CatalogChange):
    def assess(self, snapshot: Snapshot, now: float) -> Report:
        assessment = Assessment(snapshot, now)
        found = assessment.snapshot.list(CATALOG, name=self.name)
        catalog = found.first
        if not assessment.need(found, CATALOG.name):
            pass
        elif catalog.uid != self.written.uid or catalog.deleting:
            assessment.found(DELETED.at(self.written, f"ClusterCatalog {self.name} was deleted"))
        elif catalog.text(_IMAGE) != self.written.text(_IMAGE):
            assessment.found(
                SUPERSEDED.at(catalog, f"someone pointed ClusterCatalog {self.name} at {catalog.text(_IMAGE)}")
            )
        else:
            state, message, finding = catalog_health(assessment.origin, catalog)
            assessment.found(finding)
            assessment.step(catalog, state, message)
        return assessment.report(self.name, self.namespace, self.engine)

    def resume_command(self, origin: Origin) -> ShellCommand:
        return origin.plugin("op-catalog", "add", self.name, self.written.text(_IMAGE), "--engine", NAME, "--wait")


def _described(origin: Origin, catalog: Obj) -> Catalog:
    state, _, finding = catalog_health(origin, catalog)
    return Catalog(name=catalog.name, engine=NAME, source=catalog.text(_IMAGE), state=state, finding=finding)


def _removal(snapshot: Snapshot, name: str) -> Removal | None:
    if not (catalog := snapshot.list(CATALOG, name=name).first):
        return None
    extensions, warnings = snapshot.list(EXTENSION), [managed_elsewhere(catalog)]
    if not extensions.seen:
        warnings.append(as_warning(CANNOT_CHECK.at(catalog, "ClusterExtensions cannot be listed, and some may use it")))
    why = "it may come from this catalog: it keeps running, but gets no upgrade from there"
    users = (extension for extension in extensions if selects(extension, catalog))
    return Removal(
        name=name,
        namespace="",
        engine=NAME,
        steps=[Delete([Deletion(CATALOG, catalog)])],
        kept=tuple(
            Kept(f"operator {extension.name} in {extension.text('spec.namespace')}", why) for extension in users
        ),
        warnings=tuple(filter(None, warnings)),
    )


PROVIDER = OlmV1Catalogs()
