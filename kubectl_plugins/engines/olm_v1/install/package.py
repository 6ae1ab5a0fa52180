"""Checks the package, channel and version against the catalogs, before anything is written. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm_v1 import codes
from kubectl_plugins.engines.olm_v1.api import CATALOG, EXTENSION, NAME, selects
from kubectl_plugins.engines.olm_v1.content import CatalogPackage, Content, read_content
from kubectl_plugins.engines.olm_v1.install.options import OlmV1Options
from kubectl_plugins.model.codes import CHANNEL_NOT_FOUND, PACKAGE_NOT_FOUND, VERSION_NOT_FOUND, Refused
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed, near_matches
from kubectl_plugins.support.ranges import Range
from kubectl_plugins.support.versions import parse_version


def choose_channels(
    snapshot: Snapshot, options: OlmV1Options, wanted: Obj, *, is_new: bool
) -> tuple[list[str], list[Finding]]:
    """The channels to write, and warnings. `wanted` is the ClusterExtension as it would be."""
    channels, version = wanted.texts("spec.source.catalog.channels"), wanted.text("spec.source.catalog.version")
    catalogs, subject = snapshot.list(CATALOG), Ref(EXTENSION.name, options.package)
    content = read_content(snapshot, (catalog for catalog in catalogs if selects(wanted, catalog)))
    offers = content.of(options.package)
    if content.offers and not content.unread:
        _check(snapshot.origin, options, content, channels, version)
    if channels or not is_new:
        return channels, []
    defaults = {offer.default_channel for offer in offers if _has(offer, version, offer.default_channel)}
    if len(defaults) == 1:
        return list(defaults), []
    if parse_version(version) and version.count(".") > 1:  # one exact version, wherever it is
        return [], []
    message = f"the default channel of {options.package} is unknown, so OLM v1 takes the highest version of any channel"
    return [], [codes.ANY_CHANNEL.at(subject, message, advice="Name a channel with --channel.")]


def _has(offer: CatalogPackage, version: str, *channels: str) -> bool:
    allowed = Range.parse(version)
    return any(not allowed or allowed.allows(offered) for offered in offer.versions(*channels))


def _check(origin: Origin, options: OlmV1Options, content: Content, channels: list[str], version: str) -> None:
    package, subject = options.package, Ref(EXTENSION.name, options.package)
    if not (offers := content.of(package)):
        guesses = near_matches(package, (offer.entry.name for offer in content.offers))
        message = f"no ClusterCatalog has a package {package}" + (
            f"; did you mean {' or '.join(guesses)}?" if guesses else ""
        )
        fix = origin.plugin("op-catalog", "search", "--engine", NAME)
        raise Refused(PACKAGE_NOT_FOUND.at(subject, message, advice="To see what is on offer:", fix=fix))
    advice = "Choose what is on offer. To see it all:"
    fix = origin.plugin("op-catalog", "show", package, "--engine", NAME)
    if not any(offer.bundles(*channels) for offer in offers):
        known = listed(sorted({name for offer in offers for name in offer.channels}), 20)
        message = f"package {package} has no channel {listed(channels)}; it has {known}"
        raise Refused(CHANNEL_NOT_FOUND.at(subject, message, advice=advice, fix=fix))
    if options.version and not any(_has(offer, version, *channels) for offer in offers):
        known = listed(dict.fromkeys(offered for offer in offers for offered in offer.versions(*channels)), 20)
        where = f"channel {listed(channels)} of " if channels else ""
        message = f"{where}package {package} has no version {version}; it has {known}"
        raise Refused(VERSION_NOT_FOUND.at(subject, message, advice=advice, fix=fix))
