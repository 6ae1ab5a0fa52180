"""What the ClusterCatalogs hold, as catalogd serves it through the API server's Service proxy."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from semver import Version

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.cluster.objects import Obj, parse_object
from kubectl_plugins.cluster.probes import proxy_path, refused
from kubectl_plugins.cluster.queries import Listing, Probe, Reply
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm_v1.status.clustercatalog import is_switched_off
from kubectl_plugins.support.versions import parse_version

_DESCRIBED = ("displayName", "description", "keywords", "provider", "minKubeVersion", "installModes")


@dataclass(frozen=True, kw_only=True)
class ReadCatalog(Probe):
    """The answer has an entry for each package, with its `channels` and `bundles` by name."""

    kind = Kind("v1", "CatalogContent", "services/proxy")
    seconds = 60.0
    is_private = is_constant = is_read = True
    path: str

    def request(self) -> tuple[str, Any]:
        return f"{self.path}/api/v1/all", None

    def answer(self, reply: Reply) -> Listing:
        if not reply.ok:
            return refused(reply)
        packages: dict[str, Obj] = defaultdict(lambda: Obj(channels={}, bundles={}))
        for blob in map(parse_object, reply.data.splitlines()):
            name, schema = blob.text("name"), blob.text("schema")
            if schema == "olm.package":
                packages[name].update(metadata={"name": name}, defaultChannel=blob.text("defaultChannel"))
            elif schema == "olm.channel":
                packages[blob.text("package")]["channels"][name] = [
                    entry.text("name") for entry in blob.parts("entries")
                ]
            elif schema == "olm.bundle":
                packages[blob.text("package")]["bundles"][name] = _digest(blob)
        return Listing(tuple(package for package in packages.values() if package.name))


def _digest(bundle: Obj) -> Obj:
    def values(type_: str) -> list[Obj]:
        return [declared.part("value") for declared in bundle.parts("properties") if declared.get("type") == type_]

    about = next(iter(values("olm.csv.metadata")), Obj())
    return Obj(
        {key: about.get(key) for key in _DESCRIBED},
        version=next((value.text("version") for value in values("olm.package")), ""),
        annotations=about.table("annotations"),
        apis=sorted(".".join(map(gvk.text, ("kind", "version", "group"))) for gvk in values("olm.gvk")),
        needs_others=bool(values("olm.gvk.required") or values("olm.package.required")),
    )


@dataclass(frozen=True)
class CatalogPackage:
    """One package in one catalog."""

    catalog: str
    entry: Obj

    @property
    def default_channel(self) -> str:
        return self.entry.text("defaultChannel")

    @property
    def channels(self) -> list[str]:
        return sorted(self.entry["channels"])

    def bundles(self, *channels: str) -> list[Obj]:
        """Of those channels, or else of all; the highest version first."""
        names = {name for channel in channels or self.channels for name in self.entry["channels"].get(channel, ())}
        found = (bundle for name, bundle in self.entry["bundles"].items() if name in names)
        return sorted(found, key=lambda bundle: parse_version(bundle.text("version")) or Version(0), reverse=True)

    def versions(self, *channels: str) -> list[str]:
        return [bundle.text("version") for bundle in self.bundles(*channels)]


@dataclass(frozen=True)
class Content:
    offers: list[CatalogPackage]
    unread: dict[str, str]  # why, by catalog

    def of(self, package: str) -> list[CatalogPackage]:
        return [offer for offer in self.offers if offer.entry.name == package]


def read_content(snapshot: Snapshot, catalogs: Iterable[Obj]) -> Content:
    content = Content([], {})
    for catalog in catalogs:
        if is_switched_off(catalog):
            continue
        address = re.fullmatch(
            r"(https?)://([a-z0-9-]+)\.([a-z0-9-]+)\.svc[a-z0-9.-]*(?::(\d+))?(/[\w/.-]*)",
            catalog.text("status.urls.base"),
        )
        if not address:
            content.unread[catalog.name] = "it is not served in the cluster"
            continue
        scheme, service, namespace, port, path = address.groups()
        proxy = proxy_path(namespace, service, int(port or {"https": 443, "http": 80}[scheme]), scheme)
        found = snapshot.probe(ReadCatalog(namespace=namespace, path=proxy + path))
        content.offers.extend(CatalogPackage(catalog.name, entry) for entry in found)
        if found.gap:
            content.unread[catalog.name] = found.gap.value
    return content
