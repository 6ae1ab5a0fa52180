"""What a listing of the whole cluster says besides its operators. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import API_SERVICE, CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.probes import AnyResource
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.discovery.operators import discover_operators
from kubectl_plugins.engines.registry import engines
from kubectl_plugins.model.codes import NO_CONTROLLER
from kubectl_plugins.model.report import Finding, Ref
from kubectl_plugins.model.wording import listed

_MOST_CRDS = 16  # each costs a request


def cluster_findings(snapshot: Snapshot, now: float) -> list[Finding]:
    return uncontrolled_crds(snapshot)


def uncontrolled_crds(snapshot: Snapshot) -> list[Finding]:
    discovery = discover_operators(snapshot, None)
    if not discovery.is_complete:
        return []
    claimed = discovery.controlled.union(
        *(user.crds for engine in engines() for user in engine.crd_users(snapshot) if user.owns)
    )
    crds = [
        crd for crd in snapshot.list(CRD, metadata_only=True) if crd.name not in claimed and not is_of_an_engine(crd)
    ]
    # An APIService stands for each version of a group, which spares us the CRDs' bodies.
    services = sorted(snapshot.list(API_SERVICE) if crds else (), key=lambda each: -each.number("spec.versionPriority"))
    versions = {each.text("spec.group"): each.text("spec.version") for each in reversed(services)}
    newest_first = sorted(crds, key=lambda crd: crd.text("metadata.creationTimestamp"), reverse=True)
    findings = []
    for crd in newest_first[:_MOST_CRDS]:
        plural, _, group = crd.name.partition(".")
        if group in versions and snapshot.probe(AnyResource(path=f"/apis/{group}/{versions[group]}/{plural}")):
            fix = snapshot.origin.kubectl("get", crd.name, "-A")
            message = f"CRD {crd.name} has resources, and no controller that we can find"
            findings.append(
                NO_CONTROLLER.at(crd, message, advice="It may be mere data, or run outside the cluster.", fix=fix)
            )
    if rest := [crd.name for crd in newest_first[_MOST_CRDS:]]:
        message = f"we find no controller for {listed(rest, 3)} either, and have not looked for their resources"
        findings.append(NO_CONTROLLER.at(Ref(CRD.name, rest[0]), message))
    return findings


def is_of_an_engine(crd: Obj) -> bool:
    """OLM and KUDO run as administrators, which ties them to no CRD."""
    return crd.name.endswith((".operators.coreos.com", ".olm.operatorframework.io", ".kudo.dev"))
