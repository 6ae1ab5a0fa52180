"""What goes with a ClusterExtension: all that it installed, its CRDs and so their resources too. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.definitions import defined_kind
from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.selectors import Selector
from kubectl_plugins.cluster.snapshot import Gap, Query, Snapshot
from kubectl_plugins.engines.olm_v1.api import EXTENSION, NAME, answering_to, is_owned_by, owned_by
from kubectl_plugins.errors import Error
from kubectl_plugins.plans.causes import CANNOT_CHECK, Refused, as_warning, listed
from kubectl_plugins.plans.installing import managed_elsewhere
from kubectl_plugins.plans.removal import (
    OPERATOR_NOT_RUNNING,
    RESOURCES_REMAIN,
    STILL_NEEDED,
    Doomed,
    Kept,
    Removal,
    Stage,
    UninstallRequest,
    census,
    custom_resources,
)
from kubectl_plugins.plans.report import Finding, Ref
from kubectl_plugins.plans.workloads import pods_of

# OLM v1 has no dependencies of its own, but an operator of OLM v0 in the same cluster may need its APIs.
_CSV = Kind("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "clusterserviceversions")


class OlmV1Remover:
    def removal(self, snapshot: Snapshot, request: UninstallRequest) -> Removal | None:
        found = answering_to(snapshot, request.name, request.namespace)
        if len(found) > 1:
            names = listed(each.name for each in found)
            raise Error(f'{len(found)} ClusterExtensions install "{request.name}": {names}', fix="Name one of those.")
        return _removal(snapshot, request, found[0]) if found else None


def _removal(snapshot: Snapshot, request: UninstallRequest, extension: Obj) -> Removal:
    crds = _crds_of(snapshot, extension)
    warnings = [*_check_dependants(snapshot, request, extension, crds), managed_elsewhere(extension)]
    operands = [each for crd in crds for each in _operands(snapshot, request, extension, crd)]
    deployments = owned_by(snapshot, extension, DEPLOYMENT)
    runs = any(each.number("status.availableReplicas") for each in deployments)
    if deployments.seen and not runs and any(each.object.texts("metadata.finalizers") for each in operands):
        message = "the operator isn't running, so nothing may finish its resources' finalizers"
        warnings.append(OPERATOR_NOT_RUNNING.at(extension, message))
    # It is the garbage collector that deletes them, so one that has lost its owner would stay.
    collected = [crd for crd in crds if crd.parts("metadata.ownerReferences")]
    orphans = [crd for crd in crds if crd not in collected]
    last = Stage(
        (*(Doomed(CRD, crd, is_data=True) for crd in orphans if request.delete_crds), Doomed(EXTENSION, extension)),
        must_be_empty=tuple(Query(defined_kind(crd), metadata_only=True) for crd in crds),
    )
    kept = [Kept(f"CRD {crd.name}", "nothing owns it") for crd in orphans if not request.delete_crds]
    if account := extension.text("spec.serviceAccount.name"):
        kept.append(Kept(f"ServiceAccount {account}", "it was installed with it"))
    return Removal(
        name=extension.name,
        namespace=request.namespace,
        engine=NAME,
        stages=(Stage(tuple(operands), finish_first=True), last),
        follows=(
            *(Doomed(CRD, crd, is_data=True) for crd in collected),
            *(Doomed(DEPLOYMENT, each) for each in deployments),
            *(Doomed(POD, pod) for each in deployments for pod in pods_of(snapshot, each)),
        ),
        kept=tuple(kept),
        warnings=tuple(filter(None, warnings)),
    )


def _crds_of(snapshot: Snapshot, extension: Obj) -> list[Obj]:
    every = snapshot.list(CRD, metadata_only=True)
    found = [snapshot.list(CRD, name=crd.name) for crd in every if is_owned_by(crd, extension)]
    if not all(listing.seen for listing in (every, *found)):
        raise Refused(CANNOT_CHECK.at(extension, "its CRDs cannot be read, so we can't tell what would go with it"))
    return [listing.first for listing in found if listing]


def _operands(snapshot: Snapshot, request: UninstallRequest, extension: Obj, crd: Obj) -> list[Doomed]:
    resources = custom_resources(snapshot, crd, to_delete=True)
    watched = extension.text("spec.config.inline.watchNamespace")
    going = [each for each in resources if request.delete_operands and watched in ("", each.namespace)]
    if len(going) < len(resources):
        staying = [each for each in resources if not request.delete_operands or each.namespace != watched]
        message = f"OLM v1 deletes CRD {crd.name} with the operator, and so {census(crd.name, staying)}"
        advice = "Add --delete-operands to have them saved and deleted first."
        if request.delete_operands:
            advice = f"It serves only {watched}, so those are yours to delete."
        fix = snapshot.origin.kubectl("get", crd.name, "-A")
        raise Refused(RESOURCES_REMAIN.at(crd, message, advice=f"{advice} To see them:", fix=fix))
    return [Doomed(defined_kind(crd), each, is_data=True) for each in going]


def _check_dependants(snapshot: Snapshot, request: UninstallRequest, extension: Obj, crds: list[Obj]) -> list[Finding]:
    if not crds:
        return []
    others = snapshot.list(_CSV, labels=Selector.parse("!olm.copiedFrom"))
    if others.gap not in (None, Gap.NOT_SERVED):
        message = "the operators of OLM v0 cannot be listed, and one of them may need its CRDs"
        return [as_warning(CANNOT_CHECK.at(Ref(_CSV.name, ""), message))]
    names, findings = {crd.name for crd in crds}, []
    for other in others:
        for side, verb in (("owned", "also owns"), ("required", "requires")):
            if shared := names & {each.text("name") for each in other.parts(f"spec.customresourcedefinitions.{side}")}:
                message = f"{other.name} in {other.namespace} {verb} {listed(sorted(shared))}, "
                forcible = side == "required"
                advice = "Add --force, or remove that first." if forcible else "Remove that first."
                finding = STILL_NEEDED.at(other, f"{message}which goes with {extension.name}", advice=advice)
                if not (request.force and forcible):
                    raise Refused(finding)
                findings.append(as_warning(finding))
    return findings


REMOVER = OlmV1Remover()
