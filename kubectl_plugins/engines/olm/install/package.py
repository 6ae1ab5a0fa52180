"""Which catalog, channel and version a request means. Pure; it raises Refused where there is no one answer."""

from __future__ import annotations

from dataclasses import dataclass, field

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.catalogsource import catalogs_in_sight, is_ready
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, PACKAGE_MANIFEST
from kubectl_plugins.engines.olm.api.packagemanifest import Channel, Offer, catalog_of, manifests
from kubectl_plugins.engines.olm.install.options import OlmOptions, install_command
from kubectl_plugins.engines.olm.status.catalogsource import catalog_down
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.codes import (
    CATALOG_NOT_FOUND,
    CHANNEL_NOT_FOUND,
    DEPRECATED,
    PACKAGE_NOT_FOUND,
    VERSION_NOT_FOUND,
    Refused,
)
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed, near_matches


@dataclass(frozen=True)
class Choice:
    catalog: tuple[str, str]
    channel_name: str
    channel: Channel | None = None  # None if the package server can't tell us about it
    warnings: list[Finding] = field(default_factory=list)


def choose(snapshot: Snapshot, options: OlmOptions, present: Obj, now: float, *, moves: bool) -> Choice:
    """`present` is the existing Subscription, if any. One that the request doesn't move is taken as it is."""
    found = manifests(snapshot, options.namespace, options.package)
    offers = [offer for offer in map(Offer, found) if _is_meant(offer.catalog, options, present)]
    channel_name = options.channel or present.text("spec.channel")
    if not found.seen:
        return _choose_blind(snapshot, options, present, found)
    if present and not moves:
        return Choice(catalog_of(present), channel_name, offers[0].channel(channel_name) if offers else None)
    if len(offers) > 1:
        raise Refused(_several(snapshot, options, offers))
    if not offers:
        down = [catalog for catalog in catalogs_in_sight(snapshot, options.namespace) if not is_ready(catalog)]
        causes = (catalog_down(Assessment(snapshot, now), catalog) for catalog in down)
        raise Refused(_none(snapshot, options, present, found, down), *causes)
    offer = offers[0]
    if not (channel := offer.channel(channel_name)):
        message = f"package {options.package} has no channel {channel_name}; it has {listed(offer.channels, 20)}"
        guess = next(iter(near_matches(channel_name, offer.channels)), offer.default_channel)
        fix = install_command(snapshot, options, "--channel", guess)
        raise Refused(CHANNEL_NOT_FOUND.at(_subject(options), message, advice="Choose one, such as:", fix=fix))
    notices = {
        "package": offer.manifest.text("status.deprecation.message"),
        "channel": channel.entry.text("deprecation.message"),
    }
    warnings = [
        DEPRECATED.at(_subject(options), f"its {part} is deprecated: {notice.strip()}")
        for part, notice in notices.items()
        if notice
    ]
    # A Subscription that follows the default channel goes on doing so.
    return Choice(offer.catalog, channel_name if present else channel.name, channel, warnings)


def _subject(options: OlmOptions) -> Ref:
    return Ref(PACKAGE_MANIFEST.name, options.package, options.namespace)


def names_catalog(words: str, catalog: tuple[str, str]) -> bool:
    return words in (catalog[1], "/".join(catalog))


def _is_meant(catalog: tuple[str, str], options: OlmOptions, present: Obj) -> bool:
    if present and (not options.catalog or names_catalog(options.catalog, catalog_of(present))):
        return catalog == catalog_of(present)
    return not options.catalog or names_catalog(options.catalog, catalog)


def _several(snapshot: Snapshot, options: OlmOptions, offers: list[Offer]) -> Finding:
    catalogs = sorted("/".join(offer.catalog) for offer in offers)
    message = f"package {options.package} is in {len(catalogs)} catalogs: {listed(catalogs, 20)}"
    fix = install_command(snapshot, options, "--catalog", catalogs[0])
    return codes.CATALOG_AMBIGUOUS.at(_subject(options), message, advice="Choose one, such as:", fix=fix)


def _none(snapshot: Snapshot, options: OlmOptions, present: Obj, found: Listing, down: list[Obj]) -> Finding:
    package = options.package
    if elsewhere := sorted("/".join(Offer(manifest).catalog) for manifest in found):
        asked = options.catalog or "/".join(catalog_of(present))
        message = f"no catalog {asked} offers package {package}; it is in {listed(elsewhere)}"
        fix = install_command(snapshot, options, "--catalog", elsewhere[0])
        return CATALOG_NOT_FOUND.at(_subject(options), message, advice="Choose one of those:", fix=fix)
    message = f"no catalog in sight of namespace {options.namespace} has a package {package}"
    everything = snapshot.list(PACKAGE_MANIFEST, options.namespace, metadata_only=True)
    if guesses := near_matches(package, (manifest.name for manifest in everything)):
        message += f"; did you mean {' or '.join(guesses)}?"
    advice = ""
    if down:
        titles = listed(f"{catalog.namespace}/{catalog.name}" for catalog in down)
        advice = f"Catalog {titles} doesn't answer, and may have it. "
    elif everything.absent and catalogs_in_sight(snapshot, options.namespace):
        advice = "The package server lists no package at all, as when it has just started. Try again shortly. "
    fix = snapshot.origin.plugin("op-catalog", "search", namespace=options.namespace)
    return PACKAGE_NOT_FOUND.at(_subject(options), message, advice=f"{advice}To see what is on offer:", fix=fix)


def _choose_blind(snapshot: Snapshot, options: OlmOptions, present: Obj, found: Listing) -> Choice:
    """With no package server, the request has to say everything itself."""
    why = f"the package server cannot be asked ({found.gap.value if found.gap else ''})"
    catalogs = [catalog_of(present)] if present and _is_meant(catalog_of(present), options, present) else []
    if not catalogs and options.catalog:
        namespace, _, name = options.catalog.rpartition("/")
        known = snapshot.list(CATALOG_SOURCE, namespace, name=name)
        if known.absent:
            message, fix = f"there is no catalog {options.catalog}", snapshot.origin.plugin("op-catalog", "list")
            raise Refused(CATALOG_NOT_FOUND.at(_subject(options), message, advice="To list them:", fix=fix))
        catalogs = [(namespace, name)] if namespace else [(catalog.namespace, catalog.name) for catalog in known]
    if len(catalogs) != 1 or not (present or options.channel):
        advice = "Give --catalog NAMESPACE/NAME and --channel to go ahead without it."
        raise Refused(codes.PACKAGE_SERVER_DOWN.at(_subject(options), why, advice=advice))
    message = f"{why}, so the package, channel, version and install modes were not checked"
    channel_name = options.channel or present.text("spec.channel")
    return Choice(catalogs[0], channel_name, None, [codes.PACKAGE_SERVER_DOWN.at(_subject(options), message)])


def version_not_found(snapshot: Snapshot, options: OlmOptions, channel: Channel, version: str) -> Finding:
    message = f"channel {channel.name} of {options.package} has no version {version}"
    message += f"; it has {listed(channel.versions.values(), 20)}"
    flags = ["--version", channel.head.text("version")]
    for manifest in manifests(snapshot, options.namespace, options.package):
        if others := [name for name, other in Offer(manifest).channels.items() if other.csv_of(version)]:
            message += f". Channel {listed(others)} has it"
            flags = ["--channel", others[0], "--version", version]
            break
    fix = install_command(snapshot, options, *flags)
    return VERSION_NOT_FOUND.at(_subject(options), message, advice="Choose what is on offer, such as:", fix=fix)
