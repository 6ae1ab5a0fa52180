"""Why OLM has made no plan: its catalogs or its resolver.

Resolution is all-or-nothing for a namespace, and its conditions go on every Subscription there.
So the message, not the Subscription that carries it, tells who is at fault.
"""

from __future__ import annotations

import re

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.olm import codes
from kubectl_plugins.engines.olm.api.catalogsource import is_ready
from kubectl_plugins.engines.olm.api.csv import originals
from kubectl_plugins.engines.olm.api.kinds import CATALOG_SOURCE, CSV, SUBSCRIPTION
from kubectl_plugins.engines.olm.api.packagemanifest import catalog_of, show_command, subscribed_offer
from kubectl_plugins.engines.olm.effects import deletion_of_csv
from kubectl_plugins.engines.olm.status.catalogsource import catalog_down
from kubectl_plugins.engines.olm.status.remedies import retry_command
from kubectl_plugins.engines.olm.status.unpack import unpack_fault
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.codes import CATALOG_NOT_FOUND, CHANNEL_NOT_FOUND, PACKAGE_NOT_FOUND, VERSION_NOT_FOUND
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.quoting import ShellCommand

_SECONDS_TO_RETRY = 30.0
_GRAPH_ERRORS = ("no channel heads", "multiple channel heads", "a unique replacement chain", "a cycle exists")
_FAILING_CATALOG = (
    re.compile(r"error using catalogsource (?P<namespace>[^\s/]+)/(?P<name>[^\s:]+)"),
    re.compile(r"resolver cache from source (?P<name>[^\s/]+)/(?P<namespace>[^\s:]+)"),  # an older OLM
)


def resolution_fault(assessment: Assessment, subscription: Obj) -> Finding | None:
    namespace, name = catalog_of(subscription)
    own_catalog = assessment.snapshot.list(CATALOG_SOURCE, namespace, name=name)
    failure = subscription.condition("ResolutionFailed", "True")
    evidence = failure.text("message")
    health = subscription.condition("CatalogSourcesUnhealthy", "True").text("message")
    if own_catalog.absent or (not own_catalog.seen and f"{namespace}/{name} missing" in health):
        return _catalog_not_found(assessment, subscription, "does not exist", evidence or health)
    if own_catalog and not is_ready(own_catalog.first) and (failure or own_catalog.first.text("status.message")):
        return catalog_down(assessment, own_catalog.first, evidence)
    if not failure:
        return unpack_fault(assessment, subscription)
    if any(fragment in evidence for fragment in _GRAPH_ERRORS):
        advice = "The catalog's author has to correct the channel. Meanwhile, see what else is on offer:"
        message = "a channel's upgrade graph is broken"
        return codes.BROKEN_GRAPH.at(
            subscription, message, evidence=evidence, advice=advice, fix=show_command(assessment.origin, subscription)
        )
    for pattern in _FAILING_CATALOG:
        if failing := pattern.search(evidence):
            return _failing_catalog(assessment, subscription, failing["namespace"], failing["name"], evidence)
    if failure.text("reason") == "ConstraintsNotSatisfiable":
        return _unsatisfiable(assessment, subscription, evidence)
    return _unexplained(assessment, subscription, evidence, retried=True)


def _unexplained(assessment: Assessment, subscription: Obj, evidence: str, *, retried: bool = False) -> Finding:
    reason = subscription.condition("ResolutionFailed").text("reason")
    return codes.RESOLUTION_FAILED._replace(retried=retried).at(
        subscription,
        f"OLM cannot resolve Subscription {subscription.name}: {reason}",
        evidence=evidence,
        advice="Compare what it asks for with what is on offer:",
        fix=show_command(assessment.origin, subscription),
    )


def _catalog_not_found(assessment: Assessment, subscription: Obj, why: str, evidence: str) -> Finding:
    namespace, name = catalog_of(subscription)
    return CATALOG_NOT_FOUND.at(
        Ref(CATALOG_SOURCE.name, name, namespace),
        f"its catalog {namespace}/{name} {why}",
        evidence=evidence,
        advice="Find a catalog that has it, and pass that to op-install as --catalog:",
        fix=assessment.origin.plugin(
            "op-catalog", "search", subscription.text("spec.name"), namespace=subscription.namespace
        ),
    )


def _failing_catalog(
    assessment: Assessment, subscription: Obj, namespace: str, name: str, evidence: str
) -> Finding | None:
    found = assessment.snapshot.list(CATALOG_SOURCE, namespace, name=name)
    if found.absent or is_ready(found.first):
        return _not_retried(
            assessment,
            subscription,
            f"catalog {namespace}/{name} was down",
            evidence,
            _connected_at(assessment, namespace, name),
        )
    catalog = found.first or Obj(metadata={"name": name, "namespace": namespace})
    unrelated = (namespace, name) != catalog_of(subscription)
    consequence = ", and OLM resolves nothing while any catalog in sight is" if unrelated else ""
    return catalog_down(assessment, catalog, evidence, consequence=consequence)


def _not_retried(
    assessment: Assessment, subscription: Obj, then: str, evidence: str, since: float | None
) -> Finding | None:
    """`since` is when the obstacle went. OLM usually tries again within seconds of that."""
    if assessment.now - max(since or 0.0, subscription.time("status.lastUpdated") or 0.0) < _SECONDS_TO_RETRY:
        return None
    return codes.RESOLUTION_STALE.at(
        subscription,
        f"OLM last tried to resolve it when {then}, and has not succeeded since",
        evidence=evidence,
        advice="Have it try again:",
        fix=retry_command(assessment.origin, subscription),
    )


def _connected_at(assessment: Assessment, namespace: str, name: str) -> float | None:
    return assessment.snapshot.list(CATALOG_SOURCE, namespace, name=name).first.time(
        "status.connectionState.lastConnect"
    )


def unreferenced_csv(resolver_message: str) -> str:
    found = re.search(r"clusterserviceversion (\S+) exists and is not referenced by a subscription", resolver_message)
    return found[1] if found else ""


def _unreferenced(assessment: Assessment, subscription: Obj, name: str, evidence: str) -> Finding | None:
    """During any upgrade, OLM says this of the old CSV or the new one for a moment."""
    namespace = subscription.namespace
    csvs = originals(assessment.snapshot, namespace)
    csv, subscriptions = csvs.named(name), assessment.snapshot.list(SUBSCRIPTION, namespace)
    is_leaving = csv.deleting or csv.text("status.phase") in ("Replacing", "Deleting")
    if is_leaving or any(other.text("spec.replaces") == name != other.name for other in csvs):
        return None
    is_claimed = any(name in map(other.text, ("status.installedCSV", "status.currentCSV")) for other in subscriptions)
    if is_claimed or (csvs.seen and not csv):
        return _not_retried(
            assessment, subscription, f"CSV {name} had no Subscription", evidence, csv.time("status.lastUpdateTime")
        )
    return orphaned_csv(assessment.aside, Ref(CSV.name, name, namespace), evidence)


def _unsatisfiable(assessment: Assessment, subscription: Obj, evidence: str) -> Finding | None:
    origin, namespace = assessment.origin, subscription.namespace
    if orphan := unreferenced_csv(evidence):
        return _unreferenced(assessment, subscription, orphan, evidence)
    named = sorted(set(re.findall(r"subscription ([^\s,]+) (?:exists|requires)", evidence)))
    if named and subscription.name not in named:
        return codes.BLOCKED_BY_NEIGHBOUR.at(
            Ref(SUBSCRIPTION.name, named[0], namespace),
            f"Subscription {listed(named)} cannot be resolved, which stops all plans in namespace {namespace}",
            evidence=evidence,
            advice="Repair or uninstall it. To see why it fails:",
            fix=origin.plugin("op-status", named[0], namespace=namespace),
        )
    if "no operators found" in evidence:
        return _not_on_offer(assessment, subscription, evidence)
    if need := re.search(
        r"bundle (\S+) requires an operator (.+?)(?=, (?:subscription|bundle|clusterservice)|$)", evidence
    ):
        api = re.search(r"group: (\S*), version: (\S*), kind: ([^\s,]+)", need[2])
        package = re.search(r"package: ([^\s,]+)", need[2])
        wanted = f"that provides {api[3]}.{api[2]}.{api[1]}" if api else need[2]
        if api:
            words = [api[3]]
        elif package:
            words = [package[1]]
        else:
            words = []
        if "originate from package" not in evidence and " provide " not in evidence:
            return codes.DEPENDENCY_NOT_FOUND.at(
                subscription,
                f"{need[1]} needs an operator {wanted}, and no catalog in sight has one that fits",
                evidence=evidence,
                advice="Add a catalog that has it. To look for it:",
                fix=origin.plugin("op-catalog", "search", *words, namespace=namespace),
            )
    return _contested(assessment, subscription, evidence, [name for name in named if name != subscription.name])


def orphaned_csv(snapshot: Snapshot, csv: Ref, evidence: str = "") -> Finding:
    return codes.ORPHANED_CSV.at(
        csv,
        f"CSV {csv.name} belongs to no Subscription, and OLM installs nothing over it",
        evidence=evidence,
        advice="Delete it. That stops its operator, and keeps its CRDs and custom resources:",
        fix=snapshot.origin.kubectl("delete", CSV.resource, csv.name, namespace=csv.namespace),
        facts=deletion_of_csv(originals(snapshot, csv.namespace).named(csv.name)),
    )


def _contested(assessment: Assessment, subscription: Obj, evidence: str, others: list[str]) -> Finding:
    origin, namespace = assessment.origin, subscription.namespace
    if others and "originate from package" in evidence:
        return codes.DUPLICATE_SUBSCRIPTION.at(
            subscription,
            f"Subscriptions {subscription.name} and {listed(others)} ask for different versions of one package",
            evidence=evidence,
            advice="Keep one of them. To drop this one:",
            fix=origin.kubectl("delete", SUBSCRIPTION.resource, subscription.name, namespace=namespace),
        )
    if api := re.search(r" provide (\S+) \(", evidence):
        message = f"two operators in namespace {namespace} would both provide {api[1]}"
        fix = origin.plugin("op-status", namespace=namespace)
        advice = "Keep one of them. To list them:"
        return codes.API_CONFLICT.at(subscription, message, evidence=evidence, advice=advice, fix=fix)
    if bundle := re.search(r"bundle (\S+) is deprecated", evidence):
        message, advice = f"{bundle[1]} is deprecated, and OLM won't install it", "Choose another version or channel:"
        fix = show_command(assessment.origin, subscription)
        return codes.RESOLUTION_FAILED.at(subscription, message, evidence=evidence, advice=advice, fix=fix)
    return _unexplained(assessment, subscription, evidence)


def _not_on_offer(assessment: Assessment, subscription: Obj, evidence: str) -> Finding | None:
    """None if the message names what the spec no longer asks for: OLM is about to try again."""
    package, catalog = subscription.text("spec.name"), "/".join(catalog_of(subscription))

    def fix(*flags: str) -> ShellCommand:
        return assessment.origin.plugin("op-install", package, *flags, "--wait", namespace=subscription.namespace)

    if asked := re.search(r"no operators found from catalog (\S+) in namespace (\S+)", evidence):
        if f"{asked[2]}/{asked[1]}" != catalog:
            return None
        in_sight = {ref.text("catalogSourceRef.namespace") for ref in subscription.parts("status.catalogHealth")}
        if asked[2] in in_sight | {subscription.namespace}:
            return _not_retried(
                assessment,
                subscription,
                f"catalog {catalog} offered nothing",
                evidence,
                _connected_at(assessment, asked[2], asked[1]),
            )
        why = f"is out of sight: namespace {subscription.namespace} sees only its own and the global catalogs"
        return _catalog_not_found(assessment, subscription, why, evidence)
    offer = subscribed_offer(assessment.snapshot, subscription)
    if asked := re.search(r"no operators found in channel (\S+) of package", evidence):
        if asked[1] != subscription.text("spec.channel"):
            return None
        message = f"package {package} has no channel {asked[1]}" + (
            f"; it has {listed(offer.channels)}" if offer else ""
        )
        command = fix("--channel", offer.default_channel) if offer else show_command(assessment.origin, subscription)
        return CHANNEL_NOT_FOUND.at(subscription, message, evidence=evidence, advice="Choose another:", fix=command)
    if asked := re.search(r"no operators found with name (\S+)", evidence):
        if asked[1] != subscription.text("spec.startingCSV"):
            return None
        message, advice = f"its channel has no {asked[1]} to start from", "Choose a version, and pass it as --version:"
        return VERSION_NOT_FOUND.at(
            subscription, message, evidence=evidence, advice=advice, fix=show_command(assessment.origin, subscription)
        )
    if "no operators found in package" in evidence:
        search = assessment.origin.plugin("op-catalog", "search", package, namespace=subscription.namespace)
        message = f"catalog {catalog} has no package {package}"
        return PACKAGE_NOT_FOUND.at(subscription, message, evidence=evidence, advice="Look for it:", fix=search)
    return _unexplained(assessment, subscription, evidence)
