"""What the catalogs offer, as the package server tells it. It can be down or lag while OLM works."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_plugins.cluster.kinds import NAMESPACE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.kinds import PACKAGE_MANIFEST
from kubectl_plugins.support.quoting import ShellCommand
from kubectl_plugins.support.versions import is_same


class Channel(NamedTuple):
    entry: Obj

    @property
    def name(self) -> str:
        return self.entry.text("name")

    @property
    def head(self) -> Obj:
        """The description of its latest version. The package server describes no other."""
        return self.entry.part("currentCSVDesc")

    @property
    def head_csv(self) -> str:
        return self.entry.text("currentCSV")

    @property
    def is_complete(self) -> bool:
        """An older OLM lists only the head."""
        return bool(self.entry.parts("entries"))

    @property
    def versions(self) -> dict[str, str]:
        """Each CSV's version, by its name. A name is never derived from a version."""
        entries = {entry.text("name"): entry.text("version") for entry in self.entry.parts("entries")}
        return {self.head_csv: self.head.text("version"), **entries}

    @property
    def all_versions(self) -> dict[str, str]:
        """Empty unless it is known that there are no others."""
        return self.versions if self.is_complete else {}

    def csv_of(self, version: str) -> str:
        return next((name for name, known in self.versions.items() if is_same(known, version) or name == version), "")


class Offer(NamedTuple):
    """One package in one catalog."""

    manifest: Obj

    @property
    def catalog(self) -> tuple[str, str]:
        return self.manifest.text("status.catalogSourceNamespace"), self.manifest.text("status.catalogSource")

    @property
    def channels(self) -> dict[str, Channel]:
        return {entry.text("name"): Channel(entry) for entry in self.manifest.parts("status.channels")}

    @property
    def default_channel(self) -> str:
        return self.manifest.text("status.defaultChannel") or next(iter(self.channels), "")

    def channel(self, name: str | None) -> Channel | None:
        return self.channels.get(name or self.default_channel)


def manifests(snapshot: Snapshot, namespace: str, package: str) -> Listing:
    # A list, since names repeat across catalogs and a GET would return any one of them.
    found = snapshot.list(PACKAGE_MANIFEST, namespace, name=package)
    if found.absent and snapshot.list(NAMESPACE, name=namespace, metadata_only=True).absent:
        # A namespace that is yet to be made will see what every other sees: the global catalogs.
        elsewhere = snapshot.list(PACKAGE_MANIFEST, "default", name=package)
        return Listing(tuple(manifest for manifest in elsewhere if Offer(manifest).catalog[0] != "default"))
    return found


def catalog_of(subscription: Obj) -> tuple[str, str]:
    return subscription.text("spec.sourceNamespace"), subscription.text("spec.source")


def source_of(subscription: Obj) -> tuple[object, ...]:
    return catalog_of(subscription), subscription.text("spec.channel")


def subscribed_offer(snapshot: Snapshot, subscription: Obj) -> Offer | None:
    offers = map(Offer, manifests(snapshot, subscription.namespace, subscription.text("spec.name")))
    return next((offer for offer in offers if offer.catalog == catalog_of(subscription)), None)


def subscribed_channel(snapshot: Snapshot, subscription: Obj) -> Channel | None:
    offer = subscribed_offer(snapshot, subscription)
    return offer.channel(subscription.text("spec.channel")) if offer else None


def show_command(origin: Origin, subscription: Obj) -> ShellCommand:
    return origin.plugin("op-catalog", "show", subscription.text("spec.name"), namespace=subscription.namespace)
