"""What a listing of the whole cluster says besides its operators. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from kubectl_plugins.cluster.kinds import API_SERVICE, CRD, SECRET, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.api.registry import engines
from kubectl_plugins.health.operators.endpoints import Endpoint
from kubectl_plugins.health.operators.webhooks import conversion_webhook
from kubectl_plugins.model.codes import LEFTOVER, NO_CONTROLLER, as_warning
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed
from kubectl_plugins.ownership.presence import Presence, is_abandoned
from kubectl_plugins.ownership.registrations import REGISTRATIONS, services_of

_MOST_CRDS = 16  # each costs a request


def cluster_findings(snapshot: Snapshot) -> list[Finding]:
    presence, registrations = (
        Presence(snapshot, engines()),
        [registration for kind in REGISTRATIONS for registration in snapshot.list(kind)],
    )
    if any(gap.kind != SECRET.name for gap in presence.unseen):
        return []
    findings = [
        as_warning(leftover(snapshot.origin, registration))
        for registration in registrations
        if is_abandoned(snapshot, engines(), registration)
    ]
    # An APIService stands for each version of a group, which spares us the CRDs' bodies.
    versions: dict[str, list[str]] = defaultdict(list)
    for service in sorted(
        snapshot.list(API_SERVICE), key=lambda registration: -registration.number("spec.versionPriority")
    ):
        versions[service.text("spec.group")].append(service.text("spec.version"))
    crds = [crd for crd in presence.crds if crd.name not in presence.controlled]
    crds.sort(key=lambda crd: (crd.deleting, crd.text("metadata.creationTimestamp")), reverse=True)
    for crd in crds[:_MOST_CRDS]:
        findings += _about_uncontrolled(snapshot, presence, crd, versions[crd.name.partition(".")[2]])
    if rest := [crd.name for crd in crds[_MOST_CRDS:]]:
        message = f"we find no controller for {listed(rest, 3)}, and have not looked for their resources"
        findings.append(NO_CONTROLLER.at(Ref(CRD.name, rest[0]), message))
    return findings


def _about_uncontrolled(snapshot: Snapshot, presence: Presence, crd: Obj, versions: list[str]) -> Iterator[Finding]:
    plural, _, group = crd.name.partition(".")
    if not versions:
        return
    kind, origin = Kind(f"{group}/{versions[0]}", plural.title(), plural), snapshot.origin
    resources = snapshot.list(kind, metadata_only=True)
    # Only a CRD with several versions can convert, so only there is its body worth fetching.
    if (
        len(versions) > 1
        and conversion_webhook(whole := snapshot.list(CRD, name=crd.name).first)
        and is_abandoned(snapshot, engines(), whole)
    ):
        yield as_warning(leftover(origin, whole))
    if held := [
        item
        for item in resources
        if item.deleting and presence.orphaned_finalizers(kind, item) and not presence.candidate_for(kind, item)
    ]:
        from kubectl_plugins.model.removal import census

        message = f"{census(crd.name, held)} cannot go, because the operator of their finalizer is gone"
        yield as_warning(
            LEFTOVER.at(
                crd,
                message,
                advice="To see what can be done:",
                fix=origin.plugin("op-uninstall", "--leftovers", "--dry-run"),
            )
        )
    elif resources:
        message = f"CRD {crd.name} has resources, and no controller that we can find"
        yield NO_CONTROLLER.at(crd, message, advice="It may be mere data, or its operator may run outside the cluster.")


def leftover(origin: Origin, registration: Obj) -> Finding:
    endpoint, target = Endpoint.of(services_of(registration)[0]), f"{registration.kind.lower()}/{registration.name}"
    what = (
        f"the conversion webhook of CRD {registration.name}"
        if registration.kind == CRD.name
        else f"{registration.kind} {registration.name}"
    )
    return LEFTOVER.at(
        registration,
        f"{what} is left from an operator that is gone: Service {endpoint.namespace}/{endpoint.name} does not exist",
        advice="Bring that operator back. If it is gone for good:",
        fix=origin.plugin("op-uninstall", "--leftovers", target),
    )
