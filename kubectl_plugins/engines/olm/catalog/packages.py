"""What the package server offers, for search and show. Pure."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.queries import Gap, Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm.api.csv import declared_apis
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, NAME, PACKAGE_MANIFEST, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.operatorgroup import fitting_targets, supported_modes, target_flags
from kubectl_plugins.engines.olm.api.packagemanifest import Channel, Offer, catalog_of
from kubectl_plugins.health.operators.samples import examples_in
from kubectl_plugins.model.catalog import Package, SearchResult
from kubectl_plugins.support.quoting import ShellCommand


def offered_packages(
    snapshot: Snapshot, namespace: str | None, name: str | None, own_namespace: str
) -> SearchResult[Package]:
    manifests = snapshot.list(PACKAGE_MANIFEST, namespace, name=name)
    subscriptions = snapshot.list(SUBSCRIPTION)
    if subscriptions.gap is Gap.NOT_SERVED and not manifests.seen:
        return SearchResult()
    if manifests.gap:
        return SearchResult(unsearched=[f"OLM's package server cannot be asked ({manifests.gap.value})"])
    sources = snapshot.list(CATALOG_SOURCE)
    if snapshot.missing:
        return SearchResult()  # it would be built again
    installed = _installed(subscriptions if subscriptions.seen else snapshot.list(SUBSCRIPTION, own_namespace))
    offers = {(manifest.name, Offer(manifest).catalog): Offer(manifest) for manifest in manifests}
    packages = []
    for key, offer in offers.items():
        places = installed.get(key, () if subscriptions.seen else None)
        package = _summary(snapshot, offer, places, offer.catalog[0] if namespace is None else namespace)
        packages.append(_detailed(package, offer) if name else package)
    answering = {catalog for _, catalog in offers}
    unsearched = [
        f"catalog {source.namespace}/{source.name} is down"
        for source in sources
        if source.text("status.connectionState.lastObservedState") != "READY"
        and (source.namespace, source.name) not in answering
    ]
    return SearchResult(packages, unsearched, searched=True)


def _installed(subscriptions: Listing) -> dict[tuple[str, tuple[str, str]], list[str]]:
    places = defaultdict(list)
    for subscription in subscriptions:
        places[subscription.text("spec.name"), catalog_of(subscription)].append(subscription.namespace)
    return dict(places)


def _default(offer: Offer) -> Channel:
    return offer.channel(None) or Channel(Obj())


def offer_command(origin: Origin, offer: Offer, namespace: str) -> ShellCommand:
    """The command that installs it, for a user who is in `namespace`."""
    name, channel, catalog = offer.manifest.name, _default(offer), "/".join(offer.catalog)
    head = channel.head
    # A package's own suggestion is the better place than wherever the user happens to be.
    suggested = head.table("annotations").get("operatorframework.io/suggested-namespace")
    place = suggested or (name.replace(".", "-")[:63] if namespace == "default" else namespace)
    flags = ["--catalog", catalog, "--channel", channel.name, *(["--create-namespace"] if place != namespace else [])]
    flags += () if fitting_targets(head, place) else target_flags(None)
    return origin.plugin("op-install", name, *flags, "--wait", namespace=place)


def _summary(snapshot: Snapshot, offer: Offer, installed_in: Any, namespace: str) -> Package:
    channel = _default(offer)
    head = channel.head
    return Package(
        name=offer.manifest.name,
        engine=NAME,
        catalog="/".join(offer.catalog),
        version=head.text("version"),
        default_channel=channel.name,
        display_name=head.text("displayName"),
        description=f"{head.text('annotations.description')}\n\n{head.text('description')}".strip(),
        keywords=head.texts("keywords"),
        kinds=sorted(declared_apis(head, "owned"))
        + [crd.text("name") for crd in head.parts("customresourcedefinitions.owned")],
        installed_in=installed_in,
        install_command=offer_command(snapshot.origin, offer, namespace),
    )


def _detailed(package: Package, offer: Offer) -> Package:
    head, channels = _default(offer).head, offer.channels.values()
    notices = [("package", offer.manifest.text("status.deprecation.message"))]
    notices += ((f"channel {channel.name}", channel.entry.text("deprecation.message")) for channel in channels)
    notices += (
        (entry.text("name"), entry.text("deprecation.message"))
        for channel in channels
        for entry in channel.entry.parts("entries")
    )
    details: dict[str, Any] = {
        "provider": offer.manifest.text("status.provider.name"),
        "installModes": supported_modes(head),
        "providedAPIs": sorted(declared_apis(head, "owned")),
        "requiredAPIs": sorted(declared_apis(head, "required")),
        "minKubeVersion": head.text("minKubeVersion"),
        "channels": [{"name": channel.name, "versions": list(channel.versions.values())} for channel in channels],
        "deprecations": [{"what": what, "message": notice.strip()} for what, notice in dict(notices).items() if notice],
    }
    if (examples := examples_in(head.table("annotations"))) is None:
        details["problems"] = ["its sample resources (alm-examples) are not valid JSON"]
    return replace(package, details=details, examples=examples or [])
