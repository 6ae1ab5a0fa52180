"""What goes with a ClusterExtension: all that it installed, its CRDs and so their resources too. Pure."""

from __future__ import annotations

from kubectl_plugins.cluster.crds import defined_kind
from kubectl_plugins.cluster.kinds import CRD, DEPLOYMENT, POD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Query, Snapshot
from kubectl_plugins.engines.api.checks import managed_elsewhere
from kubectl_plugins.engines.api.uninstall import check_other_engines, custom_resources
from kubectl_plugins.engines.olm_v1.api import EXTENSION, NAME, answering_to, is_owned_by, owned_by
from kubectl_plugins.health.operators.workloads import pods_of
from kubectl_plugins.model.codes import (
    CANNOT_CHECK,
    OPERATOR_NOT_RUNNING,
    RESOURCES_REMAIN,
    Refused,
)
from kubectl_plugins.model.removal import Deletion, Kept, Removal, Stage, UninstallOptions, census
from kubectl_plugins.model.wording import listed
from kubectl_plugins.support.errors import Error


def plan_uninstall(snapshot: Snapshot, options: UninstallOptions) -> Removal | None:
    found = answering_to(snapshot, options.name, options.namespace)
    if len(found) > 1:
        names = listed(each.name for each in found)
        raise Error(f'{len(found)} ClusterExtensions install "{options.name}": {names}', fix="Name one of those.")
    return _removal(snapshot, options, found[0]) if found else None


def _removal(snapshot: Snapshot, options: UninstallOptions, extension: Obj) -> Removal:
    crds = _crds_of(snapshot, extension)
    # OLM v1 has no dependencies of its own, but another engine's operator may need its APIs.
    names, consequence = [crd.name for crd in crds], f"which goes with {extension.name}"
    warnings = [
        *check_other_engines(snapshot, NAME, names, consequence, force=options.force),
        managed_elsewhere(extension),
    ]
    operands = [each for crd in crds for each in _operands(snapshot, options, extension, crd)]
    deployments = owned_by(snapshot, extension, DEPLOYMENT)
    runs = any(each.number("status.availableReplicas") for each in deployments)
    if deployments.seen and not runs and any(each.object.texts("metadata.finalizers") for each in operands):
        message = "the operator isn't running, so nothing may finish its resources' finalizers"
        warnings.append(OPERATOR_NOT_RUNNING.at(extension, message))
    # It is the garbage collector that deletes them, so one that has lost its owner would stay.
    collected = [crd for crd in crds if crd.parts("metadata.ownerReferences")]
    orphans = [crd for crd in crds if crd not in collected]
    last = Stage(
        (*(Deletion(CRD, crd, is_data=True) for crd in orphans if options.delete_crds), Deletion(EXTENSION, extension)),
        must_be_empty=tuple(Query(defined_kind(crd), metadata_only=True) for crd in crds),
    )
    kept = [Kept(f"CRD {crd.name}", "nothing owns it") for crd in orphans if not options.delete_crds]
    if account := extension.text("spec.serviceAccount.name"):
        kept.append(Kept(f"ServiceAccount {account}", "it was installed with it"))
    return Removal(
        name=extension.name,
        namespace=options.namespace,
        engine=NAME,
        stages=(Stage(tuple(operands), finish_first=True), last),
        follows=(
            *(Deletion(CRD, crd, is_data=True) for crd in collected),
            *(Deletion(DEPLOYMENT, each) for each in deployments),
            *(Deletion(POD, pod) for each in deployments for pod in pods_of(snapshot, each)),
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


def _operands(snapshot: Snapshot, options: UninstallOptions, extension: Obj, crd: Obj) -> list[Deletion]:
    resources = custom_resources(snapshot, crd, to_delete=True)
    watched = extension.text("spec.config.inline.watchNamespace")
    going = [each for each in resources if options.delete_operands and watched in ("", each.namespace)]
    if len(going) < len(resources):
        staying = [each for each in resources if not options.delete_operands or each.namespace != watched]
        message = f"OLM v1 deletes CRD {crd.name} with the operator, and so {census(crd.name, staying)}"
        advice = "Add --delete-operands to have them saved and deleted first."
        if options.delete_operands:
            advice = f"It serves only {watched}, so those are yours to delete."
        fix = snapshot.origin.kubectl("get", crd.name, "-A")
        raise Refused(RESOURCES_REMAIN.at(crd, message, advice=f"{advice} To see them:", fix=fix))
    return [Deletion(defined_kind(crd), each, is_data=True) for each in going]
